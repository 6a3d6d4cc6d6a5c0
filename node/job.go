package node

import (
	"container/list"
	"fmt"
	"slices"
	"time"

	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/pace"
)

const (
	interactive = pace.Interactive
	background  = pace.Background
)

const (
	// MaxOperations is how many calls may wait on a node at once. More are
	// refused with [ErrLimit].
	MaxOperations = 100_000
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
	// maxYield is how long a join or a renewal that has begun gives way to callers.
	maxYield = 30 * time.Second
)

// A task is the logic of one operation.
type task interface {
	// begin is called when the task's turn has come.
	begin()
	// advance is called then, after each reply, and at the time that it last
	// returned. It ends the task by calling its job's finish.
	advance() (wake time.Time)
}

type jobState uint8

const (
	queued jobState = iota
	running
	finished
)

// A job takes a task from the queue to its end.
type job struct {
	*core
	task     task
	priority pace.Priority
	ended    func(error)
	lane     lane
	own      bool // the node's own background work, and no caller's

	state    jobState
	place    *list.Element // while queued
	began    time.Time
	alarm    *alarm.Alarm
	sent     int
	reserved int  // what is left of jobCost
	held     bool // pacing refused a query in the last advance
}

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

func (c *core) newJob(priority pace.Priority, ended func(error)) *job {
	j := &job{core: c, priority: priority, ended: ended, own: priority == background}
	j.alarm = c.alarms.New(j.advance)
	return j
}

// submit queues a caller's task.
func (j *job) submit(t task) {
	s := &j.scheduler
	switch j.task = t; {
	case j.closed:
		j.finish(ErrClosed)
	case s.queue.Len() >= MaxOperations:
		j.finish(fmt.Errorf("%w: %d operations are waiting", ErrLimit, MaxOperations))
	default:
		s.queue.push(j)
		j.noteDemand()
		s.admission.SetBy(j.now)
	}
}

// run starts a task at once.
func (j *job) run(t task) {
	s := &j.scheduler
	j.task, j.state, j.began, j.reserved = t, running, j.now, jobCost
	s.running = append(s.running, j)
	s.reserved += jobCost
	t.begin()
	j.advance()
}

func (j *job) wake() { j.alarm.SetBy(j.now) }

func (j *job) advance() {
	if j.state != running {
		return
	}
	j.setHeld(false)
	if wake := j.task.advance(); j.state == running {
		j.alarm.SetBy(wake)
	}
}

// ask sends a query for the task, and reports whether pacing let it go. If it
// did not, the task is advanced again when it will.
func (j *job) ask(e *endpoint, x exchange, m *krpc.Message) bool {
	x.job = j
	priority := j.priority
	if j.own && j.now.Sub(j.began) > maxYield {
		priority = interactive
	}
	if retry := e.query(x, m, priority); !retry.IsZero() {
		j.alarm.SetBy(retry)
		j.setHeld(true)
		return false
	}
	j.sent++
	if j.reserved > 0 {
		j.reserved--
		j.scheduler.reserved--
	}
	return true
}

func (j *job) setHeld(held bool) {
	if held && !j.held {
		j.scheduler.held++
	} else if !held && j.held {
		j.scheduler.held--
	}
	j.held = held
}

// finish ends the job, in whatever state it is.
func (j *job) finish(err error) {
	s, was := &j.scheduler, j.state
	if was == finished {
		return
	}
	j.state, j.task = finished, nil
	s.queue.remove(j)
	if was == running {
		j.alarm.Stop()
		j.setHeld(false)
		s.reserved -= j.reserved
		s.running = slices.DeleteFunc(s.running, func(o *job) bool { return o == j })
		s.admission.SetBy(j.now)
	}
	j.ended(err)
}

// giveUp ends a job that no node has answered. If the node has heard from
// nobody at all meanwhile, those that wait would fare no better, one by one.
func (j *job) giveUp() {
	err := j.unreachable()
	j.finish(err)
	if j.heardSince(j.began) {
		return
	}
	j.scheduler.failQueued(err)
	j.failDue(err)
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
