// Package alarm orders the deadlines of a state machine, so that it needs one
// timer however much it has to do.
package alarm

import (
	"container/heap"
	"time"
)

// Earliest returns the sooner of two deadlines, of which zero means none.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// An Alarm is one thing to do at a time that can be moved.
type Alarm struct {
	fire  func()
	queue *Queue
	at    time.Time
	order uint64 // among alarms due at once, the older goes first
	index int    // in the queue, or -1
}

// A Queue holds the alarms that are set. The zero value is empty.
type Queue struct {
	set  byTime
	made uint64
}

// New returns an alarm that is not set.
func (q *Queue) New(fire func()) *Alarm {
	q.made++
	return &Alarm{fire: fire, queue: q, order: q.made, index: -1}
}

// Next is when the first alarm is due, or the zero time.
func (q *Queue) Next() time.Time {
	if len(q.set) == 0 {
		return time.Time{}
	}
	return q.set[0].at
}

// Fire runs the alarms that are due by now, those that they set included.
func (q *Queue) Fire(now time.Time) {
	for len(q.set) > 0 && !q.set[0].at.After(now) {
		a := q.set[0]
		a.Stop()
		a.fire()
	}
}

// Set moves the alarm to at. The zero time stops it.
func (a *Alarm) Set(at time.Time) {
	switch a.at = at; {
	case at.IsZero():
		a.Stop()
	case a.index < 0:
		heap.Push(&a.queue.set, a)
	default:
		heap.Fix(&a.queue.set, a.index)
	}
}

// SetBy makes sure that the alarm fires no later than at, unless that is zero.
func (a *Alarm) SetBy(at time.Time) {
	if !at.IsZero() && (a.index < 0 || at.Before(a.at)) {
		a.Set(at)
	}
}

// IsSet reports whether the alarm is going to fire.
func (a *Alarm) IsSet() bool { return a.index >= 0 }

// Stop unsets the alarm.
func (a *Alarm) Stop() {
	if a.index >= 0 {
		heap.Remove(&a.queue.set, a.index)
	}
}

type byTime []*Alarm

func (h byTime) Len() int { return len(h) }

func (h byTime) Less(i, j int) bool {
	if c := h[i].at.Compare(h[j].at); c != 0 {
		return c < 0
	}
	return h[i].order < h[j].order
}

func (h byTime) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byTime) Push(x any) {
	a, _ := x.(*Alarm)
	a.index = len(*h)
	*h = append(*h, a)
}

func (h *byTime) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], a.index = nil, -1
	*h = (*h)[:last]
	return a
}
