package main

import (
	"context"
	"fmt"
	"iter"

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
			if err := a.register(ctx, batch); err != nil {
				a.fail(err)
			} else if !send(ctx, batches, batch) {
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

func (a *announcer) register(ctx context.Context, batch []target.Target) error {
	if ctx.Err() != nil {
		return nil // the command is ending, and says why elsewhere
	}
	var all []node.Announcement
	for _, t := range batch {
		for _, infohash := range t.InfoHashes {
			all = append(all, a.announcement(infohash))
		}
	}
	err := a.attempt(ctx, func(ctx context.Context) error { return a.dht.Keep(ctx, all...) })
	if err != nil && len(all) > 1 {
		return fmt.Errorf("%s and %d more: %w", all[0].InfoHash, len(all)-1, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", all[0].InfoHash, err)
	}
	return nil
}
