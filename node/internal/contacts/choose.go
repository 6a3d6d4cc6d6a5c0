package contacts

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// maxScanned bounds the entries that one choice looks at.
const maxScanned = 1024

// Closest appends the n entries nearest to target that have not been silent,
// nearest first.
func (c *Cache) Closest(dst []Entry, target kbucket.ID, n int) []Entry {
	best := ranking{size: n}
	prefix := target.Prefix()
	for cell := range c.cellsFrom(prefix) {
		for i := range cell {
			if s := &cell[i]; s.silences == 0 {
				best.offer(s, float64(s.id.Prefix()^prefix))
			}
		}
		if best.count == n {
			break
		}
	}
	return best.append(dst)
}

// Quickest appends the n nodes that have answered before and promise to bring
// a walk to target soonest, given what it costs in time to come one bit closer.
func (c *Cache) Quickest(dst []Entry, target kbucket.ID, n int, perBit time.Duration) []Entry {
	best := ranking{size: n}
	prefix, scanned, measured := target.Prefix(), 0, 0
	for cell := range c.cellsFrom(prefix) {
		for i := range cell {
			if s := &cell[i]; s.silences == 0 && s.rtt > 0 {
				measured++
				best.offer(s, float64(time.Duration(s.rtt)*rttUnit-time.Duration(target.SharedBits(s.id))*perBit))
			}
		}
		// Sixteen times as many are four bits farther, which no speed makes up.
		if scanned += len(cell) + 1; scanned > maxScanned || measured > 16*n {
			break
		}
	}
	return best.append(dst)
}

// Unmeasured picks a node that has never been asked, to learn its round trip.
// It prefers a part of the key space where no quick node is known.
func (c *Cache) Unmeasured(rng *rand.Rand) (kbucket.Contact, bool) {
	const looks = 8
	if c.count == 0 {
		return kbucket.Contact{}, false
	}
	var pick *slot
	slowest := -1
	for i := 0; i < looks || pick == nil && i < 16*looks; i++ {
		var fresh *slot
		quickest := math.MaxInt
		cell := c.cells[rng.IntN(len(c.cells))]
		for i := range cell {
			switch s := &cell[i]; {
			case s.silences > 0:
			case s.rtt > 0:
				quickest = min(quickest, int(s.rtt))
			case !s.probed && (fresh == nil || s.seen > fresh.seen):
				fresh = s
			}
		}
		if fresh != nil && quickest > slowest {
			pick, slowest = fresh, quickest
		}
	}
	if pick == nil {
		return kbucket.Contact{}, false
	}
	pick.probed = true
	return pick.entry().Contact, true
}

// Measured counts the nodes that have answered since a time.
func (c *Cache) Measured(since time.Time) int {
	n := 0
	for e := range c.All() {
		if e.RTT > 0 && e.Silences == 0 && e.Seen.After(since) {
			n++
		}
	}
	return n
}

// maxChosen is the most entries that Closest and Quickest return.
const maxChosen = 64

// A ranking keeps the slots with the lowest scores, in order.
type ranking struct {
	size, count int
	slots       [maxChosen]*slot
	scores      [maxChosen]float64
}

func (r *ranking) offer(s *slot, score float64) {
	i := r.count
	if r.count < min(r.size, maxChosen) {
		r.count++
	}
	for ; i > 0 && score < r.scores[i-1]; i-- {
		if i < r.count {
			r.slots[i], r.scores[i] = r.slots[i-1], r.scores[i-1]
		}
	}
	if i < r.count {
		r.slots[i], r.scores[i] = s, score
	}
}

func (r *ranking) append(dst []Entry) []Entry {
	for _, s := range r.slots[:r.count] {
		dst = append(dst, s.entry())
	}
	return dst
}
