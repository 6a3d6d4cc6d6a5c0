package node

import (
	"context"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// A Swarm is an estimate of a torrent's peers. It counts IP addresses, in
// whichever family has more, and can tell no more than about 7,800 of each kind.
type Swarm struct {
	Seeds, Leechers int
	// Nodes is how many nodes had peers to report.
	Nodes int
}

// Scrape estimates a torrent's swarm from the Bloom filters of the nodes that
// hold both placements (BEP 33). A torrent that nobody has is no error.
func (n *Node) Scrape(ctx context.Context, infohash ID) (Swarm, error) {
	return call(ctx, n, func(j *job, out *feed[Swarm]) task { return &scrape{job: j, key: infohash, deliver: out.push} })
}

type scrape struct {
	*job
	key     ID
	deliver func(Swarm)
	inquiry inquiry
	tallies [2]tally // by family
}

func (t *scrape) begin() {
	if t.keyed != nil {
		t.inquiry = t.fromHolders()
		return
	}
	var all searches
	for _, e := range t.readers() {
		for i, target := range t.placements(t.key) {
			if seeds, leechers, ok := e.heldFilters(target, e.family, kbucket.Loopback, netip.Addr{}); ok {
				t.tallies[e.family].add(netip.AddrPort{}, testimony{seeds: seeds, leechers: leechers})
			}
			s := t.newSearch(e, krpc.GetPeers, target, max(t.cfg.Replicas, kbucket.K), [...]effort{careful, frugal}[i])
			s.request.Scrape = true
			s.took = func(_ *search, from *walk.Candidate, m *krpc.Message) { t.hear(&t.tallies[e.family], from.Addr, m) }
			all = append(all, s)
		}
	}
	t.inquiry = all
}

// fromHolders plans the scrape on a keyed network, where each holder chooses
// the family, and all choose alike.
func (t *scrape) fromHolders() *fetch {
	f := &fetch{job: t.job, key: t.key}
	f.request.Method, f.request.InfoHash, f.request.Scrape = krpc.GetPeers, krpc.Some(t.key), true
	f.took = func(from Holder, m *krpc.Message) { t.hear(&t.tallies[0], from.Addr, m) }
	f.readHere = func(self Holder) {
		var m krpc.Message
		t.endpoints[0].listSharedFilters(request{Message: &f.request, scope: kbucket.Loopback}, &m)
		f.took(self, &m)
	}
	return f
}

func (t *scrape) hear(into *tally, from netip.AddrPort, m *krpc.Message) {
	var w testimony
	copy(w.seeds[:], m.SeedFilter)
	copy(w.leechers[:], m.PeerFilter)
	filtered := m.SeedFilter != nil || m.PeerFilter != nil
	for peer := range m.Values.All() {
		ip := peer.Addr().Unmap()
		switch {
		case filtered && !w.seeds.Has(ip) && !w.leechers.Has(ip):
			return // it contradicts itself
		case !filtered && t.boundary.believes(from, netip.AddrPortFrom(ip, peer.Port())):
			w.listed = append(w.listed, ip)
		}
	}
	into.add(from, w)
}

func (t *scrape) advance() time.Time {
	wake, done := t.inquiry.step(t.job)
	if !done {
		return wake
	}
	swarm := t.estimate(kbucket.IPv4)
	if other := t.estimate(kbucket.IPv6); other.Seeds+other.Leechers > swarm.Seeds+swarm.Leechers {
		swarm = other
	}
	if swarm.Nodes == 0 && !t.inquiry.reached(t.job) {
		t.giveUp()
		return wake
	}
	t.deliver(swarm)
	t.finish(nil)
	return wake
}

// estimate doubts strangers. It takes members' word, and on a private network
// that of a lone holder, which nobody could bear out.
func (t *scrape) estimate(family kbucket.Family) Swarm {
	heard := t.tallies[family]
	if t.keyed != nil || t.cfg.Private && len(heard) == 1 {
		return heard.swarm(union)
	}
	return heard.swarm(credibleUnion)
}
