package tracker

import (
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/twinkad/twinkad/kbucket"
)

func TestADrawIsDistinctPeersOtherThanTheAsker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := kbucket.Family(rapid.IntRange(0, 1).Draw(t, "family"))
		ips := [2][]string{{"0.0.0.0", "10.0.0.1", "10.0.0.2"}, {"::", "::1", "fd00::1"}}[f]
		here := netip.MustParseAddr([...]string{"10.9.9.9", "fd00::9"}[f])
		peer := rapid.Custom(func(t *rapid.T) netip.AddrPort {
			return netip.AddrPortFrom(netip.MustParseAddr(rapid.SampledFrom(ips).Draw(t, "ip")), rapid.Uint16Range(250, 260).Draw(t, "port"))
		})
		self, hasHere := peer.Draw(t, "self"), rapid.Bool().Draw(t, "hasHere")

		var clients, found roster
		var others []string
		d := draw{family: f}
		for _, p := range rapid.SliceOfDistinct(peer, rapid.ID).Draw(t, "peers") {
			list, fromHere := &clients, p.Addr().IsUnspecified()
			if p != self && !fromHere && rapid.Bool().Draw(t, "found") {
				list = &found
			}
			if list.add(p); rapid.Bool().Draw(t, "removed") {
				list.remove(p)
				continue
			}
			if fromHere {
				d.fromHere++
			}
			switch {
			case p == self:
			case !fromHere:
				others = append(others, p.String())
			case hasHere:
				others = append(others, netip.AddrPortFrom(here, p.Port()).String())
			}
		}
		d.clients, d.found, d.self = clients[f], found[f], -1
		if place, listed := clients.search(self); listed {
			d.self = place
		}
		if hasHere {
			d.here = here
		}
		var drawn roster
		want := rapid.IntRange(0, 20).Draw(t, "want")
		drawn[f] = d.appendTo(nil, want)
		got := slices.Compact(peersOf(drawn))
		stranger := func(p string) bool { return !slices.Contains(others, p) }
		if len(got) != min(want, len(others)) || len(got) != drawn.len() || slices.ContainsFunc(got, stranger) {
			t.Fatalf("drew %q, want %d of %q", peersOf(drawn), want, others)
		}
	})
}
