package simnet

import (
	"context"
	"iter"
	"slices"
	"time"
)

// A waiter is looked at after each event of its own host. That misses a signal
// given or a context cancelled by other code, which Go offers no synchronous
// way to hear of. So all waiters are swept as well: at once when callers' code
// has run, though no more than once in sweepGap, and otherwise every sweepEvery.
const (
	sweepGap   = 10 * time.Millisecond
	sweepEvery = time.Second
)

// A scheduler is the clock, and the coroutines that wait on it. Exactly one
// thing runs at a time: the top level, one task, or one event.
type scheduler struct {
	queue   queue
	epoch   time.Time
	elapsed time.Duration
	clock   time.Time // epoch plus elapsed

	looping bool  // the top level is waiting
	current *task // nil at the top level and in events
	ready   []*task
	tasks   []*task // all that have not returned
	callers group   // those started by Go

	waiters   []*waiter // may include some that are over
	sweeper   event
	nextSweep time.Duration // the earliest that sweepGap allows
}

// A task is a coroutine.
type task struct {
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	group  *group
	index  int // in scheduler.tasks
}

// A group counts tasks, for those who wait until there are none.
type group struct {
	running int
	waiters []*waiter
}

// A waiter is one blocked call.
type waiter struct {
	task           *task // nil for the top level
	signal, cancel <-chan struct{}
	signalled      bool
	over           bool
}

// unwinding is the panic that ends a parked task when the network closes.
type unwinding struct{}

// Now is the virtual time.
func (n *Network) Now() time.Time { return n.clock }

// Sleep lets d of virtual time pass.
func (n *Network) Sleep(d time.Duration) {
	w := n.newWaiter()
	n.after(d, func() { n.wake(w) })
	n.block(w)
}

// Go runs f concurrently with its caller, starting when that next waits. It
// runs as a coroutine, so it needs no locks, and it must block on nothing but
// this network and its hosts.
func (n *Network) Go(f func()) { n.spawn(&n.callers, f) }

// Wait runs the network until every function given to [Network.Go] has
// returned. None of them may call it.
func (n *Network) Wait() {
	if n.current != nil {
		panic("simnet: Wait called from a function given to Go, which would wait for itself")
	}
	n.drain(&n.callers)
}

// WithTimeout returns a context that is cancelled after d of virtual time,
// with [context.DeadlineExceeded] as its cause.
func (n *Network) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	deadline := n.after(d, func() {
		cancel(context.DeadlineExceeded)
		n.stir()
	})
	return ctx, func() {
		n.queue.remove(deadline)
		cancel(nil)
	}
}

func (s *scheduler) after(d time.Duration, call func()) *event {
	e := &event{call: call}
	s.queue.set(e, s.elapsed+max(d, 0))
	return e
}

func (s *scheduler) spawn(g *group, f func()) {
	t := &task{group: g, index: len(s.tasks)}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if p := recover(); p != nil && p != (unwinding{}) {
				panic(p)
			}
		}()
		t.yield = yield
		f()
	})
	g.running++
	s.tasks = append(s.tasks, t)
	s.ready = append(s.ready, t)
}

func (s *scheduler) retire(t *task) {
	end := len(s.tasks) - 1
	s.tasks[t.index] = s.tasks[end]
	s.tasks[t.index].index = t.index
	s.tasks = slices.Delete(s.tasks, end, end+1)
	if t.group.running--; t.group.running == 0 {
		s.wakeAll(&t.group.waiters)
	}
}

// unwind ends every task.
func (s *scheduler) unwind() {
	for len(s.tasks) > 0 {
		s.current = s.tasks[0]
		s.current.stop()
		s.retire(s.current)
	}
	s.current, s.ready = nil, nil
}

// drain blocks until g has no tasks.
func (n *Network) drain(g *group) {
	if g.running > 0 {
		w := n.newWaiter()
		g.waiters = append(g.waiters, w)
		n.block(w)
	}
}

func (s *scheduler) newWaiter() *waiter {
	if s.looping && s.current == nil {
		panic("simnet: a tap or handler made a call that blocks; give that call to Network.Go")
	}
	return &waiter{task: s.current}
}

// block returns once w has been woken. A task parks; the top level runs
// everything else meanwhile.
func (n *Network) block(w *waiter) {
	if w.task != nil {
		if !w.task.yield(struct{}{}) {
			panic(unwinding{})
		}
		return
	}
	n.looping = true
	defer func() { n.looping, n.current = false, nil }()
	n.stir()
	for n.runReady(); !w.over; n.runReady() {
		n.step()
	}
}

func (s *scheduler) runReady() {
	for len(s.ready) > 0 {
		s.current, s.ready = s.ready[0], s.ready[1:]
		if _, parked := s.current.resume(); !parked {
			s.retire(s.current)
		}
		s.current = nil
		s.stir()
	}
}

// step moves the clock to the next event and makes it happen. There always is
// one: every wait is ended by an event, or keeps the sweeper going.
func (n *Network) step() {
	e, at := n.queue.pop()
	n.elapsed, n.clock = at, n.epoch.Add(at)
	if e.call != nil {
		e.call()
	} else {
		n.deliver(e)
	}
}

func (s *scheduler) wake(w *waiter) {
	if !w.over && w.task != nil {
		s.ready = append(s.ready, w.task)
	}
	w.over = true
}

func (s *scheduler) wakeAll(waiters *[]*waiter) {
	for _, w := range *waiters {
		s.wake(w)
	}
	*waiters = nil
}

// poll wakes the waiters that can go on, and drops them from the list.
func (s *scheduler) poll(waiters *[]*waiter) {
	*waiters = slices.DeleteFunc(*waiters, func(w *waiter) bool {
		if !w.over && w.canGoOn() {
			s.wake(w)
		}
		return w.over
	})
}

// canGoOn tries the channels in turn, since one select would choose at random.
func (w *waiter) canGoOn() bool {
	w.signalled = received(w.signal)
	return w.signalled || received(w.cancel)
}

func received(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// stir notes that callers' code has run.
func (s *scheduler) stir() {
	if len(s.waiters) == 0 {
		return
	}
	soon := max(s.elapsed, s.nextSweep)
	if at, ok := s.queue.due(&s.sweeper); !ok || at > soon {
		s.queue.set(&s.sweeper, soon)
	}
}

func (s *scheduler) sweep() {
	s.nextSweep = s.elapsed + sweepGap
	if s.poll(&s.waiters); len(s.waiters) > 0 {
		s.queue.set(&s.sweeper, s.elapsed+sweepEvery)
	}
}
