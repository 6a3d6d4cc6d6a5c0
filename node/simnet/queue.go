package simnet

import (
	"net/netip"
	"time"
)

// An event is something due at a virtual time: a call, or failing that the
// delivery of a datagram.
type event struct {
	call func()

	from, to netip.AddrPort
	side     int // of the sender, when there is a partition
	data     []byte

	position int // in the queue, counting from 1; 0 when not in it
}

// An entry holds its own sort key, so that ordering reads no event.
type entry struct {
	at     time.Duration
	serial uint64 // events due at one time happen in the order they were set
	event  *event
}

func (a entry) before(b entry) bool {
	return a.at < b.at || a.at == b.at && a.serial < b.serial
}

// arity makes the heap half as deep as a binary one, for the same cache misses
// at each level.
const arity = 4

// A queue is a heap in which an event can be moved, since nodes replace their
// alarms far more often than those ring.
type queue struct {
	heap   []entry
	serial uint64
}

// set adds e, or moves it if it is there.
func (q *queue) set(e *event, at time.Duration) {
	if e.position == 0 {
		q.heap = append(q.heap, entry{})
		e.position = len(q.heap)
	}
	q.serial++
	q.settle(e.position-1, entry{at, q.serial, e})
}

// due says when e is to happen, if it is.
func (q *queue) due(e *event) (at time.Duration, ok bool) {
	if e.position == 0 {
		return 0, false
	}
	return q.heap[e.position-1].at, true
}

func (q *queue) remove(e *event) {
	if e.position == 0 {
		return
	}
	hole, end := e.position-1, len(q.heap)-1
	last := q.heap[end]
	q.heap[end] = entry{}
	q.heap, e.position = q.heap[:end], 0
	if hole < end {
		q.settle(hole, last)
	}
}

func (q *queue) pop() (*event, time.Duration) {
	first := q.heap[0]
	q.remove(first.event)
	return first.event, first.at
}

// settle moves a hole up or down to where x belongs, and fills it with x.
func (q *queue) settle(hole int, x entry) {
	for hole > 0 {
		parent := (hole - 1) / arity
		if !x.before(q.heap[parent]) {
			break
		}
		q.put(hole, q.heap[parent])
		hole = parent
	}
	for first := hole*arity + 1; first < len(q.heap); first = hole*arity + 1 {
		least := first
		for child := first + 1; child < min(first+arity, len(q.heap)); child++ {
			if q.heap[child].before(q.heap[least]) {
				least = child
			}
		}
		if !q.heap[least].before(x) {
			break
		}
		q.put(hole, q.heap[least])
		hole = least
	}
	q.put(hole, x)
}

func (q *queue) put(i int, x entry) {
	q.heap[i] = x
	x.event.position = i + 1
}
