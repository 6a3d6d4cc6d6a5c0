package node_test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/twinkad/twinkad/node"
)

func joinOnLoopback(t *testing.T, seed *node.Node, logger *slog.Logger) *node.Node {
	t.Helper()
	cfg := onLoopback("")
	cfg.Bootstrap, cfg.Logger = []string{seed.Addrs()[0].String()}, logger
	return startSaved(t, cfg)
}

func TestCloseEndsEveryCallWhateverItInterrupts(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	ctx, seed := t.Context(), startSaved(t, onLoopback(""))
	defer seed.Close()
	for round := range 20 {
		n := joinOnLoopback(t, seed, slog.New(slog.NewTextHandler(new(warnings), nil)))
		var started, callers sync.WaitGroup
		for _, call := range []func(a node.Announcement) error{
			func(node.Announcement) error { return n.Ready(ctx) },
			func(node.Announcement) error { _, err := n.Ping(ctx, seed.Addrs()[0]); return err },
			func(a node.Announcement) error { return lookupError(ctx, n, a.InfoHash) },
			func(a node.Announcement) error { _, err := n.Announce(ctx, a); return err },
			func(a node.Announcement) error { return errors.Join(n.Keep(a), n.Withdraw(ctx, a.InfoHash)) },
			func(a node.Announcement) error {
				a.InfoHash = node.Twin(a.InfoHash)
				kept := n.Keep(a)
				_, err := n.Announced(ctx, a.InfoHash)
				return errors.Join(kept, err, n.Status().Problem)
			},
		} {
			started.Add(1)
			callers.Go(func() {
				started.Done()
				for i := 0; !errors.Is(call(numbered(i)), node.ErrClosed); i++ {
					time.Sleep(time.Microsecond) // leave the others a turn
				}
			})
		}
		started.Wait()
		time.Sleep(time.Duration(round) * 200 * time.Microsecond)
		callers.Go(func() { _ = n.Close() })
		mustSucceed(t, n.Close())
		callers.Wait()
	}
}

func TestAbandonedLookupsLeaveNothingBehind(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	s := newStage(t, 1, 3, node.Config{Private: true})
	defer s.Close()
	h, a := s.visitor(), numbered(0)
	s.announceFrom(s.hosts[0], a)
	abandon := func(count int) int64 {
		for i := range count / 3 {
			for _, err := range h.Lookup(t.Context(), a.InfoHash) {
				s.must(err)
				break
			}
			s.SetLoss(1)
			ctx, cancel := s.WithTimeout(context.Background(), time.Millisecond)
			cancelled, failed := lookupError(ctx, h.Node, numbered(i).InfoHash), lookupError(t.Context(), h.Node, numbered(i).InfoHash)
			if cancel(); !errors.Is(cancelled, context.Canceled) || !errors.Is(failed, node.ErrUnreachable) {
				t.Fatalf("lookups ended with %v and %v", cancelled, failed)
			}
			s.SetLoss(0)
		}
		s.Sleep(time.Minute)
		return liveHeap()
	}
	before, after := abandon(300), abandon(10_000)
	if got := h.Status(); after-before > 256<<10 || got.Queued > 0 || got.Running > 1 {
		t.Errorf("%d bytes more, %d jobs running and %d queued", after-before, got.Running, got.Queued)
	}
}

// A stuckHandler takes a record, and does not return until it is released.
type stuckHandler struct {
	slog.Handler
	entered func()
	release <-chan struct{}
}

func (h stuckHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h stuckHandler) Handle(context.Context, slog.Record) error {
	h.entered()
	<-h.release
	return nil
}

func TestAStuckLoggerAndAStuckReaderStallNothing(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	seed, a := startSaved(t, onLoopback("")), numbered(0)
	n := joinOnLoopback(t, seed, slog.New(stuckHandler{slog.DiscardHandler, sync.OnceFunc(func() { close(entered) }), release}))
	<-entered
	next, stop := iter.Pull2(n.Trace(t.Context(), a.InfoHash))
	defer stop()
	_, err, _ := next()
	mustSucceed(t, err)

	_, err = n.Announce(t.Context(), a)
	mustSucceed(t, err)
	_, err = seed.Ping(t.Context(), n.Addrs()[0])
	mustSucceed(t, err)
	if event, err, ok := next(); !ok || err != nil {
		t.Errorf("the reader went on with %v, %v", event, err)
	}
}
