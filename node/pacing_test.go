package node_test

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// A meter is a leaky bucket, as a client that limits its sources keeps one.
type meter struct {
	level, peak float64
	at          time.Time
	count       int
}

func (m *meter) add(now time.Time, perSecond float64) {
	m.level = max(m.level-now.Sub(m.at).Seconds()*perSecond, 0) + 1
	m.at, m.peak = now, max(m.peak, m.level-1e-3) // less rounding
	m.count++
}

func TestAStockNodeIsNeverSentMoreThanItTolerates(t *testing.T) {
	for addr, cfg := range map[string]node.Config{"44.0.0.1:1": {}, "44.0.0.2:1": {Rate: 100_000}, "10.0.0.1:1": {Private: true}, "127.0.0.1:1": {Private: true}} {
		s := emptyStage(t)
		stock := s.puppet(addr)
		h := s.startFrom(cfg, stock.Addr)
		var m meter
		s.tapQueries(h, func(netip.AddrPort, *krpc.Message) { m.add(s.Now(), 2) })
		for i := range 40 {
			s.must(h.Keep(numbered(i)))
			s.Go(func() { s.peersOf(h, numbered(i).InfoHash) })
		}
		s.Wait()
		if s.Sleep(2 * time.Minute); m.peak > 8 || stock.asked[krpc.AnnouncePeer] < 20 {
			t.Errorf("%s was sent a burst of %.1f beyond 2 a second, and %d announces", addr, m.peak, stock.asked[krpc.AnnouncePeer])
		}
	}
}

func TestAPrivateNetworkOfOurOwnIsNotPaced(t *testing.T) {
	s := newStage(t, 1, 3, node.Config{Private: true})
	h, start := s.visitor(), s.Now()
	for i := range 300 {
		s.Go(func() { s.announceFrom(h, numbered(i)) })
	}
	if s.Wait(); s.Now().Sub(start) > time.Second || h.Status().Traffic.Queries != h.Status().Traffic.Replies {
		t.Errorf("300 announces took %v: %+v", s.Now().Sub(start), h.Status().Traffic)
	}
}

func TestTenThousandQueuedLookupsKeepToTheDefaultRate(t *testing.T) {
	trial := newTrial(t, smallSwarm(), node.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	var m meter
	trial.Tap(func(p simnet.Packet) {
		if p.From == trial.host.Addr() {
			m.add(trial.Now(), node.DefaultRate)
		}
	})
	for i := range 10_000 {
		trial.Go(func() { _ = lookupError(ctx, trial.host.Node, numbered(i).InfoHash) })
	}
	trial.Sleep(10 * time.Second)
	if m.peak > 1000 || m.count < 10*node.DefaultRate {
		t.Errorf("%d queries in 10 s, with a burst of %.0f", m.count, m.peak)
	}
	cancel()
	if trial.Wait(); trial.host.Status().Queued != 0 {
		t.Errorf("%d cancelled lookups are still queued", trial.host.Status().Queued)
	}
}

func TestALookupGoesAheadOfABacklogOfAnnounces(t *testing.T) {
	for name, announce := range map[string]func(*trial, node.Announcement){
		"kept": func(tr *trial, a node.Announcement) { mustSucceed(t, tr.host.Keep(a)) },
		"awaited": func(tr *trial, a node.Announcement) {
			tr.Go(func() { _, _ = tr.host.Announce(context.Background(), a) })
		},
	} {
		trial := newTrial(t, smallSwarm(), node.Config{})
		for i := range 300 { // some minutes of work
			announce(trial, numbered(i))
		}
		trial.Sleep(20 * time.Second)
		for i := range 5 {
			start := trial.Now()
			if found := trial.lookup(trial.swarm.Torrent(i)); len(found) == 0 || found[0].Sub(start) > 2*time.Second {
				t.Fatalf("behind %s announces, a lookup that began at %v found peers at %v", name, start, found)
			}
		}
	}
}
