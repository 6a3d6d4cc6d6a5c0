package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/twinkad/twinkad/internal/target"
	"github.com/twinkad/twinkad/node"
)

// maxBatchesAhead bounds the reading ahead of a list that arrives a line at a time.
const maxBatchesAhead = 1 << 16

// registered yields targets once the node keeps them. It runs ahead of its
// caller, in batches: first rounds may take hours at the public network's
// rate, and the end of a list must not wait for them to be safe with the node.
func (a *announcer) registered(ctx context.Context, targets iter.Seq2[target.Target, error]) iter.Seq2[target.Target, error] {
	arrivals, batches := a.arrivals(ctx, targets), make(chan []target.Target, maxBatchesAhead)
	go func() {
		defer close(batches)
		for first := range arrivals {
			batch := []target.Target{first}
			for range len(arrivals) {
				batch = append(batch, <-arrivals)
			}
			if !send(ctx, batches, a.register(ctx, batch)) {
				return
			}
		}
	}()
	return func(yield func(target.Target, error) bool) {
		for batch := range batches {
			for _, t := range batch {
				if !yield(t, nil) {
					return
				}
			}
		}
	}
}

// register returns the targets of batch that the node now keeps, and reports
// the others. A node takes all or none, so a batch that it has no room for is
// halved, until what is left out is just what is over its limit.
func (a *announcer) register(ctx context.Context, batch []target.Target) []target.Target {
	if ctx.Err() != nil {
		return nil // the command is ending, and says why elsewhere
	}
	var all []node.Announcement
	for _, t := range batch {
		for _, infohash := range t.InfoHashes {
			all = append(all, a.announcement(infohash))
		}
	}
	switch err := a.attempt(ctx, func(ctx context.Context) error { return a.dht.Keep(ctx, all...) }); {
	case err == nil:
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, kept := range all {
			a.unasked[kept.InfoHash] = struct{}{}
		}
		return batch
	case errors.Is(err, node.ErrLimit) && len(batch) > 1:
		half, rest := len(batch)/2, a.register
		kept := a.register(ctx, batch[:half])
		if len(kept) < half {
			rest = a.registerEach
		}
		return slices.Concat(kept, rest(ctx, batch[half:]))
	case len(all) > 1:
		a.fail(fmt.Errorf("%s and %d more: %w", all[0].InfoHash, len(all)-1, err))
	default:
		a.fail(fmt.Errorf("%s: %w", all[0].InfoHash, err))
	}
	return nil
}

// registerEach is for a node that is full, and takes only what it keeps already.
// The order no longer matters, so no refusal waits for the one before it.
func (a *announcer) registerEach(ctx context.Context, batch []target.Target) []target.Target {
	kept := make([][]target.Target, len(batch))
	var calls sync.WaitGroup
	for i := range batch {
		calls.Go(func() { kept[i] = a.register(ctx, batch[i:i+1]) })
	}
	calls.Wait()
	return slices.Concat(kept...)
}
