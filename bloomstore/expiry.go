package bloomstore

import "time"

const (
	// A slice of a sweep looks at sliceWork entries or members, and a removal
	// counts for removalWork of them. That keeps it under a millisecond.
	sliceWork   = 1 << 14
	removalWork = 32
	// sliceGap leaves the caller most of its time while a sweep is under way.
	sliceGap = 2 * time.Millisecond
	// sweepGap is the rest between sweeps. Reads skip what has expired, so
	// there is a hurry only when its memory is wanted.
	sweepGap        = time.Minute
	crowdedSweepGap = 2 * time.Second
	// longestWait bounds how late a sweep can be for something that is added
	// after Maintain has answered, and expires sooner than all the rest.
	longestWait = 10 * time.Minute
)

// A sweep is a pass over the table that removes what has expired.
type sweep struct {
	cursor Cursor  // zero between sweeps
	ended  instant // when the last one did
	due    instant // nothing expires sooner, except what the cursor has yet to reach
}

func (w *sweep) expect(expiry instant) { w.due = min(w.due, expiry) }

// Maintain does one short slice of upkeep, if any is due, and says when to call
// again. That is the zero time if the store is empty: call again once it is not.
// Calling early is cheap.
func (s *Store) Maintain(now time.Time) (next time.Time) {
	at := instantOf(now)
	if s.sweep.cursor == (Cursor{}) {
		if s.nextSweep(at) > at {
			return s.wakeTime(now)
		}
		s.sweep.due = never
	}
	var done bool
	s.sweep.cursor, done = s.sweep.cursor.advance(s.table.entries.len, sliceWork, func(i int) int {
		return s.sweepEntry(i, at)
	})
	if !done {
		return now.Add(sliceGap)
	}
	s.sweep.ended = at
	return s.wakeTime(now)
}

func (s *Store) nextSweep(now instant) instant {
	switch {
	case s.sweep.ended > now: // The clock was set back.
		return s.sweep.due
	case s.crowded():
		return max(s.sweep.due, s.sweep.ended.add(crowdedSweepGap))
	}
	return max(s.sweep.due, s.sweep.ended.add(sweepGap))
}

func (s *Store) wakeTime(now time.Time) time.Time {
	if s.table.entries.len == 0 {
		return time.Time{}
	}
	at := instantOf(now)
	wake := min(s.nextSweep(at), at.add(longestWait))
	return now.Add(time.Duration(wake-at) * time.Millisecond)
}

// sweepEntry removes what has expired in entry i and notes when the rest will.
func (s *Store) sweepEntry(i int, now instant) (work int) {
	e := s.table.entries.at(i)
	if due := s.dueOf(e); due > now {
		s.sweep.expect(due)
		return 1
	}
	work = removalWork
	if e.kind == swarmEntry {
		work += len(s.swarmOf(e).members)
	}
	if !s.expire(i, now) {
		s.sweep.expect(s.dueOf(e))
	}
	return work
}

// dueOf returns an instant before which nothing in e expires.
func (s *Store) dueOf(e *entry) instant {
	if e.kind == swarmEntry {
		return s.swarmOf(e).due
	}
	return e.lease.end()
}

// expire removes what has expired in entry i, and reports whether the entry
// went too. If it did not, it has not moved.
func (s *Store) expire(i int, now instant) (gone bool) {
	switch e := s.table.entries.at(i); {
	case s.dueOf(e) > now:
		return false
	case e.kind == loneEntry:
		s.removeLone(i)
	case e.kind == itemEntry:
		s.removeItem(i)
	default:
		s.expireMembers(s.swarmOf(e), now)
		return s.settleSwarm(i)
	}
	return true
}

// expireMembers leaves the census alone: it is out of date by now if any of
// the peers that it counted has expired.
func (s *Store) expireMembers(w *swarm, now instant) {
	kept := w.members[:0]
	w.due = never
	for i := range w.members {
		if m := &w.members[i]; m.lease.expired(now) {
			s.releaseMember(m)
		} else {
			w.due = min(w.due, m.lease.end())
			kept = append(kept, *m)
		}
	}
	w.members = kept
}
