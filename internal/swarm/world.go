package swarm

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

const (
	// deepest is the last bucket of a routing table. Nodes of the largest
	// swarm share about 24 bits with their nearest neighbour.
	deepest = 40
	// pickTries is how many nodes are considered for one bucket, and pickStep
	// is a prime that spreads them over its range.
	pickTries = 64
	pickStep  = 1_000_000_007
	// nodesPerSlice makes a search of one slice touch a cache line or two.
	nodesPerSlice = 8
)

// A world is the nodes of a swarm. A node is an index into ids; all else about
// it, its routing table included, is computed on demand.
type world struct {
	Model

	ids []uint64 // the first 64 bits of each node's ID, sorted
	// The key space is cut into equal slices, and slice i holds the nodes
	// from starts[i] up to starts[i+1].
	starts []int32
}

func newWorld(m Model) *world {
	w := &world{Model: m, ids: make([]uint64, m.Nodes), starts: make([]int32, m.Nodes/nodesPerSlice+2)}
	for i := range w.ids {
		w.ids[i] = Mix(m.Seed, uint64(i))
	}
	slices.Sort(w.ids)
	for _, id := range w.ids {
		w.starts[w.sliceOf(id)+1]++
	}
	for i := 1; i < len(w.starts); i++ {
		w.starts[i] += w.starts[i-1]
	}
	return w
}

func (w *world) sliceOf(id uint64) uint64 {
	slice, _ := bits.Mul64(id, uint64(len(w.starts)-1))
	return slice
}

func (w *world) answers(node int) bool {
	return chance(w.ids[node], saltSilent) >= w.Silent
}

func (w *world) rtt(node int) time.Duration {
	normal := math.Sqrt2 * math.Erfinv(2*chance(w.ids[node], saltRTT)-1)
	return time.Duration(float64(w.MedianRTT) * math.Exp(w.Spread*normal))
}

// search gives the first node whose ID is not below id.
func (w *world) search(id uint64) (node int, exact bool) {
	slice := w.sliceOf(id)
	at, exact := slices.BinarySearch(w.ids[w.starts[slice]:w.starts[slice+1]], id)
	return int(w.starts[slice]) + at, exact
}

// span gives the nodes [lo, hi) that share id's first n bits.
func (w *world) span(id uint64, n int) (lo, hi int) {
	rest := uint64(math.MaxUint64) >> n
	lo, _ = w.search(id &^ rest)
	hi, exact := w.search(id | rest)
	if exact {
		hi++
	}
	return lo, hi
}

// appendBucket appends owner's contacts that share exactly depth bits with it.
func (w *world) appendBucket(dst []int, owner, depth int) []int {
	self := w.ids[owner]
	lo, hi := w.span(self^(1<<(63-depth)), depth+1)
	full, size := len(dst)+kbucket.K, int64(hi-lo)
	start := int64(Mix(self, saltPick, uint64(depth)) >> 33)
	for try := int64(0); try < min(size, pickTries) && len(dst) < full; try++ {
		node := lo + int((start+try*pickStep)%size)
		if w.answers(node) || chance(self, saltListed, w.ids[node]) < w.Listed {
			dst = append(dst, node)
		}
	}
	return dst
}

// lastBucket is the depth beyond which owner's buckets are empty.
func (w *world) lastBucket(owner int) int {
	depth := 0
	for _, neighbour := range [...]int{owner - 1, owner + 1} {
		if neighbour >= 0 && neighbour < len(w.ids) {
			depth = max(depth, bits.LeadingZeros64(w.ids[owner]^w.ids[neighbour]))
		}
	}
	return min(depth, deepest)
}

// contacts is what owner answers to a query for target. It overwrites scratch.
func (w *world) contacts(scratch []int, owner int, target uint64) []int {
	last := w.lastBucket(owner)
	shared := min(bits.LeadingZeros64(w.ids[owner]^target), last)
	found := w.appendBucket(scratch[:0], owner, shared)
	if len(found) < kbucket.K {
		for depth := shared + 1; depth <= last; depth++ {
			found = w.appendBucket(found, owner, depth)
		}
	}
	for depth := shared - 1; depth >= 0 && len(found) < kbucket.K; depth-- {
		found = w.appendBucket(found, owner, depth)
	}
	return w.nearest(found, target)
}

// responsible gives the answering nodes that are truly closest to target.
func (w *world) responsible(target uint64) []int {
	var found []int
	for n := deepest; n >= 0 && len(found) < kbucket.K; n-- {
		found = found[:0]
		for node, end := w.span(target, n); node < end; node++ {
			if w.answers(node) {
				found = append(found, node)
			}
		}
	}
	return w.nearest(found, target)
}

func (w *world) nearest(nodes []int, target uint64) []int {
	slices.SortFunc(nodes, func(a, b int) int { return cmp.Compare(w.ids[a]^target, w.ids[b]^target) })
	return nodes[:min(len(nodes), kbucket.K)]
}

// router picks the entry point: a node that answers and is fairly near.
func (w *world) router() (node int, ok bool) {
	for node := len(w.ids) / 3; node < len(w.ids); node++ {
		if w.answers(node) && w.rtt(node) <= w.MedianRTT {
			return node, true
		}
	}
	return 0, false
}
