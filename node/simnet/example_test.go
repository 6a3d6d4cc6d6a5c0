package simnet_test

import (
	"context"
	"fmt"
	"log"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// A key outlives every node that holds it under its own hash.
func Example() {
	net := simnet.New(simnet.Config{Seed: 1})
	defer net.Close()
	hosts, err := net.Populate(50, node.Config{})
	if err != nil {
		log.Panic(err)
	}

	ctx, infohash := context.Background(), node.ID{0xc9, 0xe1}
	receipt, err := hosts[0].Announce(ctx, node.Announcement{InfoHash: infohash, Port: 51413})
	if err != nil {
		log.Panic(err)
	}
	for _, holder := range receipt.Holders {
		if holder.Placement == node.Primary {
			hosts[slices.IndexFunc(hosts, func(h *simnet.Host) bool { return h.Addr() == holder.Addr })].Kill()
		}
	}

	newcomer, err := net.Start(node.Config{Bootstrap: []string{simnet.Router}})
	if err != nil {
		log.Panic(err)
	}
	for peer, err := range newcomer.Lookup(ctx, infohash) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println("port", peer.Addr.Port(), "under the", peer.Placement)
	}
	// Output: port 51413 under the twin
}

// Calls made inside Go wait side by side.
func ExampleNetwork_Go() {
	net := simnet.New(simnet.Config{Delay: simnet.Fixed(80 * time.Millisecond)})
	defer net.Close()
	hosts, err := net.Populate(4, node.Config{Private: true})
	if err != nil {
		log.Panic(err)
	}

	start := net.Now()
	for _, other := range hosts[1:] {
		net.Go(func() {
			pong, err := hosts[0].Ping(context.Background(), other.Addr())
			fmt.Println(pong.RTT, err)
		})
	}
	net.Wait()
	fmt.Println("in all", net.Now().Sub(start))
	// Output:
	// 80ms <nil>
	// 80ms <nil>
	// 80ms <nil>
	// in all 80ms
}

// An endpoint speaks the protocol by hand.
func ExampleNetwork_Listen() {
	net := simnet.New(simnet.Config{})
	defer net.Close()
	host, err := net.Start(node.Config{})
	if err != nil {
		log.Panic(err)
	}
	endpoint, err := net.Listen(netip.AddrPort{})
	if err != nil {
		log.Panic(err)
	}

	endpoint.Send(host.Addr(), []byte("d1:ad2:id20:abcdefghij0123456789e1:q5:dance1:t2:aa1:y1:qe"))
	reply, ok := endpoint.Receive(5 * time.Second)
	fmt.Printf("%.10s %v\n", reply.Data, ok)
	// Output: d1:eli204e true
}
