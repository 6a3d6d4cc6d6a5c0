package node_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

var weatherSeeds = flag.Int("weather", 9, "how many seeds TestEveryCallEndsInAnyWeather tries")

// Every kind of call runs while the host's connection keeps changing. Each must
// end, with a result or with an error that the weather explains.
func TestEveryCallEndsInAnyWeather(t *testing.T) {
	for seed := range uint64(*weatherSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			cfg := node.Config{Private: rng.IntN(3) == 0, Single: rng.IntN(4) == 0, Replicas: 1 + rng.IntN(8)}
			if seed%3 == 2 {
				cfg.NetworkKeys = []node.NetworkKey{{1}}
			}
			s := newStage(t, seed, 2+rng.IntN(20), cfg, simnet.DualStack())
			cfg.ReadOnly, cfg.Bootstrap = rng.IntN(2) == 0, []string{simnet.Router}
			h := s.launch(cfg, simnet.DualStack())
			var loss [2]float64 // by family
			s.Drop(func(p simnet.Packet) bool {
				f := kbucket.FamilyOf(p.From.Addr())
				return p.From == h.OuterAddrs()[f] && rng.Float64() < loss[f]
			})
			for i := range 30 {
				loss[rng.IntN(2)] = []float64{0, 0.3, 1}[rng.IntN(3)]
				h.FailSends([]error{nil, nil, nil, syscall.ENOBUFS}[rng.IntN(4)])
				calls := everyCall(s, h, i)
				call := calls[rng.IntN(len(calls))]
				s.Go(func() {
					began := s.Now()
					err := call()
					explained := errors.Is(err, node.ErrUnreachable) || errors.Is(err, node.ErrNotStored) || errors.Is(err, node.ErrNotFound)
					if took := s.Now().Sub(began); err != nil && !explained || took > 2*time.Minute {
						t.Errorf("call %d ended after %v, with %v", i, took, err)
					}
				})
				s.Sleep(time.Duration(rng.ExpFloat64() * float64(2*time.Second)))
			}
			s.Wait()
			loss = [2]float64{}
			h.FailSends(nil)
			s.Sleep(time.Minute)
			s.announceFrom(h, numbered(0))
		})
	}
}

func everyCall(s *stage, h *simnet.Host, i int) []func() error {
	ctx, a, value := s.Context(), numbered(i), textValue(fmt.Sprint(i))
	publish := func(d node.Draft) error { _, _, err := h.Publish(ctx, d); return err }
	return []func() error{
		func() error { return lookupError(ctx, h.Node, a.InfoHash) },
		func() error { _, err := h.Announce(ctx, a); return err },
		func() error { s.must(h.Keep(a)); _, err := h.Announced(ctx, a.InfoHash); return err },
		func() error { _, err := h.Scrape(ctx, a.InfoHash); return err },
		func() error { _, err := h.Get(ctx, node.ItemRef{Hash: a.InfoHash}); return err },
		func() error { return publish(node.Draft{Value: value}) },
		func() error { return publish(node.Draft{Value: value, Key: signingKey(byte(i))}) },
		func() error { _, err := h.Ping(ctx, s.hosts[0].Addr()); return err },
		func() (err error) {
			for _, err = range h.Sample(ctx) {
			}
			return err
		},
	}
}
