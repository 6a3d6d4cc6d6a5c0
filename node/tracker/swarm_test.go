package tracker

import (
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/twinkad/twinkad/kbucket"
)

// TestASwarmAgreesWithAMap names a client on this host by an address without an IP.
func TestASwarmAgreesWithAMap(t *testing.T) {
	hosts := []netip.Addr{{}}
	for _, ip := range []string{"10.0.0.1", "10.0.0.2", "::1", "fd00::1"} {
		hosts = append(hosts, netip.MustParseAddr(ip))
	}
	addrs := rapid.Custom(func(t *rapid.T) netip.AddrPort {
		return netip.AddrPortFrom(rapid.SampledFrom(hosts).Draw(t, "host"), rapid.Uint16Range(250, 260).Draw(t, "port"))
	})
	rapid.Check(t, func(t *rapid.T) {
		var s swarm
		listed := map[netip.AddrPort]bool{}
		for _, addr := range rapid.SliceOfDistinct(addrs, rapid.ID).Draw(t, "peers") {
			if addr.Addr().IsValid() && rapid.Bool().Draw(t, "found") {
				s.found.add(addr)
				listed[addr] = !rapid.Bool().Draw(t, "removed") || !s.found.remove(addr)
				continue
			}
			as := role(rapid.IntRange(0, int(seed)).Draw(t, "role"))
			s.setRole(s.add(newPeer(addr.Addr(), addr.Port())), as)
			listed[addr] = as != absent
		}
		s.keep(func(c *client) bool {
			addr, kept := netip.AddrPortFrom(c.addr()), rapid.Bool().Draw(t, "kept")
			listed[addr] = listed[addr] && kept
			return kept
		})
		self := addrs.Draw(t, "self")
		asker := s.client(newPeer(self.Addr(), self.Port()))
		if asker != nil {
			delete(listed, self)
		}
		checkDraw(t, &s, asker, listed)
	})
}

func checkDraw(t *rapid.T, s *swarm, asker *client, listed map[netip.AddrPort]bool) {
	f, want := kbucket.Family(rapid.IntRange(0, 1).Draw(t, "family")), rapid.IntRange(0, 20).Draw(t, "want")
	here := rapid.SampledFrom([]netip.Addr{{}, netip.MustParseAddr([...]string{"10.9.9.9", "fd00::9"}[f])}).Draw(t, "here")
	var others []string
	all := 0
	for addr, is := range listed {
		if !is {
			continue
		}
		if all++; !addr.Addr().IsValid() {
			addr = netip.AddrPortFrom(here, addr.Port())
		}
		if addr.IsValid() && kbucket.FamilyOf(addr.Addr()) == f {
			others = append(others, addr.String())
		}
	}
	if s.others(asker) != all {
		t.Fatalf("it counts %d others, want %d", s.others(asker), all)
	}
	var drawn roster
	drawn[f] = s.draw(nil, want, f, asker, here)
	got := slices.Compact(peersOf(drawn))
	stranger := func(p string) bool { return !slices.Contains(others, p) }
	if len(got) != min(want, len(others)) || len(got) != drawn.len() || slices.ContainsFunc(got, stranger) {
		t.Fatalf("drew %q, want %d of %q", peersOf(drawn), want, others)
	}
}

func TestASwarmThatShrinksGivesItsMemoryBack(t *testing.T) {
	var s swarm
	for port := range uint16(1000) {
		s.add(newPeer(netip.Addr{}, port))
	}
	last := s.clients[999].peer
	if s.keep(func(c *client) bool { return c.peer == last }); len(s.clients) != 1 || cap(s.clients) > 2 {
		t.Errorf("%d clients have room for %d", len(s.clients), cap(s.clients))
	}
}
