package simnet

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// A Host is a real node on a simulated computer.
type Host struct {
	*node.Node

	box    *box
	addrs  []netip.AddrPort
	drawn  []netip.Addr // at random, one for all its sockets of a family
	config node.Config
	site   site
	// closing is set once Close has been called, which may not have returned.
	closing bool
}

// An Option says where a host is.
type Option func(*site)

type site struct {
	families []kbucket.Family
	ips      []netip.Addr
	nat      bool
	member   bool // started by Populate
}

// IPv6 gives a host an IPv6 address in place of an IPv4 one.
func IPv6() Option { return func(s *site) { s.families = []kbucket.Family{kbucket.IPv6} } }

// DualStack gives a host an address of each family.
func DualStack() Option {
	return func(s *site) { s.families = []kbucket.Family{kbucket.IPv4, kbucket.IPv6} }
}

// At gives a host these addresses in place of random ones. A wildcard in
// Listen stands for all of them that are of its family.
func At(ips ...netip.Addr) Option { return func(s *site) { s.ips = slices.Clone(ips) } }

// BehindNAT puts a host on a LAN of its own. Others see it at a global address
// and another port, and reach it only if it has sent to their IP address in
// the last minute.
func BehindNAT() Option { return func(s *site) { s.nat = true } }

// Start starts a node, and returns without any time having passed.
//
// Unless cfg.Listen or an option says otherwise, it has one IPv4 address and
// port 6881. The address is global and on a subnet of its own; for a private
// or keyed node it is within cfg.Allow, or on the LAN 10.1.0.0/16. Any address can send
// to any other of its family, loopback included. cfg.Conn is ignored.
func (n *Network) Start(cfg node.Config, options ...Option) (*Host, error) {
	return n.start(cfg, newSite(options))
}

func newSite(options []Option) site {
	s := site{families: []kbucket.Family{kbucket.IPv4}}
	for _, option := range options {
		option(&s)
	}
	return s
}

func (n *Network) start(cfg node.Config, where site) (*Host, error) {
	h := &Host{box: n.newBox(), config: cfg, site: where}
	h.box.host = h
	if where.nat {
		h.box.nat = &nat{lastSent: map[netip.Addr]time.Duration{}}
	}
	err := h.plugIn()
	if err == nil {
		h.Node, err = node.StartOn(h.box, cfg)
	}
	if err != nil {
		h.Kill()
		return nil, err
	}
	n.hosts = append(n.hosts, h)
	return h, nil
}

// plugIn binds the host's sockets.
func (h *Host) plugIn() error {
	listen := h.config.Listen
	if len(listen) == 0 {
		return h.bindEachIP()
	}
	for _, addr := range listen {
		ips := []netip.Addr{addr.Addr().Unmap()}
		if !addr.Addr().IsValid() {
			ips = []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
		}
		for _, ip := range ips {
			if err := h.bind(netip.AddrPortFrom(ip, addr.Port())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *Host) bindEachIP() error {
	ips := h.site.ips
	if len(ips) == 0 {
		for _, family := range h.site.families {
			own, err := h.ownIPs(family)
			if err != nil {
				return err
			}
			ips = append(ips, own...)
		}
	}
	for _, ip := range ips {
		if err := h.bind(netip.AddrPortFrom(ip, 0)); err != nil {
			return err
		}
	}
	return nil
}

// ownIPs gives the host's addresses of one family, as it knows them itself.
func (h *Host) ownIPs(f kbucket.Family) ([]netip.Addr, error) {
	ips := slices.DeleteFunc(slices.Concat(h.site.ips, h.drawn), func(ip netip.Addr) bool { return kbucket.FamilyOf(ip) != f })
	if len(ips) > 0 {
		return ips, nil
	}
	if h.site.nat {
		return []netip.Addr{lan(f).Addr().Next()}, nil
	}
	ip, err := h.box.net.freshIP(homeRange(h.config, f))
	h.drawn = append(h.drawn, ip)
	return []netip.Addr{ip}, err
}

// homeRange is where a node with this configuration would live.
func homeRange(cfg node.Config, f kbucket.Family) netip.Prefix {
	for _, allowed := range cfg.Allow {
		if allowed.IsValid() && kbucket.FamilyOf(allowed.Addr()) == f {
			return allowed
		}
	}
	if cfg.Private || len(cfg.Allow) > 0 || cfg.NetworkKeys != nil {
		return lan(f)
	}
	return internet(f)
}

func (h *Host) bind(addr netip.AddrPort) (err error) {
	s := socket{addr: addr, inner: []netip.Addr{addr.Addr()}}
	if addr.Addr().IsUnspecified() {
		if s.inner, err = h.ownIPs(kbucket.FamilyOf(addr.Addr())); err != nil {
			return err
		}
	}
	for _, ip := range s.inner {
		b := binding{station: &h.box.station, socket: len(h.box.sockets), local: ip}
		outer, port, err := h.expose(b, s.addr.Port())
		if err != nil {
			return err
		}
		s.addr, s.outer = netip.AddrPortFrom(addr.Addr(), port), append(s.outer, outer)
	}
	h.box.sockets, h.addrs = append(h.box.sockets, s), append(h.addrs, s.outer...)
	return nil
}

// expose makes b reachable. It returns where, and the port as the host knows it.
func (h *Host) expose(b binding, port uint16) (outer netip.AddrPort, inner uint16, err error) {
	n := h.box.net
	if !h.site.nat {
		outer, err = n.claim(b.local, port, b)
		return outer, outer.Port(), err
	}
	ip, err := n.freshIP(internet(kbucket.FamilyOf(b.local)))
	if err != nil {
		return outer, 0, err
	}
	outer, err = n.claim(ip, 1<<15|uint16(n.fate.Uint32()), b)
	return outer, cmp.Or(port, firstPort), err
}

// Addr is the first of [Host.OuterAddrs].
func (h *Host) Addr() netip.AddrPort { return h.addrs[0] }

// OuterAddrs lists the addresses at which others see the host. They differ
// from the node's own Addrs for a wildcard, and behind a NAT.
func (h *Host) OuterAddrs() []netip.AddrPort { return slices.Clone(h.addrs) }

// Kill stops the host as a power cut would: it sends and saves nothing more,
// and calls that wait on it return [node.ErrClosed]. Its address is free again.
// A node with a state folder still has to be closed, to let go of that.
func (h *Host) Kill() {
	h.box.killed = true
	h.box.stop()
	h.box.net.wakeAll(&h.box.waiters)
}

// Close stops the node in good order, which may take virtual time.
func (h *Host) Close() error {
	h.closing = true
	return h.Node.Close()
}

// Running says whether the host has been neither killed nor closed.
func (h *Host) Running() bool { return !h.box.stopped }

// FailSends has the host's system refuse every datagram with err, until it is
// called with nil.
func (h *Host) FailSends(err error) { h.box.sendErr = err }
