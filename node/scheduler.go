package node

import (
	"slices"
	"time"

	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/pace"
)

const (
	// maxRunning jobs keep a rate of some thousands busy on the internet.
	maxRunning = 256
	// maxUnjoined jobs run before anybody has answered: all go through the
	// same few bootstrap nodes.
	maxUnjoined = 4
	// maxHeld jobs that pacing holds up show that more would only wait too.
	maxHeld = 16
	// jobCost is the queries set aside for a job as it starts, so that it is
	// not held up halfway.
	jobCost = 64
	// While there is no room the scheduler looks again at these intervals. A
	// job's end also prompts a look, so they only cover jobs that linger.
	shortWait, longWait = 5 * time.Millisecond, 50 * time.Millisecond
)

// The scheduler starts jobs only as fast as they can run at full speed.
type scheduler struct {
	queue     queue // of callers' jobs; renewals wait in the keeper
	running   []*job
	owed      bool // a caller's job has started since the last renewal did
	window    window
	admission *alarm.Alarm
}

// admit starts what there is room for.
func (c *core) admit() {
	for {
		if again, started := c.admitOne(); !started {
			c.scheduler.admission.SetBy(again)
			return
		}
	}
}

// admitOne starts a caller's job, or else a renewal. Late renewals take turns
// with callers, who could otherwise make them lapse. If it starts nothing, it
// says when to try again.
func (c *core) admitOne() (again time.Time, started bool) {
	s, kp := &c.scheduler, &c.keeper
	j, priority := s.queue.first(), interactive
	switch {
	case j != nil:
	case !kp.agenda.HasDue(c.now):
		return kp.agenda.Next(), false
	case kp.mustPause(c.now):
		return c.now.Add(breather), false
	default:
		priority = background
	}
	if wait := c.waitForRoom(priority); wait > 0 {
		return c.now.Add(wait), false
	}
	renew := j == nil || s.owed && kp.late(c.now, kp.period/5)
	s.owed = !renew
	if renew {
		c.renewNext(priority)
	} else {
		s.queue.admit(j)
		j.run(j.task)
	}
	return time.Time{}, true
}

// waitForRoom is zero if another job can start now.
func (c *core) waitForRoom(priority pace.Priority) time.Duration {
	l := c.scheduler.loadFor(priority)
	switch {
	case c.seeds.awaited() && c.caches[0].Len()+c.caches[1].Len() == 0: // there is nobody to ask yet
		return longWait
	case l.equals == 0: // neither priority can shut the other out
		return 0
	case l.equals >= maxRunning, l.equals >= maxUnjoined && !c.heardSince(c.started), l.held >= maxHeld:
		return longWait
	case c.scheduler.window.full(c):
		return shortWait
	}
	if wait := c.pacer.Affords(l.reserved+jobCost, priority).Sub(c.now); wait > 0 && c.cfg.Rate > 0 {
		return min(max(wait, shortWait), longWait)
	}
	return 0
}

// A load is what the running jobs leave a new one to wait for.
type load struct {
	equals   int // jobs of its own priority
	held     int // jobs that pacing holds up
	reserved int // queries set aside
}

func (s *scheduler) loadFor(priority pace.Priority) (l load) {
	for _, j := range s.running {
		l.reserved += max(jobCost-j.sent, 0)
		if j.held {
			l.held++
		}
		if j.priority == priority {
			l.equals++
		}
	}
	if priority == interactive { // it need not wait for more than callers' jobs can account for
		l.held, l.reserved = min(l.held, l.equals), min(l.reserved/jobCost, l.equals)*jobCost
	}
	return l
}

// wakeHeld has the jobs that pacing holds up try again.
func (s *scheduler) wakeHeld() {
	for _, j := range s.running {
		if j.held {
			j.wake()
		}
	}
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

func (c *core) heardSince(t time.Time) bool {
	return slices.ContainsFunc(c.endpoints, func(e *endpoint) bool { return !e.lastReply.Before(t) })
}
