package kbucket_test

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

func ExampleTable() {
	table := kbucket.NewTable(kbucket.ID{}, kbucket.IPv4)
	for i, first := range []byte{0x10, 0x70, 0x80, 0xf0} {
		addr := netip.AddrPortFrom(netip.MustParseAddr("10.0.0.1"), uint16(6881+i))
		table.Answered(kbucket.Contact{ID: kbucket.ID{first}, Addr: addr}, time.Now())
	}

	// By XOR, 80… is farther from 7f… than any ID that starts with a 0 bit.
	for _, c := range table.Closest(nil, kbucket.ID{0x7f}, 3) {
		fmt.Printf("%x… %v\n", c.ID[:1], c.Addr)
	}
	// Output:
	// 70… 10.0.0.1:6882
	// 10… 10.0.0.1:6881
	// f0… 10.0.0.1:6884
}

func ExampleID_BoundTo() {
	ip := netip.MustParseAddr("124.31.75.21")
	id := kbucket.ID{19: 1}
	fmt.Println(id, id.ValidFor(ip))
	id = id.BoundTo(ip)
	fmt.Println(id, id.ValidFor(ip))
	// Output:
	// 0000000000000000000000000000000000000001 false
	// 5fbfb80000000000000000000000000000000001 true
}
