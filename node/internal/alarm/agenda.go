package alarm

import (
	"container/heap"
	"time"
)

// An Agenda orders things by when they are due. The zero value is empty.
type Agenda[T any] struct{ entries byDue[T] }

// An Entry is one thing's place on an agenda. It must not be copied while it is on one.
type Entry[T any] struct {
	Value T
	// Rank orders entries that are due at once, lowest first.
	Rank uint64

	due   time.Time
	index int
}

// Due is the zero time unless the entry is on an agenda.
func (e *Entry[T]) Due() time.Time { return e.due }

// Next is when the first entry is due, or the zero time.
func (a *Agenda[T]) Next() time.Time {
	if len(a.entries) == 0 {
		return time.Time{}
	}
	return a.entries[0].due
}

// HasDue reports whether an entry is due by t.
func (a *Agenda[T]) HasDue(t time.Time) bool { return len(a.entries) > 0 && !a.entries[0].due.After(t) }

// Set adds e or moves it. The zero time takes it off.
func (a *Agenda[T]) Set(e *Entry[T], due time.Time) {
	listed := !e.due.IsZero()
	switch {
	case listed && due.IsZero():
		heap.Remove(&a.entries, e.index)
	case listed:
		e.due = due
		heap.Fix(&a.entries, e.index)
	case !due.IsZero():
		e.due = due
		heap.Push(&a.entries, e)
	}
}

// Pop takes off the first entry, which must exist.
func (a *Agenda[T]) Pop() T {
	first := a.entries[0]
	heap.Pop(&a.entries)
	return first.Value
}

// Hasten makes every entry that matches due no later than by.
func (a *Agenda[T]) Hasten(by time.Time, match func(T) bool) {
	for _, e := range a.entries {
		if e.due.After(by) && match(e.Value) {
			e.due = by
		}
	}
	heap.Init(&a.entries)
}

type byDue[T any] []*Entry[T]

func (h byDue[T]) Len() int { return len(h) }

func (h byDue[T]) Less(i, j int) bool {
	if c := h[i].due.Compare(h[j].due); c != 0 {
		return c < 0
	}
	return h[i].Rank < h[j].Rank
}

func (h byDue[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byDue[T]) Push(x any) {
	e, _ := x.(*Entry[T])
	e.index = len(*h)
	*h = append(*h, e)
}

func (h *byDue[T]) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], e.due = nil, time.Time{}
	*h = (*h)[:last]
	return e
}
