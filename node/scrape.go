package node

import (
	"context"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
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

// listFilters answers a scrape.
func (e *endpoint) listFilters(q request, r *krpc.Message, family kbucket.Family) {
	f := &e.scratch.filters
	var ok bool
	if f[0], f[1], ok = e.heldFilters(q.InfoHash.Value, family, q.scope, q.local); ok {
		r.SeedFilter, r.PeerFilter = f[0][:], f[1][:]
	}
}

// listSharedFilters answers for the family that has more peers, since members of
// a keyed network may talk over one and serve torrents over the other.
func (e *endpoint) listSharedFilters(q request, r *krpc.Message) {
	size := func(family kbucket.Family) float64 {
		seeds, leechers, _ := e.heldFilters(q.InfoHash.Value, family, q.scope, q.local)
		return seeds.Estimate() + leechers.Estimate()
	}
	if size(kbucket.IPv6) > size(kbucket.IPv4) {
		e.listFilters(q, r, kbucket.IPv6)
	} else {
		e.listFilters(q, r, kbucket.IPv4)
	}
}

// heldFilters is to filters what heldPeers is to peers.
func (e *endpoint) heldFilters(key ID, family kbucket.Family, atLeast kbucket.Scope, local netip.Addr) (seeds, leechers filter, ok bool) {
	own, known := e.ownAddr(atLeast, local)
	if !known {
		own = netip.Addr{}
	}
	return e.store.Scrape(key, family, own, e.now)
}

type filter = bloomstore.ScrapeFilter

// A testimony is what one node says of a swarm.
type testimony struct {
	seeds, leechers filter
	// listed are the peers of a node that has no filters.
	listed []netip.Addr
}

// A tally has one testimony from each node, although it may hold both placements.
type tally map[netip.AddrPort]*testimony

func (t *tally) add(from netip.AddrPort, w testimony) {
	switch earlier := (*t)[from]; {
	case w.seeds == filter{} && w.leechers == filter{} && len(w.listed) == 0:
	case earlier != nil:
		earlier.seeds.Merge(&w.seeds)
		earlier.leechers.Merge(&w.leechers)
		earlier.listed = append(earlier.listed, w.listed...)
	case *t == nil:
		*t = tally{from: &w}
	default:
		(*t)[from] = &w
	}
}

func (t tally) swarm(merge func([]filter) filter) Swarm {
	var seeds, leechers []filter
	for _, w := range t {
		seeds = append(seeds, w.seeds)
	}
	allSeeds := merge(seeds)
	for _, w := range t {
		f := w.leechers
		for _, ip := range w.listed {
			if !allSeeds.Has(ip) {
				f.Add(ip)
			}
		}
		leechers = append(leechers, f)
	}
	allLeechers := merge(leechers)
	return Swarm{int(math.Round(allSeeds.Estimate())), int(math.Round(allLeechers.Estimate())), len(t)}
}

// overfull is more than BEP 33 lets a node hold.
const overfull = 6000

// credibleUnion merges the filters that others bear out. One false filter
// would ruin a plain union, since it can only add.
func credibleUnion(filters []filter) filter {
	modest := slices.DeleteFunc(slices.Clone(filters), func(f filter) bool { return f.Estimate() > overfull })
	if full := len(filters) - len(modest); full < 2 || full <= len(modest) {
		filters = modest
	}
	return unionWithout(filters, outlier(filters))
}

// outlier finds a filter that adds far more to the union than any other does,
// or returns -1. A peer announces to many nodes, so an honest one has few
// that nobody else has.
func outlier(filters []filter) int {
	const (
		fewest    = 3    // with two, either may be the liar
		tolerance = 0.05 // of the swarm: about the error of a large estimate anyway
		onePeer   = 1.5
		standsOut = 3
	)
	if len(filters) < fewest {
		return -1
	}
	all := union(filters)
	gains := make([]float64, len(filters))
	for i := range filters {
		rest := unionWithout(filters, i)
		gains[i] = all.Estimate() - rest.Estimate()
	}
	sorted := slices.Sorted(slices.Values(gains))
	top, next := sorted[len(sorted)-1], sorted[len(sorted)-2]
	if top <= max(tolerance*(all.Estimate()-top), onePeer, standsOut*next) {
		return -1
	}
	return slices.Index(gains, top)
}

func union(filters []filter) filter { return unionWithout(filters, -1) }

func unionWithout(filters []filter, skip int) (all filter) {
	for i := range filters {
		if i != skip {
			all.Merge(&filters[i])
		}
	}
	return all
}
