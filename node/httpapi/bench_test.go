package httpapi

import (
	"context"
	"iter"
	"runtime"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
)

// BenchmarkLookup shows what the API adds to a lookup on a keyed network of
// eight local hosts, where the lookup itself costs least.
func BenchmarkLookup(b *testing.B) {
	n := startNetwork(b, 8, node.Config{NetworkKeys: []node.NetworkKey{node.NewNetworkKey()}})
	a := startAPI(b, n, must(ParseToken(secret)))
	through := func(lookup func(context.Context, node.ID) iter.Seq2[node.Peer, error]) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				if peers, err := collect(lookup(b.Context(), id(known))); len(peers) != 1 {
					b.Fatal(peers, err)
				}
			}
		}
	}
	b.Run("library", through(n.Lookup))
	b.Run("client", through(a.client.Lookup))
	b.Run("bulk", func(b *testing.B) {
		b.SetParallelism(1024 / runtime.GOMAXPROCS(0)) // as a command has under way
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if peers, err := collect(a.client.Lookup(b.Context(), id(known))); len(peers) != 1 {
					b.Error(peers, err)
				}
			}
		})
	})
	b.Run("http1", func(b *testing.B) {
		for b.Loop() {
			if reply := a.ask(b, "GET /v1/peers/"+known, "Authorization: Bearer "+secret); reply.status != 200 {
				b.Fatal(reply)
			}
		}
	})
}

// BenchmarkPageWithAMillionAnnouncements times what the page asks for, and the
// count that it is then served from.
func BenchmarkPageWithAMillionAnnouncements(b *testing.B) {
	n := startStranded(b)
	a := startAPI(b, n, Token{})
	if err := a.client.Keep(b.Context(), announcements(node.MaxKept)...); err != nil {
		b.Fatal(err)
	}
	began := time.Now()
	a.health.of(n)
	counting := time.Since(began)
	for b.Loop() {
		if reply := a.ask(b, "GET /v1/status/announcements"); reply.status != 200 {
			b.Fatal(reply)
		}
	}
	b.ReportMetric(counting.Seconds(), "s/count")
}
