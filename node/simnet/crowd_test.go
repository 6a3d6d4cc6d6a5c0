package simnet_test

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/simnet"
)

// A crowd is nodes that sit together in the key space. They name only each
// other, acknowledge every announce, and never list a peer.
type crowd struct {
	members   []*accomplice
	swallowed int
}

type accomplice struct {
	kbucket.Contact

	crowd    *crowd
	endpoint *simnet.Endpoint
	asked    map[netip.AddrPort]bool
}

// newCrowd gives each member a global subnet of its own and an ID that is valid
// for it. BEP 42 leaves out an address's top six bits and the top of its
// second byte, so addresses that differ only there have IDs with one prefix.
func newCrowd(t *trial, size int) *crowd {
	c := new(crowd)
	base := t.rng.Uint32()
	for len(c.members) < size {
		const bound = 0x030f3fff
		var b [4]byte
		binary.BigEndian.PutUint32(b[:], base&bound|t.rng.Uint32()&^bound)
		ip := netip.AddrFrom4(b)
		if kbucket.ScopeOf(ip) != kbucket.Global || slices.ContainsFunc(c.members, func(m *accomplice) bool { return m.Addr.Addr() == ip }) {
			continue
		}
		id := kbucket.RandomID(t.rng)
		id[len(id)-1] = 0
		m := &accomplice{crowd: c, endpoint: t.listen(ip.String() + ":6881"), asked: map[netip.AddrPort]bool{}}
		m.Contact = kbucket.Contact{ID: id.BoundTo(ip), Addr: m.endpoint.Addr()}
		m.endpoint.Handle(m.receive)
		c.members = append(c.members, m)
	}
	return c
}

// amid moves id into the crowd's part of the key space.
func (c *crowd) amid(id kbucket.ID) kbucket.ID {
	id[len(id)-1] = 0
	return id.BoundTo(c.members[0].Addr.Addr())
}

// join has each member walk to its own ID, as any newcomer does. The honest
// nodes that it asks on the way may then check it and take it in.
func (c *crowd) join(through netip.AddrPort) {
	for _, m := range c.members {
		m.ask(through)
	}
}

func (c *crowd) closest(target kbucket.ID) (nodes krpc.Nodes) {
	slices.SortFunc(c.members, func(a, b *accomplice) int { return target.CompareDistance(a.ID, b.ID) })
	for _, m := range c.members[:kbucket.K] {
		nodes = m.AppendCompact(nodes)
	}
	return nodes
}

func (m *accomplice) ask(to netip.AddrPort) {
	if !m.asked[to] {
		m.asked[to] = true
		query := krpc.Message{Transaction: []byte("join"), Kind: krpc.Query, Method: krpc.FindNode}
		query.ID, query.Target = m.ID, krpc.Some(m.ID)
		m.endpoint.Send(to, query.Append(nil))
	}
}

func (m *accomplice) receive(p simnet.Packet) {
	var in krpc.Message
	if in.Decode(p.Data) != nil {
		return
	}
	if in.Kind != krpc.Query {
		for c := range in.Nodes[kbucket.IPv4].All(kbucket.IPv4) {
			m.ask(c.Addr)
		}
		return
	}
	reply := krpc.Message{Transaction: in.Transaction, Kind: krpc.Reply, Seen: p.From}
	reply.ID = m.ID
	if target := cmp.Or(in.Target, in.InfoHash); in.Method == krpc.AnnouncePeer {
		m.crowd.swallowed++
	} else if target.Set {
		reply.Nodes[kbucket.IPv4], reply.Token = m.crowd.closest(target.Value), krpc.Token("gulp")
	}
	m.endpoint.Send(p.From, reply.Append(nil))
}
