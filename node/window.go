package node

import "time"

const (
	// minWindow replies fit a default socket buffer, with room for the queries
	// that running jobs go on to send.
	minWindow = 64
	// windowRate is the queries a second that the window allows on a long
	// path, where most are on the wire and not in a buffer.
	windowRate = 50_000
)

// A window counts the queries that are probably about to be answered, so that
// a burst of jobs on a fast network does not overflow its own socket. Older
// ones, to dead nodes, must not count: it keeps two spans and forgets the rest.
type window struct {
	since, before     time.Time // the starts of the current and the previous span
	current, previous int
}

func (w *window) sent() { w.current++ }

func (w *window) answered(sent time.Time) {
	switch {
	case !sent.Before(w.since):
		w.current = max(w.current-1, 0)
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
	if span, age := busiest.roundTrips.Timing().Stall, c.now.Sub(w.since); age > 2*span {
		*w = window{since: c.now, before: c.now}
	} else if age > span {
		*w = window{since: c.now, before: w.since, previous: w.current}
	}
	return w.current+w.previous >= max(minWindow, int(busiest.roundTrips.Fastest().Seconds()*windowRate))
}
