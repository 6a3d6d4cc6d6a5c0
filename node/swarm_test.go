package node_test

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/internal/swarm"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// A trial is one read-only node in an emulated swarm, in virtual time. It is
// what the walk is tuned on: a thousand lookups take about a second.
type trial struct {
	*simnet.Network
	swarm *swarm.Swarm
	host  *simnet.Host
}

func newTrial(tb testing.TB, model swarm.Model, cfg node.Config) *trial {
	tb.Helper()
	s, err := swarm.New(model)
	if err != nil {
		tb.Fatal(err)
	}
	t := &trial{Network: simnet.New(simnet.Config{Seed: model.Seed, Outside: s}), swarm: s}
	tb.Cleanup(t.Close)
	t.restart(tb, cfg)
	return t
}

// restart replaces the node with one that knows nothing.
func (t *trial) restart(tb testing.TB, cfg node.Config) {
	tb.Helper()
	if t.host != nil {
		t.host.Kill()
	}
	cfg.ReadOnly, cfg.Bootstrap = true, []string{t.swarm.Router().String()}
	var err error
	if t.host, err = t.Start(cfg, simnet.At(netip.MustParseAddr("127.0.0.1"))); err != nil {
		tb.Fatal(err)
	}
}

// figures are what a run of lookups or announces achieved.
type figures struct {
	first, sixth, end swarm.Waits
	count, reached    int // torrents; their closest nodes heard from or stored on
	swarm.Counts
}

func (f *figures) reach() float64       { return float64(f.reached) / float64(8*f.count) }
func (f *figures) queriesEach() float64 { return float64(f.Queries) / float64(f.count) }
func (f *figures) copiesEach() float64  { return float64(f.Copies) / float64(f.count) }

func (f *figures) String() string {
	return fmt.Sprintf("first %.0f ms (p95 %.0f), six of eight %.0f ms, end %.0f ms, reach %.1f%%, %.1f queries, %.1f copies, %d bans",
		f.first.Quantile(0.5), f.first.Quantile(0.95), f.sixth.Quantile(0.5), f.end.Quantile(0.5),
		100*f.reach(), f.queriesEach(), f.copiesEach(), f.Bans)
}

// run starts count operations at intervals, and adds their outcome to f. Each
// returns when it reached each of its torrent's closest nodes.
func (t *trial) run(f *figures, count int, every time.Duration, operate func(*swarm.Torrent) []time.Time) {
	before := t.swarm.Counts()
	for range count {
		torrent := t.swarm.Torrent(f.count)
		f.count++
		t.Go(func() {
			start := t.Now()
			times := operate(torrent)
			f.first.Add(start, times, 1)
			f.sixth.Add(start, times, 6)
			f.end.Add(start, []time.Time{t.Now()}, 1)
			f.reached += len(times)
		})
		t.Sleep(every)
	}
	t.Wait()
	after := t.swarm.Counts()
	f.Queries += after.Queries - before.Queries
	f.Copies += after.Copies - before.Copies
	f.Bans += after.Bans - before.Bans
}

func (t *trial) lookup(torrent *swarm.Torrent) (found []time.Time) {
	for peer, err := range t.host.Lookup(context.Background(), torrent.InfoHash) {
		if err == nil && slices.Contains(torrent.Peers, peer.Addr) {
			found = append(found, t.Now())
		}
	}
	return found
}

func (t *trial) keep(torrent *swarm.Torrent) []time.Time {
	if t.host.Keep(node.Announcement{InfoHash: torrent.InfoHash, Port: 6881}) == nil {
		_, _ = t.host.Announced(context.Background(), torrent.InfoHash) // a failure shows as no arrivals
	}
	return t.swarm.Arrivals(torrent)
}

// smallSwarm is the public model, at a size that is quick to build. Runs are
// in virtual time and seeded, so the bounds below are not at a machine's mercy.
func smallSwarm() swarm.Model {
	model := swarm.Public()
	model.Nodes = 500_000
	return model
}

func TestLookupsAreQuickThoroughAndPolite(t *testing.T) {
	for _, c := range []struct {
		single     bool
		maxQueries float64
	}{{false, 110}, {true, 65}} {
		tr := newTrial(t, smallSwarm(), node.Config{Single: c.single})
		tr.Sleep(time.Minute)
		if warm := tr.swarm.Counts().Queries; warm < 1000 || warm > 1500 {
			t.Errorf("%d queries in the first minute, want 1,000 to 1,500", warm)
		}
		var f figures
		tr.run(&f, 100, time.Second, tr.lookup)
		if f.first.Quantile(0.5) > 250 || f.sixth.Quantile(0.5) > 600 || f.reach() < 0.97 || f.queriesEach() > c.maxQueries || f.Bans > 0 {
			t.Errorf("single=%t: %s", c.single, &f)
		}
	}
}

func TestFirstLookupNeedsNoWarmth(t *testing.T) {
	tr := newTrial(t, smallSwarm(), node.Config{})
	var f figures
	for range 21 {
		tr.restart(t, node.Config{})
		tr.run(&f, 1, 10*time.Second, tr.lookup)
	}
	if f.first.Quantile(0.5) > 600 || f.end.Quantile(0.5) > 3000 || f.reach() < 0.97 {
		t.Error(&f)
	}
}

func TestAnnouncesDoNotWaitForTheDead(t *testing.T) {
	tr := newTrial(t, smallSwarm(), node.Config{})
	tr.Sleep(time.Minute)
	var f figures
	tr.run(&f, 100, time.Second, tr.keep)
	if f.sixth.Quantile(0.5) > 1500 || f.reach() < 0.96 || f.copiesEach() < 15 || f.copiesEach() > 20 || f.Bans > 0 {
		t.Error(&f)
	}
}

func TestManyKeysAreCheap(t *testing.T) {
	tr := newTrial(t, smallSwarm(), node.Config{Rate: 2000})
	tr.Sleep(time.Minute)
	var f figures
	tr.run(&f, 1000, 0, tr.keep)
	if f.queriesEach() > 90 || f.reach() < 0.96 || f.Bans > 0 {
		t.Error(&f)
	}
}

func TestAnIdleNodeSettlesAndThenRests(t *testing.T) {
	tr := newTrial(t, swarm.Public(), node.Config{})
	rateOver := func(d time.Duration) float64 {
		before := tr.swarm.Counts().Queries
		tr.Sleep(d)
		return float64(tr.swarm.Counts().Queries-before) / d.Seconds()
	}
	tr.Sleep(time.Minute)
	if rate := rateOver(time.Hour); rate < 2 || rate > 3 {
		t.Errorf("%.2f queries a second in the first hour, want 2 to 3", rate)
	}
	tr.Sleep(time.Hour)
	if rate := rateOver(time.Hour); rate > 0.2 {
		t.Errorf("%.2f queries a second after two idle hours, want next to none", rate)
	}
}
