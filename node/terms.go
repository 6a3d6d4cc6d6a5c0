package node

import (
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
)

// Terms say how a node's announcements are listed, for a caller that renews its own.
type Terms struct {
	// Public and Keyed name the kind of network. A private one is neither.
	Public, Keyed bool
	// Ranged says that [Config.Allow] lists the network's addresses.
	Ranged bool
	// TTL is how long an announcement can be relied on to last.
	TTL time.Duration
	// Addrs is where others reach this host, by [kbucket.Family]; zero while unknown.
	Addrs [2]netip.Addr
}

// Terms is cheap, and its result changes as the node learns.
func (n *Node) Terms() (t Terms) {
	n.step(func(c *core) {
		t = Terms{Public: c.cfg.isPublic(), Keyed: c.keyed != nil, Ranged: len(c.cfg.Allow) > 0, TTL: bloomstore.DefaultTTL}
		var own []netip.Addr
		if t.Keyed {
			t.TTL, own = c.keyed.listingTTL(), c.keyed.addressesOf(netip.Addr{})
		} else {
			for _, e := range c.endpoints {
				own = append(own, e.addr.Addr(), e.seenOnLAN, e.external.winner)
			}
		}
		for _, ip := range own {
			if f := kbucket.FamilyOf(ip); kbucket.ScopeOf(ip) > kbucket.ScopeOf(t.Addrs[f]) {
				t.Addrs[f] = ip
			}
		}
	})
	return t
}

// CheckHost returns the error that an announcement with this [Announcement.Host]
// would be refused with, if any.
func (n *Node) CheckHost(host netip.Addr) error {
	return n.core.checkHost(Announcement{Host: host, Port: 1})
}
