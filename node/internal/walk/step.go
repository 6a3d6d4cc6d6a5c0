package walk

import "time"

// overdueChance is the chance that an overdue node is only slow, or that a
// datagram was lost.
const overdueChance = 0.15

// A step is one pass over a walk's candidates.
type step struct {
	*Walk
	Timing
	asker   Asker
	now     time.Time
	wake    time.Time
	waiting bool // something that the result depends on is outstanding
}

// Step asks whatever is now worth asking, and returns when to call it again if
// no reply comes first. That is the zero time if only the asker holds it up,
// or if it is done.
func (w *Walk) Step(now time.Time, t Timing, asker Asker) (wake time.Time) {
	s := step{Walk: w, Timing: t, asker: asker, now: now}
	frontier, complete := s.advance()
	w.complete = complete
	if w.policy.Thorough {
		s.chart(frontier)
		if !complete && !s.waiting {
			s.survey()
		}
	}
	if w.done = !s.waiting; w.done {
		return time.Time{}
	}
	return s.wake
}

// advance goes outwards from the target until live nodes fill every place,
// and reports whether they do. The frontier is the shared bits of the node at
// which they are expected to.
func (s *step) advance() (frontier int, complete bool) {
	sure, likely := s.quorum(), s.quorum()
	racing := 0
	for _, c := range s.candidates {
		if c.state == heard && c.Urgent {
			s.ask(c)
		}
		if !sure.wants(c) {
			continue
		}
		wanted := likely.wants(c)
		if c.state == heard && !c.discredited() && s.affordable() {
			s.waiting = true
			if (wanted && s.inNeighbourhood(c) || racing < s.width() && !s.inNeighbourhood(c)) && !s.ask(c) {
				racing++ // it is held back by pacing, which asking others would not help
				likely.add(c, s.Alive)
			}
		}
		switch {
		case c.state == asked:
			chance := s.await(c, wanted)
			likely.add(c, chance)
			if chance == s.Alive {
				racing++
			}
		case c.counts():
			sure.add(c, 1)
			likely.add(c, 1)
		}
		if wanted && likely.live >= likely.size {
			frontier = c.shared
		}
	}
	return frontier, sure.full()
}

func (s *step) inNeighbourhood(c *Candidate) bool { return s.arrived || c.shared >= s.near }

// width narrows once the race has had its share, which leaves the rest of the
// queries for the neighbourhood.
func (s *step) width() int {
	if s.queries >= raceRounds*s.policy.Width {
		return min(s.policy.Width, narrowWidth)
	}
	return s.policy.Width
}

func (s *step) affordable() bool {
	return s.queries < raceRounds*s.policy.Width+spareQueries+queriesPerPlace*s.policy.Size
}

func (s *step) ask(c *Candidate) bool {
	if !s.asker.Ask(Question{To: c, Target: s.target}) {
		return false
	}
	if c.tries == 0 {
		c.firstAsked = s.now
		s.tried++
	}
	c.state, c.lastAsked = asked, s.now
	c.tries++
	s.queries++
	return true
}

// await retries or gives up on an asked node as its time runs out, and returns
// the chance that it will still answer.
func (s *step) await(c *Candidate, wanted bool) float64 {
	if !s.passed(c.firstAsked.Add(s.stallFor(c))) {
		s.waiting = true
		if c.Doubtful {
			return 0
		}
		return s.Alive
	}
	hopeless := s.answers > 0 && (c.Doubtful || c.discredited())
	if !hopeless && !s.passed(c.firstAsked.Add(s.Overdue)) {
		s.waiting = true
		return s.Alive / 2
	}
	if !c.blamed && c.source != nil {
		c.blamed = true
		c.source.duds++
	}
	switch {
	case hopeless:
	case !s.passed(c.lastAsked.Add(s.Overdue)):
		s.waiting = true
		return overdueChance
	case wanted && c.tries < s.triesFor(c) && s.affordable():
		if s.ask(c) {
			s.passed(s.now.Add(s.Overdue))
		}
		s.waiting = true
		return overdueChance
	case !s.passed(c.firstAsked.Add(s.GiveUp)):
		s.waiting = true
		return overdueChance
	}
	c.state = dropped
	s.asker.GaveUp(c)
	return 0
}

func (s *step) triesFor(c *Candidate) int {
	switch {
	case s.answers == 0 && (c.Anonymous || len(s.candidates) <= s.policy.Size):
		return lonelyTries
	case s.inNeighbourhood(c) && !c.forgotten():
		return s.policy.Tries
	}
	return 1
}

// passed reports whether deadline has come, and if not has the walk woken then.
func (s *step) passed(deadline time.Time) bool {
	if !deadline.After(s.now) {
		return true
	}
	if s.wake.IsZero() || deadline.Before(s.wake) {
		s.wake = deadline
	}
	return false
}
