package node

import (
	"context"
	"iter"
)

// A feed carries an operation's results from the core to its caller. The core
// never waits for the caller: results queue, and each operation bounds its own.
type feed[T any] struct {
	queued []T
	ended  bool
	err    error
	signal chan struct{}
}

func (f *feed[T]) push(result T) {
	f.queued = append(f.queued, result)
	f.notify()
}

func (f *feed[T]) end(err error) {
	f.ended, f.err = true, err
	f.notify()
}

func (f *feed[T]) notify() {
	select {
	case f.signal <- struct{}{}:
	default:
	}
}

// stream runs a task for as long as its results are being read.
func stream[T any](ctx context.Context, n *Node, plan func(*job, *feed[T]) task) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		if err := ctx.Err(); err != nil {
			yield(none, err)
			return
		}
		shared := &feed[T]{signal: make(chan struct{}, 1)}
		var j *job
		n.step(func(c *core) {
			j = c.newJob(interactive, shared.end)
			j.submit(plan(j, shared))
		})
		var taken feed[T]
		defer func() {
			if !taken.ended {
				n.step(func(*core) { j.finish(context.Canceled) })
			}
		}()
		for !taken.ended {
			if err := n.platform.Await(ctx, shared.signal); err != nil {
				yield(none, err)
				return
			}
			n.mu.Lock()
			taken, shared.queued = *shared, nil
			n.mu.Unlock()
			for _, result := range taken.queued {
				if !yield(result, nil) {
					return
				}
			}
		}
		if taken.err != nil {
			yield(none, taken.err)
		}
	}
}

// call runs a task that has one result.
func call[T any](ctx context.Context, n *Node, plan func(*job, *feed[T]) task) (result T, err error) {
	for r, err := range stream(ctx, n, plan) {
		if err != nil {
			return result, err
		}
		result = r
	}
	return result, nil
}
