package node

import (
	"time"

	"github.com/twinkad/twinkad/node/internal/walk"
)

// noticeableLag is more than a healthy machine is ever late with an alarm.
const noticeableLag = 50 * time.Millisecond

// A hiccup is a recent spell in which this process got no time. Replies may
// lie unread after one, so the node doubts itself before it doubts others.
type hiccup struct {
	length time.Duration
	until  time.Time // by when every query from before it is settled
}

// note takes how late the platform's alarm is.
func (h *hiccup) note(due, now time.Time) {
	if !now.Before(h.until) {
		h.length = 0
	}
	if !due.IsZero() && now.Sub(due) > max(noticeableLag, h.length) {
		h.length, h.until = min(now.Sub(due), patience), now.Add(patience)
	}
}

// timing is how long e bears with a silent node.
func (e *endpoint) timing() walk.Timing {
	t := e.roundTrips.Timing()
	t.Overdue += e.hiccup.length
	t.GiveUp += e.hiccup.length
	return t
}
