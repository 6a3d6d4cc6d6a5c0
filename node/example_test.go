package node_test

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// A private network of two nodes on this machine. To join the public swarm
// instead, start one node with the zero Config.
func Example() {
	ctx := context.Background()
	loopback := []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:0")}

	first, err := node.Start(node.Config{Private: true, Listen: loopback})
	if err != nil {
		panic(err)
	}
	defer first.Close()
	second, err := node.Start(node.Config{Private: true, Listen: loopback, Bootstrap: []string{first.Addrs()[0].String()}})
	if err != nil {
		panic(err)
	}
	defer second.Close()

	infohash, _ := kbucket.ParseID("c9e15763f722f23e98a29decdfae341b98d53056")
	receipt, err := second.Announce(ctx, node.Announcement{InfoHash: infohash, Port: 51413})
	fmt.Println(len(receipt.Holders), "copies, error:", err)

	for peer, err := range first.Lookup(ctx, infohash) {
		fmt.Println(peer.Addr, "error:", err)
	}
	// Output:
	// 2 copies, error: <nil>
	// 127.0.0.1:51413 error: <nil>
}

func ExampleTwin() {
	infohash, _ := kbucket.ParseID("c9e15763f722f23e98a29decdfae341b98d53056")
	fmt.Println(node.Twin(infohash))
	fmt.Println(node.Twin(node.ID{}))
	// Output:
	// 1f9a65007e4d991f4af3b32d22bb841e5b19ffbf
	// e316b9991bd66b96598d7f5bd5b838fdd02b00fe
}
