package tracker

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// resurvey is how old a picture of the host may be. Taking one costs a fraction
// of a millisecond, and only a request causes it.
const resurvey = time.Second

// An origin is the two ends of a request, neither of them IPv4-mapped or zoned.
type origin struct {
	ip netip.Addr
	// asked is the address of ours that it came to, if the system tells.
	asked netip.Addr
}

func originOf(remote, local netip.Addr) origin {
	return origin{remote.Unmap().WithZone(""), local.Unmap().WithZone("")}
}

// A host is a picture of the machine that the tracker runs on.
type host struct {
	node.Terms
	taken time.Time
	addrs []netip.Addr
	// confined means that the node listens on loopback alone. Then, as to the
	// node, each loopback address is a host of its own.
	confined bool
}

func survey(n *node.Node, now time.Time) host {
	h := host{Terms: n.Terms(), taken: now, confined: true}
	for _, addr := range n.Addrs() {
		h.addrs, h.confined = append(h.addrs, addr.Addr()), h.confined && addr.Addr().IsLoopback()
	}
	h.addrs = append(h.addrs, h.Addrs[:]...)
	interfaces, _ := net.InterfaceAddrs() // without them, an origin still shows most of this host
	for _, i := range interfaces {
		if prefix, err := netip.ParsePrefix(i.String()); err == nil {
			h.addrs = append(h.addrs, prefix.Addr())
		}
	}
	return h
}

func (h *host) has(ip netip.Addr) bool {
	return ip.IsLoopback() && !h.confined || slices.Contains(h.addrs, ip)
}

// listedAs reports whether ip, found in a lookup, means this host.
func (h *host) listedAs(ip netip.Addr) bool {
	return slices.Contains(h.Addrs[:], ip) || !h.confined && h.has(ip)
}

// aliases returns the addresses that a lookup may find a client's host under.
func (h *host) aliases(client netip.Addr) []netip.Addr {
	if client.IsValid() {
		return []netip.Addr{client}
	}
	return slices.DeleteFunc(slices.Clone(h.addrs), func(ip netip.Addr) bool { return !ip.IsValid() || !h.listedAs(ip) })
}

// identify returns whose request this is: another host's address, or the zero
// Addr for this host.
func (h *host) identify(o origin) netip.Addr {
	if o.ip == o.asked || h.has(o.ip) {
		return netip.Addr{}
	}
	return o.ip
}

// addrFor returns the address to give o for clients on this host, or the zero
// Addr if the family has none.
func (h *host) addrFor(o origin, f kbucket.Family) netip.Addr {
	if own := h.Addrs[f]; own.IsValid() && (!own.IsLoopback() || o.ip.IsLoopback()) {
		return own
	}
	switch {
	case kbucket.FamilyOf(o.ip) != f:
		return netip.Addr{}
	case h.has(o.ip):
		return o.ip
	case kbucket.ScopeOf(o.asked) == kbucket.Unusable:
		return netip.Addr{}
	}
	return o.asked
}

// admit refuses a host whose clients the network cannot list. Those get nothing
// else from the tracker either. A client shows no key, so the internet, which
// the key keeps out of the network, must be let in here by its addresses.
func (r *registry) admit(who netip.Addr) error {
	if who.IsValid() && !r.host.Keyed {
		return fmt.Errorf("%s is not the tracker's host, and only a keyed network can list another host; run twinkad on it", who)
	}
	if kbucket.ScopeOf(who) == kbucket.Global && !r.host.Ranged {
		return fmt.Errorf("%s is a global address, and the tracker serves those only in the ranges that its node has with --allow", who)
	}
	return r.node.CheckHost(who)
}
