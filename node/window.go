package node

import "time"

const (
	// minWindow replies fit a default socket buffer, with room for the queries
	// that running jobs go on to send.
	minWindow = 64
	// windowRate is the queries a second that the window allows on a long
	// path, where most are on the wire and not in a buffer.
	windowRate = 50_000
	// unpacedRate is the same where nothing else limits the rate. It is low
	// enough that the first round trips of a busy machine, 10 ms or so, do not
	// pass for a long path.
	unpacedRate = 5_000
)

// A window counts the queries that are probably about to be answered, so that
// a burst of jobs on a fast network does not overflow its own socket. Older
// ones, to dead nodes, must not count: it keeps two spans and forgets the rest.
//
// Age alone does not show that a query went to a dead node, since on a busy
// machine its reply may lie unread. A span is forgotten once a later query has
// been answered, or when walks have given up on it.
type window struct {
	since, before     time.Time // the starts of the current and the previous span
	current, previous int
	overtaken         bool // a query of the current span has been answered

	shortest time.Duration // of all round trips
}

func (w *window) sent() { w.current++ }

func (w *window) answered(sent, now time.Time) {
	if rtt := max(now.Sub(sent), 1); w.shortest == 0 || rtt < w.shortest {
		w.shortest = rtt
	}
	switch {
	case !sent.Before(w.since):
		w.current, w.overtaken = max(w.current-1, 0), true
	case !sent.Before(w.before):
		w.previous = max(w.previous-1, 0)
	}
}

func (w *window) full(c *core) bool {
	busiest := c.endpoints[0]
	for _, e := range c.endpoints {
		if e.lastReply.After(busiest.lastReply) {
			busiest = e
		}
	}
	if t, age := busiest.roundTrips.Timing(), c.now.Sub(w.since); age > t.GiveUp || age > t.Stall && w.overtaken {
		*w = window{since: c.now, before: w.since, previous: w.current, shortest: w.shortest}
	}
	onWire := busiest.roundTrips.Fastest().Seconds() * windowRate
	if c.cfg.Rate == 0 {
		// Unpaced, our own backlog lengthens every recent round trip. A window
		// that followed them would let in more, and lengthen them again.
		onWire = w.shortest.Seconds() * unpacedRate
	}
	// An empty span always has room for a job, whose replies will end it.
	return w.current > 0 && w.current+w.previous >= max(minWindow, int(onWire))
}
