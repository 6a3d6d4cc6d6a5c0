// Package simnet runs real nodes on a seeded network in virtual time. An hour
// of a small network takes a fraction of a second, and the same seed gives the
// same run, datagram for datagram.
//
//	net := simnet.New(simnet.Config{Seed: 1})
//	defer net.Close()
//	hosts, err := net.Populate(100, node.Config{})
//
// A [Host] is a [node.Node] with an address. Time passes only while a caller
// waits: a blocking call such as Lookup or [Network.Sleep] runs the network
// until it can return. To wait for several things at once use [Network.Go], not
// the go statement, for a network and its hosts are not safe for concurrent
// use. A cancelled context ends a call as usual, but a context's deadline is in
// real time; [Network.WithTimeout] is its virtual counterpart.
package simnet

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

// Config describes a network. The zero value is one that loses nothing.
type Config struct {
	// Seed is the root of all randomness, the nodes' own included.
	Seed uint64
	// Delay says how long datagrams travel. By default a round trip takes half
	// a millisecond between addresses that are not global, and is otherwise
	// LogNormal(175*time.Millisecond, 0.9).
	Delay Delay
	// Loss is the share of datagrams that are dropped, from 0 to 1.
	Loss float64
	// Outside, if set, answers for every address that nothing here has.
	Outside Responder
}

// A Network is a world of hosts with its own clock.
type Network struct {
	scheduler
	wire

	// fate decides addresses, nodes' seeds and lifetimes. Traffic draws on
	// another source, so that runs that differ in traffic have the same hosts.
	fate    *rand.Rand
	subnets map[netip.Prefix]bool // given out by freshIP
	names   map[string][]netip.Addr
	hosts   []*Host // running, the oldest first
}

// New returns an empty network. Its clock starts at the same date in every run.
func New(cfg Config) *Network {
	n := &Network{
		fate:    rand.New(rand.NewPCG(cfg.Seed, 1)),
		subnets: map[netip.Prefix]bool{},
		names:   map[string][]netip.Addr{},
	}
	n.epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	n.clock = n.epoch
	n.sweeper.call = n.sweep
	n.wire = wire{
		luck:    rand.New(rand.NewPCG(cfg.Seed, 2)),
		delay:   cfg.Delay,
		loss:    cfg.Loss,
		outside: cfg.Outside,
		bound:   map[netip.AddrPort]binding{},
		groups:  map[netip.AddrPort][]binding{},
	}
	if n.delay == nil {
		n.delay = defaultDelay()
	}
	return n
}

// Close stops every host and releases what it holds, such as a state folder.
// Functions given to [Network.Go] that have not returned are unwound.
func (n *Network) Close() {
	hosts := slices.Clone(n.hosts)
	for _, h := range hosts {
		h.Kill()
	}
	n.unwind()
	for _, h := range hosts {
		if !h.closing {
			_ = h.Close() // a killed node can hand nothing on, and may say so
		}
	}
}
