package node

import (
	"net/netip"
	"slices"

	"github.com/twinkad/twinkad/krpc"
)

func (c *core) isSelf(id ID) bool {
	for _, e := range c.endpoints {
		if e.id == id {
			return true
		}
	}
	return false
}

func (c *core) isOwn(addr netip.AddrPort) bool {
	return slices.Contains(c.seeds.own, addr) || slices.ContainsFunc(c.endpoints, func(e *endpoint) bool { return e.addr == addr })
}

// isOther reports whether addr is a node, not this one, that e can ask.
func (e *endpoint) isOther(addr netip.AddrPort) bool { return e.reaches(addr) && !e.isOwn(addr) }

// heardSelf takes a query that bears our own ID. If it is one that we sent,
// then the address that it went to is ours: all hosts of a cluster are often
// given the same list.
func (c *core) heardSelf(m *krpc.Message) {
	c.traffic.Ignored++
	t, x := c.exchanges.find(m)
	if x == nil {
		return
	}
	c.exchanges.remove(t)
	c.traffic.Unanswered++
	// Any node can send a query back, so the oldest address makes way.
	if own := &c.seeds.own; !c.isOwn(x.to.Addr) {
		*own = append((*own)[max(len(*own)+1-maxListen, 0):], x.to.Addr)
	}
	x.tell(&krpc.Message{Kind: krpc.Failure, Error: krpc.Error{Text: []byte("it is this node")}})
}

// founder reports whether the node is a whole network when it is alone: it
// serves, and it has been told of nobody else.
func (c *core) founder() bool {
	return !c.cfg.ReadOnly && !slices.ContainsFunc(c.seeds.hosts, func(h seedHost) bool {
		return len(h.addrs) == 0 || slices.ContainsFunc(h.addrs, func(a netip.AddrPort) bool { return !c.isOwn(a) })
	})
}
