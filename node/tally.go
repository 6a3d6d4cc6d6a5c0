package node

import (
	"math"
	"net/netip"
	"slices"

	"github.com/twinkad/twinkad/bloomstore"
)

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
