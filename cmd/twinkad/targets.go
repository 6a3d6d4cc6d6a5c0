package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"

	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/twinkad/twinkad/internal/target"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

const (
	targetsUsage = "TARGET... | -"
	targetsHelp  = "A TARGET is an infohash in hex or base32, a magnet link, or a .torrent file.\n" +
		"With -, each line of standard input is a TARGET, started as it arrives."

	// maxUnderWay is how many targets are worked on at once: a few times what a
	// node runs. More would only queue.
	maxUnderWay = 1024
	// maxReadAhead targets wait for their turn, or go to the disk as one batch.
	maxReadAhead = 4096
)

var errPrivate = errors.New("the torrent is marked private, so it stays off the public network")

// readTargets yields the targets among a verb's arguments, then those on
// standard input. It reports bad arguments at once, and fails if no others are
// left, so that a typing mistake sends no packet.
func readTargets(c *cli.Context) (iter.Seq2[target.Target, error], error) {
	return readTargetsUnless(c, sync.OnceValue(func() error { return refusePrivate(c) }))
}

// refusePrivate is the reason, if there is one, not to use a private torrent.
func refusePrivate(c *cli.Context) error {
	public := onPublicNetwork(c)
	if isVia(c) {
		remote, err := dial(c.Context, c)
		if err != nil {
			return err
		}
		defer remote.Close()
		public = remote.status.Network == httpapi.Public
	}
	if public {
		return errPrivate
	}
	return nil
}

// readTargetsUnless asks refusal about each torrent that is marked private.
func readTargetsUnless(c *cli.Context, refusal func() error) (iter.Seq2[target.Target, error], error) {
	if !c.Args().Present() {
		return nil, usageError(c, errors.New("missing TARGET, or - for standard input"))
	}
	var (
		given     []target.Target
		bad       []error
		fromStdin = slices.Contains(c.Args().Slice(), "-")
	)
	for _, arg := range slices.DeleteFunc(c.Args().Slice(), func(arg string) bool { return arg == "-" }) {
		switch t, err := target.Parse(arg); {
		case err != nil:
			bad = append(bad, err)
		case t.Private && refusal() != nil:
			bad = append(bad, fmt.Errorf("%q: %w", arg, refusal()))
		default:
			given = append(given, t)
		}
	}
	worst := exitUsage
	for _, err := range bad {
		worst = max(worst, statusOf(err))
		os.Stderr.Write(errorLine(err, c.Bool("json")))
	}
	if len(given) == 0 && !fromStdin {
		return nil, worst
	}
	return func(yield func(target.Target, error) bool) {
		if len(bad) > 0 && !yield(target.Target{}, worst) {
			return
		}
		for _, t := range given {
			if !yield(t, nil) {
				return
			}
		}
		if fromStdin {
			readList(refusal, yield)
		}
	}, nil
}

func readList(refusal func() error, yield func(target.Target, error) bool) {
	for line := range target.List(os.Stdin) {
		if line.Target.Private {
			line.Err = refusal()
		}
		if line.Err != nil {
			line.Err = fmt.Errorf("line %d: %w", line.Number, line.Err)
		}
		if !yield(line.Target, line.Err) {
			return
		}
	}
}

// eachTarget works on targets as they come, many at once, and reports what
// fails. It returns when all are done, or with the cause when ctx is.
func (s *session) eachTarget(ctx context.Context, targets iter.Seq2[target.Target, error], work func(target.Target) error) error {
	arrivals := s.arrivals(ctx, targets)

	// A worker is added only when none is idle, and keeps the stack it has grown.
	var workers sync.WaitGroup
	jobs := make(chan target.Target)
	worker := func() {
		for t := range jobs {
			s.fail(work(t))
		}
	}
	hired := 0
	for t, ok := receive(ctx, arrivals); ok; t, ok = receive(ctx, arrivals) {
		select {
		case jobs <- t:
		default:
			if hired < maxUnderWay {
				hired++
				workers.Go(worker)
			}
			send(ctx, jobs, t)
		}
	}
	close(jobs)
	workers.Wait()
	return context.Cause(ctx)
}

// arrivals reports bad targets, follows links, and queues the torrents. Reading
// has a goroutine to itself, since nothing can interrupt it.
func (s *session) arrivals(ctx context.Context, targets iter.Seq2[target.Target, error]) <-chan target.Target {
	arrivals := make(chan target.Target, maxReadAhead)
	go func() {
		defer close(arrivals)
		var links errgroup.Group
		links.SetLimit(maxUnderWay)
		defer links.Wait() //nolint:errcheck // each reports its own
		for t, err := range targets {
			switch {
			case err != nil:
				s.fail(err)
			case t.Link != nil:
				links.Go(func() error {
					if current, err := s.follow(ctx, t.Link); err != nil {
						s.fail(err)
					} else {
						send(ctx, arrivals, current)
					}
					return nil
				})
			case !send(ctx, arrivals, t):
				return
			}
		}
	}()
	return arrivals
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

func receive(ctx context.Context, from <-chan target.Target) (t target.Target, ok bool) {
	select {
	case t, ok = <-from:
	case <-ctx.Done():
	}
	return t, ok && ctx.Err() == nil
}

// eachSwarm attempts work on a torrent's swarms, both at once for a hybrid,
// and returns the worst error. A hybrid lacks peers only if both swarms do.
func (s *session) eachSwarm(ctx context.Context, t target.Target, work func(context.Context, node.ID) error) error {
	errs := make([]error, len(t.InfoHashes))
	attempt := func(i int) {
		infohash := t.InfoHashes[i]
		if err := s.attempt(ctx, func(ctx context.Context) error { return work(ctx, infohash) }); err != nil {
			errs[i] = fmt.Errorf("%s: %w", infohash, s.withoutRepeatedAdvice(err))
		}
	}
	var others sync.WaitGroup
	for i := 1; i < len(errs); i++ {
		others.Go(func() { attempt(i) })
	}
	attempt(0)
	others.Wait()

	worst := slices.MaxFunc(errs, func(a, b error) int { return int(statusOf(a) - statusOf(b)) })
	if statusOf(worst) == exitNothing && slices.Contains(errs, nil) {
		return nil
	}
	return worst
}
