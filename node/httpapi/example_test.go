package httpapi_test

import (
	"context"
	"crypto/sha1"
	"fmt"
	"net/netip"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

func Example() {
	loopback := netip.MustParseAddrPort("127.0.0.1:0")
	n, err := node.Start(node.Config{Private: true, Listen: []netip.AddrPort{loopback}})
	if err != nil {
		panic(err)
	}
	defer n.Close()
	server, err := httpapi.Start(n, httpapi.Config{Addr: loopback})
	if err != nil {
		panic(err)
	}
	defer server.Close()

	// The rest could be in another program.
	client, err := httpapi.NewClient(server.URL(), httpapi.Token{})
	if err != nil {
		panic(err)
	}
	defer client.Close()
	ctx, infohash := context.Background(), node.ID(sha1.Sum([]byte("a torrent")))
	if _, err := client.Announce(ctx, node.Announcement{InfoHash: infohash, Port: 51413}); err != nil {
		panic(err)
	}
	for peer, err := range client.Lookup(ctx, infohash) {
		fmt.Println(peer.Addr, err)
	}
	// Output: 127.0.0.1:51413 <nil>
}
