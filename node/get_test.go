package node_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twinkad/twinkad/internal/swarm"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// firstResults times read, in virtual time, on items that are also torrents of an emulated swarm.
func firstResults(t testing.TB, model swarm.Model, count int, read func(*node.Node, node.ID) bool) (waits swarm.Waits) {
	world, err := swarm.New(model)
	if err != nil {
		t.Fatal(err)
	}
	s := &stage{TB: t, Network: simnet.New(simnet.Config{Seed: 1, Outside: world})}
	defer s.Close()
	h, err := s.Start(node.Config{ReadOnly: true, Bootstrap: []string{world.Router().String()}}, simnet.At(swarm.HostAddr(swarm.MaxHosts-1)))
	s.must(err)
	s.Sleep(time.Minute)
	for i := range count {
		s.Go(func() {
			var found []time.Time
			began := s.Now()
			if read(h.Node, world.Item(textValue(fmt.Sprint(i)).Bencoded()).InfoHash) {
				found = append(found, s.Now())
			}
			waits.Add(began, found, 1)
		})
		s.Sleep(time.Second)
	}
	s.Wait()
	return waits
}

func getAndLookupTimes(t testing.TB, model swarm.Model, count int) (get, lookup swarm.Waits) {
	get = firstResults(t, model, count, func(n *node.Node, hash node.ID) bool {
		_, err := n.Get(t.Context(), node.ItemRef{Hash: hash})
		return err == nil
	})
	lookup = firstResults(t, model, count, func(n *node.Node, hash node.ID) bool {
		for _, err := range n.Lookup(t.Context(), hash) {
			return err == nil
		}
		return false
	})
	return get, lookup
}

func TestImmutableGetEndsAtTheFirstValue(t *testing.T) {
	model := swarm.Public()
	model.Nodes = 50_000
	// A get that heard all the closest nodes out would take several times as long.
	if get, lookup := getAndLookupTimes(t, model, 40); get.Quantile(0.5) > 1.3*lookup.Quantile(0.5) {
		t.Errorf("a get takes %.0f ms, and a lookup's first peer %.0f", get.Quantile(0.5), lookup.Quantile(0.5))
	}
}

func BenchmarkImmutableGet(b *testing.B) {
	for b.Loop() {
		get, lookup := getAndLookupTimes(b, swarm.Public(), 500)
		b.ReportMetric(get.Quantile(0.5), "get-p50-ms")
		b.ReportMetric(lookup.Quantile(0.5), "first-peer-p50-ms")
		b.ReportMetric(get.Quantile(0.95), "get-p95-ms")
		b.ReportMetric(lookup.Quantile(0.95), "first-peer-p95-ms")
	}
}
