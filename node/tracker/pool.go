package tracker

import (
	"container/list"
	"sync"
)

// A pool runs tasks in order, a few at a time. Its queue has no limit of its
// own: whatever a task is for is in a table that has, and is queued only once.
type pool struct {
	mu      sync.Mutex
	queue   list.List // of func()
	idle    int       // how many more workers may start
	closed  bool
	workers sync.WaitGroup
}

func (p *pool) submit(task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	if p.queue.PushBack(task); p.idle > 0 {
		p.idle--
		p.workers.Go(func() {
			for task := p.take(); task != nil; task = p.take() {
				task()
			}
		})
	}
}

// take returns the next task, or nil to a worker that is to end.
func (p *pool) take() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.queue.Len() == 0 {
		p.idle++
		return nil
	}
	return p.queue.Remove(p.queue.Front()).(func())
}

// close drops the tasks that have not begun, and waits for the rest.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.workers.Wait()
}
