package walk

import (
	"slices"
	"time"
)

// Timing is how long a walk bears with a node that has not answered.
type Timing struct {
	// Stall is when another node is asked in its stead.
	Stall time.Duration
	// Overdue is when it is presumed dead, and asked again if it matters.
	Overdue time.Duration
	// GiveUp is when the walk may end without it.
	GiveUp time.Duration
	// Alive is the chance that a node answers at all.
	Alive float64
}

// Floors keep a busy machine's hiccups from passing for dead nodes on a LAN;
// the ceiling bounds a walk on the slowest link.
const (
	minStall   = 25 * time.Millisecond
	minOverdue = 200 * time.Millisecond
	minGiveUp  = 750 * time.Millisecond
	maxOverdue = 2 * time.Second
)

const (
	// About a third of the contacts that a real swarm hands out are dead.
	// leastAlive bounds how many nodes a walk asks at once.
	usualAlive, leastAlive = 0.6, 0.4
	// trustedSamples is how many round trips make quantiles worth more than
	// the assumption of a typical internet path.
	trustedSamples = 16
	// lanRoundTrip is faster than any path across the internet.
	lanRoundTrip = 2 * time.Millisecond
)

func (t Timing) stallFor(c *Candidate) time.Duration {
	if c.RTT > 0 {
		return min(t.Stall, minStall+c.RTT*5/4)
	}
	return t.Stall
}

// RoundTrips derives a Timing from recent round trips. The zero value is ready.
type RoundTrips struct {
	samples [128]time.Duration
	count   int
	timing  Timing
	fastest time.Duration
	stale   bool
	// livelier is how far the share of nodes that answer is above usualAlive.
	livelier float64
}

// Add records one round trip.
func (r *RoundTrips) Add(rtt time.Duration) {
	r.samples[r.count%len(r.samples)] = rtt
	r.count++
	r.stale = r.stale || r.count <= trustedSamples || r.count%trustedSamples == 0
	if r.count == 2*len(r.samples) {
		r.count = len(r.samples)
	}
}

// Timing suits the round trips seen lately.
func (r *RoundTrips) Timing() Timing {
	r.refresh()
	r.timing.Alive = usualAlive + r.livelier
	return r.timing
}

// AddWalk records how many of the nodes that a finished walk asked answered.
func (r *RoundTrips) AddWalk(w *Walk) {
	if w.answers > 0 {
		share := max(float64(w.answers)/float64(w.tried), leastAlive)
		r.livelier += (share - usualAlive - r.livelier) / 16
	}
}

// Fastest is the shortest recent round trip, which queues have not inflated.
func (r *RoundTrips) Fastest() time.Duration {
	r.refresh()
	return r.fastest
}

func (r *RoundTrips) refresh() {
	if !r.stale && r.timing.Stall != 0 {
		return
	}
	r.stale = false
	all := r.samples
	sorted := all[:min(r.count, len(all))]
	slices.Sort(sorted)
	r.fastest = all[0]
	stall, overdue := 250*time.Millisecond, 600*time.Millisecond
	if n := len(sorted); n > 0 {
		if n >= trustedSamples || sorted[0] < lanRoundTrip {
			stall, overdue = 0, 0
		}
		stall, overdue = max(stall, sorted[n*2/3]), max(overdue, sorted[n*9/10], sorted[n/2]*3/2)
	}
	overdue = min(max(overdue, minOverdue), maxOverdue)
	r.timing = Timing{Stall: min(max(stall, minStall), overdue), Overdue: overdue, GiveUp: max(overdue*5/2, minGiveUp)}
}
