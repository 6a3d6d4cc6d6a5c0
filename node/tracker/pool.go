package tracker

import "sync"

// A pool runs tasks in order, a few at a time. Its queue has no limit of its
// own: whatever a task is for is in a table that has, and is queued only once.
type pool[T any] struct {
	run func(T)

	mu      sync.Mutex
	queue   []T
	idle    int // how many more workers may start
	closed  bool
	workers sync.WaitGroup
}

func (p *pool[T]) submit(task T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	if p.queue = append(p.queue, task); p.idle > 0 {
		p.idle--
		p.workers.Go(func() {
			for task, ok := p.take(); ok; task, ok = p.take() {
				p.run(task)
			}
		})
	}
}

// take returns the next task, or false to a worker that is to end.
func (p *pool[T]) take() (task T, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.queue) == 0 {
		p.queue = nil
		p.idle++
		return task, false
	}
	task, p.queue[0], p.queue = p.queue[0], task, p.queue[1:]
	return task, true
}

// close drops the tasks that have not begun, and waits for the rest.
func (p *pool[T]) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.workers.Wait()
}
