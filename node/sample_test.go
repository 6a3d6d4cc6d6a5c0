package node_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twinkad/twinkad/internal/swarm"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// scatter gives each host keys that no other has, the hardest case for a sweep.
func (s *stage) scatter(keysEach int) map[node.ID]bool {
	keys, rng := map[node.ID]bool{}, rand.New(rand.NewPCG(1, 1))
	for _, h := range s.hosts {
		p := s.prompter()
		s.Go(func() {
			defer p.socket.Close()
			for range keysEach {
				key := kbucket.RandomID(rng)
				keys[key] = true
				p.announce(h, key, false)
			}
		})
	}
	s.Wait()
	return keys
}

// sweep returns the share of keys that h sees, and its queries for each node.
func (s *stage) sweep(h *simnet.Host, keys map[node.ID]bool) (share, queries float64) {
	seen, before := map[node.ID]bool{}, h.Status().Traffic.Queries
	for sighting, err := range h.Sample(s.Context()) {
		s.must(err)
		if seen[sighting.InfoHash] || !keys[sighting.InfoHash] {
			s.Fatalf("%s is repeated, or was never announced", sighting.InfoHash)
		}
		seen[sighting.InfoHash] = true
	}
	return float64(len(seen)) / float64(len(keys)), float64(h.Status().Traffic.Queries-before) / float64(len(s.hosts))
}

func TestSweepSeesTheNetwork(t *testing.T) {
	s := newStage(t, 1, 300, node.Config{})
	keys := s.scatter(3)
	if share, queries := s.sweep(s.visitor(), keys); share < 0.95 || queries > 2 {
		t.Errorf("saw %.3f of the keys with %.2f queries a node", share, queries)
	}
	if off := sizeError(s, 1); off > 0.2 {
		t.Errorf("the estimate of the network's size is off by %.2f", off)
	}
}

func BenchmarkSweep(b *testing.B) {
	for b.Loop() {
		s := newStage(b, 1, 10_000, node.Config{})
		keys := s.scatter(20)
		began := s.Now()
		share, queries := s.sweep(s.visitor(), keys)
		b.ReportMetric(100*share, "%-of-keys")
		b.ReportMetric(queries, "queries/node")
		b.ReportMetric(s.Now().Sub(began).Seconds(), "virtual-s")
		worst := 0.0
		for seed := range uint64(20) {
			worst = max(worst, sizeError(s, seed))
		}
		b.ReportMetric(100*worst, "%-size-off-at-worst")
	}
}

// BenchmarkSweepOfLargeSwarms goes up to each of a sweep's limits, and past.
func BenchmarkSweepOfLargeSwarms(b *testing.B) {
	for _, c := range []struct {
		nodes, keysEach int
		want            error
	}{{100_000, 1, nil}, {1_000_000, 1, nil}, {1_000_000, 20, node.ErrLimit}, {4_000_000, 1, node.ErrLimit}} {
		model := swarm.Public()
		model.Nodes, model.Samples = c.nodes, c.keysEach
		b.Run(fmt.Sprintf("nodes=%d/keys=%d", c.nodes, c.keysEach), func(b *testing.B) {
			for b.Loop() {
				tr := newTrial(b, model, node.Config{})
				before, peak, keys := liveHeap(), int64(0), 0
				var err error
				for _, err = range tr.host.Sample(b.Context()) {
					if err == nil {
						if keys++; keys%(c.keysEach*25_000) == 0 {
							peak = max(peak, liveHeap()-before)
						}
					}
				}
				share := float64(keys) / (float64(c.nodes*c.keysEach) * (1 - model.Silent))
				if !errors.Is(err, c.want) || keys > node.MaxSampled || err == nil && share < 0.95 {
					b.Errorf("it ended with %v after %d infohashes, %.3f of all", err, keys, share)
				}
				b.ReportMetric(100*share, "%-of-keys")
				b.ReportMetric(float64(tr.swarm.Counts().Queries), "queries")
				b.ReportMetric(float64(peak)/1e6, "peak-MB")
				tr.Close()
			}
		})
	}
}

func TestSweepReturnsToAFullNode(t *testing.T) {
	s := newStage(t, 1, 2, node.Config{})
	keys := s.scatter(200)
	if share, _ := s.sweep(s.visitor(), keys); share < 0.95 {
		t.Errorf("saw %.3f of the keys", share)
	}
}

func TestSweepEmptiesALargeStore(t *testing.T) {
	s := keyedStage(t, 1, 1)
	only, keys, rng := s.hosts[0], map[node.ID]bool{}, rand.New(rand.NewPCG(1, 1))
	var all []node.Announcement
	for range 20_000 {
		all = append(all, node.Announcement{InfoHash: kbucket.RandomID(rng), Port: 1})
		keys[all[len(all)-1].InfoHash] = true
	}
	s.must(only.Keep(all...))
	s.Sleep(time.Minute)
	if share, _ := s.sweep(only, keys); share != 1 {
		t.Errorf("it saw %.3f of its own keys", share)
	}
	if share, _ := s.sweep(s.visitor(), keys); share < 0.99 {
		t.Errorf("a visitor saw %.3f of the keys", share)
	}
}

func TestASmallNetworkIsCounted(t *testing.T) {
	for _, size := range []int{2, 4, 8} {
		s := newStage(t, 1, size, node.Config{Private: true})
		for _, h := range []*simnet.Host{s.hosts[0], s.visitor()} {
			s.publish(h, node.Draft{Value: textValue("x")})
			if got := h.Status().NetworkSize; got < size*4/5 || got > size*6/5 {
				t.Errorf("%d nodes are taken for %d", size, got)
			}
		}
	}
}

func TestSweepKeepsToTheInterval(t *testing.T) {
	s := newStage(t, 1, 10, node.Config{})
	keys, h := s.scatter(1), s.visitor()
	s.impersonate(s.hosts[3], func(m *krpc.Message) { m.Interval.Value, m.Num.Value = 600, 1000 })
	asked := 0
	s.Tap(func(p simnet.Packet) {
		var m krpc.Message
		if p.To == s.hosts[3].Addr() && m.Decode(p.Data) == nil && m.Method == krpc.SampleInfohashes {
			asked++
		}
	})
	for i, want := range []int{1, 1, 2} {
		if s.sweep(h, keys); asked != want {
			t.Errorf("by sweep %d it was sampled %d times, want %d", i, asked, want)
		}
		s.Sleep(6 * time.Minute)
	}

	s.SetLoss(1)
	var last error
	for _, last = range h.Sample(t.Context()) {
	}
	if !errors.Is(last, node.ErrUnreachable) {
		t.Errorf("cut off: %v", last)
	}
}

// sizeError is how far off a node's estimate of the network is after a few lookups.
func sizeError(s *stage, seed uint64) float64 {
	h, rng := s.visitor(), rand.New(rand.NewPCG(seed, 0))
	for range 60 {
		for _, err := range h.Lookup(s.Context(), kbucket.RandomID(rng)) {
			s.must(err)
		}
		s.Sleep(time.Second)
	}
	return math.Abs(float64(h.Status().NetworkSize)/float64(len(s.hosts)) - 1)
}
