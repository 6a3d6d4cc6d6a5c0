package walk

import (
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// A reply names the 8 contacts closest to the target, dead ones included, and
// every node of a neighbourhood names much the same 8. The last few of the 8
// closest live nodes are therefore often in no reply at all. A walk finds them
// with asides: for each level, the nodes that share exactly that many bits
// with the target, it asks for contacts near the target with that bit flipped.

const (
	// edgeLevels is how far out asides go. Each level doubles the nodes seen.
	edgeLevels = 3
	// asidesPerLevel allows for one from outside the level, one from inside,
	// and one lost.
	asidesPerLevel = 3
)

// An aside is a question about another target, asked of a node that has answered.
type aside struct {
	to       *Candidate
	level    int
	sent     time.Time
	answered bool
}

// An edge is where replies run out of room.
type edge struct {
	witness *Candidate // the closest node of the neighbourhood whose reply was full
	level   int        // shared bits of the last contact that it named
	lowest  int        // from this level inwards, all contacts are known
	asides  []*aside
	surveys []*aside
}

func (e *edge) charted(level int) bool { return e.witness != nil && level >= e.lowest }

// noteReach learns from how far out a node's contacts reach. One that names a
// contact no closer than itself has too few closer ones to fill a reply, so it
// is in the neighbourhood.
func (w *Walk) noteReach(c *Candidate, leads []Lead) {
	reach := c.shared + 1
	for _, l := range leads {
		reach = min(reach, w.target.SharedBits(l.ID))
	}
	if reach > c.shared || c != w.candidates[0] && c.shared < w.candidates[min(len(w.candidates), 2*kbucket.K)-1].shared {
		return
	}
	w.arrived = true
	for _, other := range w.candidates {
		if other.shared <= reach {
			break
		}
		if other != c && !slices.ContainsFunc(leads, func(l Lead) bool { return l.Addr == other.Addr }) {
			other.omitted++
		}
	}
	e := &w.edge
	// One of a full reply's contacts may have been the walker itself.
	if len(leads) >= kbucket.K-1 && (e.witness == nil || c.shared > e.witness.shared) {
		e.witness, e.level, e.lowest = c, reach, reach+1
	}
}

// chart asks about each level from the edge out to the frontier.
func (s *step) chart(frontier int) {
	e := &s.edge
	if e.witness == nil {
		return
	}
	e.lowest = e.level + 1
	for level := min(e.level, len(s.target)*8-1); level >= frontier && level > e.level-edgeLevels; level-- {
		if s.chartLevel(level) && e.lowest == level+1 {
			e.lowest = level
		}
	}
}

// chartLevel reports whether a level's contacts are as known as they will be.
// A node inside the level knows it best; a closer one knows 8 of its nodes.
func (s *step) chartLevel(level int) bool {
	target := s.target.Flip(level)
	count, fromInside, fromOutside := 0, false, false
	for _, a := range s.edge.asides {
		if a.level != level {
			continue
		}
		count++
		if s.pending(a) {
			return false
		}
		fromInside = fromInside || a.answered && a.to.shared == level
		fromOutside = fromOutside || a.answered
	}
	if fromInside || count >= asidesPerLevel || !s.affordable() {
		return true
	}
	var best *Candidate
	for _, c := range s.candidates {
		if c.shared < level {
			break
		}
		if c.state == answered && c.Addr.IsValid() && (best == nil || target.CompareDistance(c.ID, best.ID) < 0) {
			best = c
		}
	}
	if best == nil || fromOutside && best.shared != level {
		return true
	}
	s.askAside(&s.edge.asides, best, target, level)
	return false
}

// survey is the last resort of a walk that is short of nodes although replies
// were full: it asks each live node for its own neighbours.
func (s *step) survey() {
	for _, a := range s.edge.surveys {
		s.pending(a)
	}
	for _, c := range s.candidates {
		if s.edge.witness != nil && c.state == answered && !c.surveyed && s.affordable() {
			c.surveyed = s.askAside(&s.edge.surveys, c, c.ID, 0)
		}
	}
}

// pending reports whether a is still waited for.
func (s *step) pending(a *aside) bool {
	pending := !a.answered && !s.passed(a.sent.Add(s.Overdue))
	s.waiting = s.waiting || pending
	return pending
}

func (s *step) askAside(list *[]*aside, to *Candidate, target kbucket.ID, level int) bool {
	s.waiting = true
	a := &aside{to: to, level: level, sent: s.now}
	if !s.asker.Ask(Question{To: to, Target: target, aside: a}) {
		return false
	}
	s.queries++
	*list = append(*list, a)
	return s.pending(a)
}
