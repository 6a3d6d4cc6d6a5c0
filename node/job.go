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
	// maxYield is how long a join or a renewal that has begun gives way to callers.
	maxYield = 30 * time.Second
)

// A task is the logic of one operation.
type task interface {
	// begin is called when the task's turn has come.
	begin()
	// advance is called then, after each reply, and at the time that it last
	// returned, which must not be past. It ends the task by calling its job's
	// finish.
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

	state jobState
	place *list.Element // while queued
	began time.Time
	alarm *alarm.Alarm
	sent  int
	held  bool // pacing refused a query in the last advance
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
	j.task, j.state, j.began = t, running, j.now
	j.scheduler.running = append(j.scheduler.running, j)
	t.begin()
	j.advance()
}

func (j *job) wake() { j.alarm.SetBy(j.now) }

func (j *job) advance() {
	if j.state != running {
		return
	}
	j.held = false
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
		j.held = true
		return false
	}
	j.sent++
	return true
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
