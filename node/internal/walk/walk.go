// Package walk is the one iterative search behind every operation: it decides
// whom to ask next on the way to the nodes closest to a target, and when to
// stop. It sends nothing and reads no clock.
//
// Half of a real swarm's contacts are dead, so a walk never waits on one. It
// keeps its closest few candidates in flight whatever else is outstanding,
// asks the whole neighbourhood at once when it gets there, retries only nodes
// that would be among the closest, and takes late replies.
package walk

import (
	"iter"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

const (
	// maxCandidates is several times what an honest swarm offers near a
	// target. Beyond it the farthest is forgotten.
	maxCandidates = 256
	// A walk races at its full width for raceRounds' worth of queries, twice
	// what it takes from a cold start, and then at narrowWidth.
	raceRounds, narrowWidth = 10, 4
	// Beyond that, spareQueries and queriesPerPlace end a walk that is being
	// led astray. An honest one takes a fifth of them.
	spareQueries, queriesPerPlace = 160, 8
	// maxRivals is how many addresses of one subnet may be tried for its place.
	maxRivals = 3
	// lonelyTries is how often each node is tried while none has answered.
	lonelyTries = 4
)

// A Policy says how much a walk may spend.
type Policy struct {
	// Size is how many of the closest live nodes to find.
	Size int
	// Width is how many queries race on the way to the neighbourhood.
	Width int
	// Tries is how often a silent node among the closest is asked.
	Tries int
	// Thorough has the walk search the edge of the neighbourhood for nodes
	// that replies have no room to name.
	Thorough bool
	// Confined is for a private network, whose hosts may all be on one global
	// subnet: each address has a place of its own.
	Confined bool
}

// A Question is one query of a walk.
type Question struct {
	To *Candidate
	// Target is the walk's own unless the question is an aside.
	Target kbucket.ID
	aside  *aside
}

// Aside reports whether q only asks for contacts near another target.
func (q Question) Aside() bool { return q.aside != nil }

// An Asker carries a walk's questions.
type Asker interface {
	// Ask sends q, or reports that it may not be sent yet.
	Ask(q Question) bool
	// GaveUp says that the walk no longer waits for c.
	GaveUp(c *Candidate)
}

// A Walk is one search in progress.
type Walk struct {
	target     kbucket.ID
	policy     Policy
	near       int          // shared bits from which a node is probably in the neighbourhood
	candidates []*Candidate // nearest first
	edge       edge
	queries    int
	tried      int // nodes
	answers    int
	arrived    bool // a node has shown that it is in the neighbourhood
	done       bool
	complete   bool
}

// New starts a walk. Nodes that share near bits with target are expected to be
// among its closest; that is a hint, and a high value is safe.
func New(target kbucket.ID, p Policy, near int) *Walk {
	return &Walk{target: target, policy: p, near: near, candidates: make([]*Candidate, 0, 64)}
}

// Add offers the walk a node to ask.
func (w *Walk) Add(l Lead) { w.add(l, nil) }

// AddSelf enters the walking node as a candidate that has already answered.
func (w *Walk) AddSelf(id kbucket.ID) *Candidate {
	c := &Candidate{Lead: Lead{Contact: kbucket.Contact{ID: id}}, state: answered, valid: true, surveyed: true}
	w.insert(c)
	return c
}

func (w *Walk) add(l Lead, source *Candidate) {
	place, rivals := w.policy.placeOf(l.Addr), 0
	for _, c := range w.candidates {
		switch {
		case c.place != place:
		case c.Addr == l.Addr:
			w.namedAgain(c, l, source)
			return
		case c.state == answered || c.source == source:
			rivals = maxRivals
		default:
			// The first to name an address in a subnet must not shut out the right one.
			rivals++
		}
	}
	if rivals >= maxRivals {
		return
	}
	if l.Anonymous {
		for i := range l.ID {
			l.ID[i] = ^w.target[i]
		}
	}
	w.insert(&Candidate{Lead: l, place: place, source: source, valid: l.ID.ValidFor(l.Addr.Addr())})
	w.candidates = w.candidates[:min(len(w.candidates), maxCandidates)]
}

// namedAgain takes the closer ID where reports differ, since asking is what
// settles it, and a node that is filed far away is never asked.
func (w *Walk) namedAgain(c *Candidate, l Lead, source *Candidate) {
	if c.source != source {
		c.source = nil
	}
	c.named++
	if c.state == heard && c.RTT == 0 && !c.Anonymous && !l.Anonymous && w.target.CompareDistance(l.ID, c.ID) < 0 {
		w.rename(c, l.ID)
	}
}

func (w *Walk) insert(c *Candidate) {
	c.shared = w.target.SharedBits(c.ID)
	at, _ := slices.BinarySearchFunc(w.candidates, c, func(a, b *Candidate) int {
		if a.shared != b.shared {
			return b.shared - a.shared
		}
		return w.target.CompareDistance(a.ID, b.ID)
	})
	w.candidates = slices.Insert(w.candidates, at, c)
}

// Answered takes the reply to q, which came under id and named leads.
func (w *Walk) Answered(q Question, id kbucket.ID, leads []Lead) {
	c := q.To
	if q.aside != nil {
		q.aside.answered = true
	} else if c.state != answered {
		if c.ID != id || c.Anonymous {
			w.rename(c, id)
		}
		if slices.ContainsFunc(w.candidates, func(o *Candidate) bool { return o.place == c.place && o.state == answered }) {
			c.Exclude()
		}
		c.state = answered
		w.answers++
		if c.source != nil {
			c.source.proven++
		}
		w.noteReach(c, leads)
	}
	for _, l := range leads {
		w.add(l, c)
	}
}

func (w *Walk) rename(c *Candidate, id kbucket.ID) {
	w.candidates = slices.DeleteFunc(w.candidates, func(o *Candidate) bool { return o == c })
	c.ID, c.Anonymous, c.valid = id, false, id.ValidFor(c.Addr.Addr())
	w.insert(c)
}

// Refused takes an error, or an unusable reply, in answer to q.
func (w *Walk) Refused(q Question) {
	if q.aside == nil && q.To.state != answered {
		q.To.state = dropped
	}
}

// Done reports whether the last Step found nothing left to ask or wait for. A
// late reply or an exclusion can give the next Step more to do.
func (w *Walk) Done() bool { return w.done }

// Complete reports whether the last Step found a live node for every place.
func (w *Walk) Complete() bool { return w.complete }

// Answers is how many other nodes have answered.
func (w *Walk) Answers() int { return w.answers }

// Heard is how many nodes the walk knows of.
func (w *Walk) Heard() int { return len(w.candidates) }

// Closest yields the live nodes that are surely among the closest, nearest
// first. They become more as the walk goes on, and are all once it is done.
func (w *Walk) Closest(now time.Time, t Timing) iter.Seq[*Candidate] {
	return func(yield func(*Candidate) bool) {
		q := w.quorum()
		for _, c := range w.candidates {
			if q.full() || !w.done && !w.edge.charted(c.shared) {
				return
			}
			switch {
			case !q.wants(c) || c.excluded:
			case c.state == answered:
				if !yield(c) {
					return
				}
				if !c.excluded {
					q.add(c, 1)
				}
			case w.done || c.state == dropped || c.discredited():
			case c.state == heard || now.Sub(c.firstAsked) < t.Overdue:
				q.add(c, 1)
			default:
				q.add(c, overdueChance)
			}
		}
	}
}

// Beyond reports whether every place is already taken by a node closer than id.
func (w *Walk) Beyond(id kbucket.ID) bool {
	q := w.quorum()
	for _, c := range w.candidates {
		if q.full() || w.target.CompareDistance(c.ID, id) >= 0 {
			break
		}
		if c.counts() {
			q.add(c, 1)
		}
	}
	return q.full()
}

// Radius is the share of the key space that holds the closest n live nodes. It
// is not ok if fewer were found.
func (w *Walk) Radius(n int) (share float64, ok bool) {
	for _, c := range w.candidates {
		if c.state == answered {
			if n--; n == 0 {
				return float64(w.target.Xor(c.ID).Prefix()) / (1 << 64), true
			}
		}
	}
	return 0, false
}

func (w *Walk) quorum() quorum { return quorum{size: float64(w.policy.Size)} }
