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
	for peer := range t.host.Lookup(context.Background(), torrent.InfoHash) {
		if slices.Contains(torrent.Peers, peer.Addr) {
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
