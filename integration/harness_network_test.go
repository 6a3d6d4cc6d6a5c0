package integration

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// startNode starts a node that is closed when the test ends. It is always
// private, so that it never asks the public routers, and unless config says
// where, it listens on IPv4 loopback.
func startNode(t testing.TB, config node.Config) *node.Node {
	t.Helper()
	config.Private = true
	if config.Listen == nil && config.Conn == nil {
		config.Listen = []netip.AddrPort{anyPort(loopback4())}
	}
	n, err := node.Start(config)
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	return n
}

// startReader starts a read-only node that knows only entry. It holds nothing,
// so whatever it finds has crossed a socket.
func startReader(t testing.TB, entry netip.AddrPort) *node.Node {
	t.Helper()
	return startNode(t, node.Config{
		Listen:    []netip.AddrPort{anyPort(entry.Addr())},
		Bootstrap: []string{entry.String()},
		ReadOnly:  true,
	})
}

// A network is serving nodes that have joined through the first of them.
type network []*node.Node

// startNetwork starts size nodes like config, one after another, and waits
// until they know each other.
func startNetwork(t testing.TB, size int, config node.Config) network {
	t.Helper()
	nodes := network{startNode(t, config)}
	for _, addr := range nodes[0].Addrs() {
		config.Bootstrap = append(config.Bootstrap, addr.String())
	}
	for len(nodes) < size {
		n := startNode(t, config)
		check(t, n.Ready(patiently(t)))
		nodes = append(nodes, n)
	}
	lonely := func(e node.Endpoint) bool { return len(e.Contacts) < min(size-1, kbucket.K) }
	for _, n := range nodes {
		eventually(t, "the nodes know each other", func() bool { return !slices.ContainsFunc(n.Status().Endpoints, lonely) })
	}
	return nodes
}

// entry is an address through which to join.
func (nodes network) entry() netip.AddrPort { return nodes[0].Addrs()[0] }

// stop closes the nodes at addrs, and returns the others. Their ports stay
// bound and silent, or a node of another test could take one and be drawn in.
func (nodes network) stop(t testing.TB, addrs []netip.AddrPort) (rest network) {
	t.Helper()
	for _, n := range nodes {
		if slices.Contains(addrs, n.Addrs()[0]) {
			check(t, n.Close())
			// A process that another test is starting holds a copy of the socket until it execs.
			eventually(t, "a stopped node's port is free", func() bool {
				silent, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(n.Addrs()[0]))
				if err == nil {
					t.Cleanup(func() { silent.Close() })
				}
				return err == nil
			})
		} else {
			rest = append(rest, n)
		}
	}
	return rest
}

// announce has n announce a port of its host once.
func announce(t testing.TB, n *node.Node, infohash node.ID, port uint16) node.Receipt {
	t.Helper()
	receipt, err := n.Announce(patiently(t), node.Announcement{InfoHash: infohash, Port: port})
	check(t, err)
	return receipt
}

// holders lists the nodes of one placement that took an announce.
func holders(receipt node.Receipt, placement node.Placement) (addrs []netip.AddrPort) {
	for _, holder := range receipt.Holders {
		if holder.Placement == placement {
			addrs = append(addrs, holder.Addr)
		}
	}
	return addrs
}

// search runs one lookup until it yields the peer at want, and reports whether it did.
func search(ctx context.Context, n *node.Node, infohash node.ID, want netip.AddrPort) (node.Peer, bool, error) {
	for peer, err := range n.Lookup(ctx, infohash) {
		if err != nil || peer.Addr == want {
			return peer, err == nil, err
		}
	}
	return node.Peer{}, false, nil
}

// find fails the test unless n's first lookup yields the peer at want.
func find(t testing.TB, n *node.Node, infohash node.ID, want netip.AddrPort) node.Peer {
	t.Helper()
	peer, found, err := search(patiently(t), n, infohash, want)
	if !found {
		t.Fatalf("the node at %v did not find %v under %v (error: %v)", n.Addrs(), want, infohash, err)
	}
	return peer
}

// awaitPeer repeats a lookup until it yields the peer at want. It is for
// announces by others, which do not say when they are done.
func awaitPeer(t testing.TB, n *node.Node, infohash node.ID, want netip.AddrPort) {
	t.Helper()
	ctx := patiently(t)
	eventually(t, "twinkad finds "+want.String(), func() bool {
		_, found, err := search(ctx, n, infohash, want)
		check(t, err)
		return found
	})
}
