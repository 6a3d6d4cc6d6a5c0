package node

import (
	"slices"
	"time"

	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/pace"
)

// The scheduler starts jobs only as fast as they can run at full speed.
type scheduler struct {
	queue     queue // of interactive jobs; kept announcements wait in the keeper
	running   []*job
	reserved  int
	held      int
	owed      bool // a caller's job has started since the last renewal did
	window    window
	admission *alarm.Alarm
}

func (s *scheduler) failQueued(err error) {
	for j := s.queue.first(); j != nil; j = s.queue.first() {
		j.finish(err)
	}
}

func (s *scheduler) abort(err error) {
	s.failQueued(err)
	for len(s.running) > 0 {
		s.running[0].finish(err)
	}
}

// wakeHeld has the jobs that pacing holds up try again.
func (s *scheduler) wakeHeld() {
	for _, j := range s.running {
		if j.held {
			j.wake()
		}
	}
}

// admit starts what there is room for: callers' jobs first, then renewals. Those
// that are late take turns with callers, who could otherwise make them lapse.
func (c *core) admit() {
	s := &c.scheduler
	for {
		j, priority := s.queue.first(), interactive
		if j == nil {
			if due := c.keeper.nextDue(); due.IsZero() || due.After(c.now) {
				s.admission.SetBy(due)
				return
			}
			if c.keeper.mustPause(c.now) {
				s.admission.SetBy(c.now.Add(time.Microsecond))
				return
			}
			priority = background
		}
		if retry := c.roomFor(priority); retry.After(c.now) {
			s.admission.SetBy(retry)
			return
		}
		renew := j == nil || s.owed && c.keeper.late(c.now, c.keeper.period/5)
		if s.owed = !renew; s.owed {
			s.queue.admit(j)
			j.run(j.task)
		} else {
			c.renewNext(priority)
		}
	}
}

// roomFor returns when to look again, if another job cannot start now.
func (c *core) roomFor(priority pace.Priority) time.Time {
	// A job's end also prompts a look, so this only covers those that linger.
	const soon = 5 * time.Millisecond
	s := &c.scheduler
	peers, limit := 0, maxRunning
	for _, j := range s.running {
		if j.priority == priority {
			peers++
		}
	}
	if !c.heardSince(c.started) {
		limit = maxUnjoined
	}
	switch {
	case c.seeds.awaited() && c.caches[0].Len()+c.caches[1].Len() == 0:
		return c.now.Add(10 * soon)
	case peers == 0:
		return c.now
	case peers >= limit || s.held >= maxHeld && (priority == background || peers >= maxHeld):
		return c.now.Add(10 * soon)
	case s.window.full(c):
		return c.now.Add(soon)
	case c.cfg.Rate == 0:
		return c.now
	}
	wanted := jobCost + s.reserved
	if priority == interactive {
		wanted = jobCost * (1 + min(peers, s.reserved/jobCost)) // it need not wait for background work
	}
	if at := c.pacer.Affords(wanted, priority); at.After(c.now) {
		return c.now.Add(min(max(at.Sub(c.now), soon), 10*soon))
	}
	return c.now
}

func (c *core) heardSince(t time.Time) bool {
	return slices.ContainsFunc(c.endpoints, func(e *endpoint) bool { return !e.lastReply.Before(t) })
}
