// Package alarm orders the deadlines of a state machine, so that it needs one
// timer however much it has to do.
package alarm

import "time"

// Earliest returns the sooner of two deadlines, of which zero means none.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// An Alarm is one thing to do at a time that can be moved.
type Alarm struct {
	queue *Queue
	entry Entry[func()]
}

// A Queue holds the alarms that are set. The zero value is empty.
type Queue struct {
	set  Agenda[func()]
	made uint64
}

// New returns an alarm that is not set. Of alarms due at once, the older goes first.
func (q *Queue) New(fire func()) *Alarm {
	q.made++
	return &Alarm{q, Entry[func()]{Value: fire, Rank: q.made}}
}

// Next is when the first alarm is due, or the zero time.
func (q *Queue) Next() time.Time { return q.set.Next() }

// maxFired is several times the alarms that a busy node has.
const maxFired = 4096

// Fire runs the alarms that are due by now, those that they set included. Past
// maxFired the rest stay due, so that one which keeps setting itself cannot stop
// its owner from reading the clock again.
func (q *Queue) Fire(now time.Time) {
	for fired := 0; fired < maxFired && q.set.HasDue(now); fired++ {
		q.set.Pop()()
	}
}

// Set moves the alarm to at. The zero time stops it.
func (a *Alarm) Set(at time.Time) { a.queue.set.Set(&a.entry, at) }

// SetBy makes sure that the alarm fires no later than at, unless that is zero.
func (a *Alarm) SetBy(at time.Time) {
	if !at.IsZero() && (!a.IsSet() || at.Before(a.entry.due)) {
		a.Set(at)
	}
}

// IsSet reports whether the alarm is going to fire.
func (a *Alarm) IsSet() bool { return !a.entry.due.IsZero() }

// Stop unsets the alarm.
func (a *Alarm) Stop() { a.Set(time.Time{}) }
