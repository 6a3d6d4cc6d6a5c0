package simnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

const (
	// firstPort is given to a socket that asks for any, if it is free.
	firstPort = 6881
	// addressTries is ample for a range with any real room left.
	addressTries = 10_000
	// resolveTime is how long the stand-in DNS takes.
	resolveTime = 10 * time.Millisecond
	// routerCount is how many addresses [Router] has.
	routerCount = 4
)

// Router is a name to bootstrap from. It resolves to the oldest hosts of
// [Network.Populate] that are still running and not behind a NAT.
const Router = "router.simnet.invalid"

func internet(f kbucket.Family) netip.Prefix {
	return netip.MustParsePrefix([...]string{kbucket.IPv4: "0.0.0.0/0", kbucket.IPv6: "2400::/6"}[f])
}

func lan(f kbucket.Family) netip.Prefix {
	return netip.MustParsePrefix([...]string{kbucket.IPv4: "10.1.0.0/16", kbucket.IPv6: "fd00:1::/64"}[f])
}

// onOneLAN says whether multicast passes between two addresses: it does within
// a /16, or for IPv6 a /64.
func onOneLAN(a, b netip.Addr) bool {
	return netip.PrefixFrom(a, lan(kbucket.FamilyOf(a)).Bits()).Contains(b)
}

// freshIP picks an address that it has not given out before. One from the
// internet is global, and has its subnet to itself.
func (n *Network) freshIP(within netip.Prefix) (netip.Addr, error) {
	global := within == internet(kbucket.FamilyOf(within.Addr()))
	for range addressTries {
		ip := n.randomIP(within)
		claim := netip.PrefixFrom(ip, ip.BitLen())
		if global {
			claim = kbucket.Subnet(ip)
		}
		usable := isGlobal(ip) || !global && kbucket.ScopeOf(ip) != kbucket.Unusable
		if usable && !n.subnets[claim] {
			n.subnets[claim] = true
			return ip, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("simnet: no address is left in %v", within)
}

func (n *Network) randomIP(within netip.Prefix) netip.Addr {
	b := within.Masked().Addr().AsSlice()
	for i := range b {
		fixed := min(max(within.Bits()-8*i, 0), 8)
		b[i] |= byte(n.fate.Uint32()) >> fixed
	}
	ip, _ := netip.AddrFromSlice(b)
	return ip
}

// claim binds a port on ip, or with port 0 the first that is free.
func (w *wire) claim(ip netip.Addr, port uint16, b binding) (netip.AddrPort, error) {
	if port == 0 {
		for port = firstPort; w.bound[netip.AddrPortFrom(ip, port)].station != nil; {
			port++
		}
	}
	addr := netip.AddrPortFrom(ip, port)
	if port == 0 || w.bound[addr].station != nil {
		return addr, fmt.Errorf("simnet: address %v is in use", addr)
	}
	w.bound[addr] = b
	b.station.claims = append(b.station.claims, addr)
	return addr, nil
}

// SetName points a name at addresses in the stand-in DNS, in place of any
// that it had. With none, the name does not exist, as is true of all at first.
func (n *Network) SetName(name string, ips ...netip.Addr) { n.names[name] = slices.Clone(ips) }

// Resolve implements the platform.
func (b *box) Resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{ip}, nil
	}
	answered := make(chan struct{})
	b.net.after(resolveTime, func() {
		close(answered)
		b.net.poll(&b.waiters)
	})
	if err := b.Await(ctx, answered); err != nil {
		return nil, err
	}
	ips := slices.Clone(b.net.names[name])
	if name == Router {
		ips = b.net.routers()
	}
	if len(ips) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	return ips, nil
}

func (n *Network) routers() (ips []netip.Addr) {
	count := 0
	for _, h := range n.hosts {
		if !h.site.member || h.site.nat {
			continue
		}
		for _, addr := range h.addrs {
			ips = append(ips, addr.Addr())
		}
		if count++; count == routerCount {
			break
		}
	}
	return ips
}
