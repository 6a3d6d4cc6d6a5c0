package simnet_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// hashOfARun digests every datagram of a busy few minutes, with its time.
func hashOfARun(t *testing.T, seed uint64) string {
	w := newWorld(t, simnet.Config{Seed: seed, Loss: 0.05})
	hash := sha256.New()
	w.Tap(func(p simnet.Packet) { fmt.Fprintln(hash, w.Now().UnixNano(), p.From, p.To, string(p.Data)) })
	hosts := w.populate(15, node.Config{}, simnet.DualStack())
	hosts = append(hosts, w.populate(5, node.Config{}, simnet.BehindNAT())...)
	w.Churn(hosts, 20*time.Minute)
	for i := range hosts {
		w.Go(func() {
			infohash := node.ID{byte(i * 12)}
			fmt.Fprintln(hash, hosts[i].Keep(node.Announcement{InfoHash: infohash, Port: 1}))
			w.Sleep(20 * time.Minute)
			for peer, err := range hosts[len(hosts)-1-i].Lookup(t.Context(), infohash) {
				fmt.Fprintln(hash, w.Now().UnixNano(), peer, err)
			}
		})
	}
	w.Wait()
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func TestTheSameSeedGivesTheSameRun(t *testing.T) {
	first, again, other := hashOfARun(t, 0), hashOfARun(t, 0), hashOfARun(t, 1)
	if first != again || first == other {
		t.Errorf("one seed gave %s and %s, and another %s", first, again, other)
	}
}

func TestSleepersWakeInOrder(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	start := w.Now()
	var woke []string
	for i, seconds := range []int{3, 1, 2, 1} {
		w.Go(func() {
			w.Sleep(time.Duration(seconds) * time.Second)
			w.Go(func() { woke = append(woke, fmt.Sprint(i, " at ", w.Now().Sub(start))) })
		})
	}
	w.Wait()
	if want := []string{"1 at 1s", "3 at 1s", "2 at 2s", "0 at 3s"}; !slices.Equal(woke, want) {
		t.Errorf("woke %q, want %q", woke, want)
	}
}

// stranded is a host that can never join, so that Ready waits for ever.
func (w *world) stranded() *simnet.Host {
	return w.start(node.Config{Bootstrap: []string{"nowhere.example"}})
}

func TestWhatEndsAWait(t *testing.T) {
	for _, c := range []struct {
		name string
		end  func(*simnet.Host, context.CancelFunc) error
		want error
	}{
		{"cancel", func(_ *simnet.Host, cancel context.CancelFunc) error { cancel(); return nil }, context.Canceled},
		{"kill", func(h *simnet.Host, _ context.CancelFunc) error { h.Kill(); return nil }, node.ErrClosed},
		{"close", func(h *simnet.Host, _ context.CancelFunc) error { return h.Close() }, node.ErrClosed},
	} {
		for _, waiter := range []string{"top level", "task"} {
			t.Run(c.name+"/"+waiter, func(t *testing.T) {
				w := newWorld(t, simnet.Config{})
				h, start := w.stranded(), w.Now()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				wait := func() {
					if err := h.Ready(ctx); !errors.Is(err, c.want) || w.Now().Sub(start) != 2500*time.Millisecond {
						t.Errorf("got %v after %v, want %v after 2.5s", err, w.Now().Sub(start), c.want)
					}
				}
				end := func() {
					w.Sleep(2500 * time.Millisecond)
					if err := c.end(h, cancel); err != nil {
						t.Error(err)
					}
				}
				if waiter == "task" {
					wait, end = end, wait
				}
				w.Go(end)
				wait()
				w.Wait()
			})
		}
	}
}

func TestTimeoutsAreVirtual(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	start := w.Now()
	ctx, cancel := w.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	err := w.stranded().Ready(ctx)
	if took := w.Now().Sub(start); err == nil || !errors.Is(context.Cause(ctx), context.DeadlineExceeded) || took.Round(time.Second) != time.Hour {
		t.Errorf("got %v, caused by %v, after %v", err, context.Cause(ctx), took)
	}
}

func TestCloseUnwindsWhatIsParked(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	h, unwound := w.stranded(), 0
	for _, park := range []func(){func() { w.Sleep(time.Hour) }, func() { _ = h.Ready(t.Context()) }} {
		w.Go(func() {
			defer func() { unwound++ }()
			park()
			t.Error("a parked call returned")
		})
	}
	w.Sleep(time.Millisecond) // the host is resolving its name
	w.Go(func() { t.Error("a function started after Close") })
	if w.Close(); unwound != 2 || h.Running() {
		t.Errorf("%d of 2 unwound, and the host is running: %v", unwound, h.Running())
	}
}

func TestAHandlerThatBlocksIsToldSo(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	e := w.listen("")
	e.Handle(func(simnet.Packet) { w.Sleep(time.Second) })
	e.Send(e.Addr(), nil)
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	w.Sleep(time.Minute)
}
