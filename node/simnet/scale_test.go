package simnet_test

import (
	"fmt"
	"math"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/twinkad/twinkad/internal/swarm"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// lookupCost is what lookups take in an emulated swarm of one size.
type lookupCost struct {
	queries float64 // each, not counting upkeep
	found   float64 // percent
}

// measureLookups makes count lookups, a second apart. A warm node makes them
// all, having been up for a minute; otherwise each is a new node's first act.
func measureLookups(tb testing.TB, nodes, count int, single, warm bool) (cost lookupCost) {
	tb.Helper()
	model := swarm.Public()
	model.Nodes, model.Seed = nodes, seedOf(tb)
	s, err := swarm.New(model)
	if err != nil {
		tb.Fatal(err)
	}
	w := newWorld(tb, simnet.Config{Outside: s})
	defer w.Close()
	var seeker *simnet.Host
	for n := range count {
		if seeker == nil || !warm {
			ip := netip.AddrFrom4([4]byte{127, 0, byte(n >> 8), byte(n)})
			seeker = w.start(node.Config{Bootstrap: []string{s.Router().String()}, ReadOnly: true, Single: single}, simnet.At(ip))
		}
		if n == 0 && warm {
			w.Sleep(time.Minute)
		}
		found := 0.0
		for event, err := range seeker.Trace(tb.Context(), s.Torrent(n).InfoHash) {
			if err == nil && event.Kind == node.Asked {
				cost.queries += 1 / float64(count)
			} else if err == nil && event.Kind == node.Found {
				found = 100
			}
		}
		cost.found += found / float64(count)
		if !warm {
			seeker.Kill()
		}
		w.Sleep(time.Second)
	}
	return cost
}

// grow measures swarms of 1,000 nodes and each tenfold up to most. In none may
// a lookup cost more, for each digit of the size, than in the smallest.
func grow[T runner[T]](parent T, most, lookups int, report func(T, lookupCost)) {
	const least, slack = 1000, 1.1
	for _, mode := range []struct {
		name         string
		single, warm bool
	}{{"twin/warm", false, true}, {"single/warm", true, true}, {"twin/cold", false, false}, {"single/cold", true, false}} {
		perDigit := math.Inf(1)
		for nodes := least; nodes <= most; nodes *= 10 {
			parent.Run(fmt.Sprint(mode.name, "/", nodes), func(tb T) {
				cost := measureLookups(tb, nodes, lookups, mode.single, mode.warm)
				report(tb, cost)
				digits := math.Log10(float64(nodes))
				if nodes == least {
					perDigit = cost.queries / digits
				}
				if limit := slack * perDigit * digits; cost.queries > limit || cost.found < 95 {
					tb.Errorf("%.1f queries each found %.1f%%; want at most %.1f, and 95%%", cost.queries, cost.found, limit)
				}
			})
		}
	}
}

func TestQueriesGrowWithTheLogarithm(t *testing.T) {
	grow(t, 100_000, 40, func(*testing.T, lookupCost) {})
}

func BenchmarkQueriesPerLookup(b *testing.B) {
	grow(b, 10_000_000, 500, func(b *testing.B, cost lookupCost) {
		b.ReportMetric(cost.queries, "queries/lookup")
		b.ReportMetric(cost.found, "%found")
	})
}

// idleHour runs a joined network for an hour, and returns the datagrams sent.
func idleHour(w *world, hosts []*simnet.Host) (datagrams int) {
	defer w.Tap(func(simnet.Packet) { datagrams++ })()
	w.Sleep(time.Hour)
	for _, h := range hosts {
		if status := h.Status(); !status.Joined {
			w.tb.Fatalf("%v has left the network: %v", h.Addr(), status.Problem)
		}
	}
	return datagrams
}

func TestAnIdleNetworkStaysJoinedAndQuiet(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	hosts := w.populate(100, node.Config{})
	if rate := float64(idleHour(w, hosts)) / 2 / 3600 / float64(len(hosts)); rate > 3 {
		t.Errorf("upkeep takes %.1f queries a second for each node, want at most 3", rate)
	}
}

// BenchmarkHourOfTenThousand times the hour. Joining is reported beside it.
func BenchmarkHourOfTenThousand(b *testing.B) {
	w := newWorld(b, simnet.Config{})
	start := time.Now()
	hosts := w.populate(10_000, node.Config{})
	joining, datagrams := time.Since(start), 0
	for b.Loop() {
		datagrams = idleHour(w, hosts)
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(joining.Seconds(), "s-to-join")
	b.ReportMetric(float64(datagrams), "datagrams")
	b.ReportMetric(float64(memory.HeapAlloc)/1e6, "MB-live")
	b.ReportMetric(float64(memory.Sys)/1e6, "MB-from-system")
}
