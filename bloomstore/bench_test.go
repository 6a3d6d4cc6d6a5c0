package bloomstore

import (
	"fmt"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// scramble maps consecutive numbers to far-apart ones below n, so that the
// processor cannot prefetch their entries.
func scramble(i, n int) int { return int(uint64(uint32(i)*2654435761) * uint64(n) >> 32) }

// BenchmarkMiss looks for absent keys, with the Bloom index and without it.
func BenchmarkMiss(b *testing.B) {
	for _, n := range []int{10_000, 1_000_000, 10_000_000} {
		b.Run(fmt.Sprint("keys=", n), func(b *testing.B) {
			s := withKeys(b, n)
			t := &s.table
			b.Run("bloom", func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					key := keyN(n + i)
					t.findHashed(t.hash(&key), &key, peerSpace)
				}
				b.ReportMetric(100*falsePositives(s), "%false")
			})
			b.Run("bare", func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					key := keyN(n + i)
					h := t.hash(&key)
					t.search(t.bucketOf(h), h, &key, peerSpace)
				}
			})
		})
	}
}

// BenchmarkMemory reports the heap per record: what is live, and all that was
// ever allocated, which bounds it whenever the collector runs.
func BenchmarkMemory(b *testing.B) {
	for _, c := range []struct{ keys, peers int }{
		{100_000, 1}, {1_000_000, 1}, {1_300_000, 1}, {3_000_000, 1}, {300_000, 3}, {10_000, 100},
	} {
		b.Run(fmt.Sprintf("keys=%d/peers=%d", c.keys, c.peers), func(b *testing.B) {
			records := c.keys * c.peers
			for b.Loop() {
				var before, after runtime.MemStats
				empty := liveHeap()
				runtime.ReadMemStats(&before)
				s := New(Config{})
				for i := range records {
					mustAdd(b, s, recordN(i%c.keys, i/c.keys, epoch))
				}
				runtime.ReadMemStats(&after)
				b.ReportMetric(float64(liveHeap()-empty)/float64(records), "live-B/record")
				b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(records), "allocated-B/record")
				runtime.KeepAlive(s)
			}
		})
	}
}

// BenchmarkLongestPause times every call while a million keys arrive and expire.
func BenchmarkLongestPause(b *testing.B) {
	var add, sample, maintain time.Duration
	timed := func(longest *time.Duration, call func()) {
		start := time.Now()
		call()
		*longest = max(*longest, time.Since(start))
	}
	for b.Loop() {
		s := New(Config{})
		for i := range 1_000_000 {
			stamp := epoch.Add(time.Duration(scramble(i, 600)) * time.Second)
			timed(&add, func() { mustAdd(b, s, recordN(i, 0, stamp)) })
		}
		timed(&sample, func() { s.Sample(nil, 20, epoch.Add(time.Hour)) })
		for now := epoch; !now.IsZero(); {
			timed(&maintain, func() { now = s.Maintain(now) })
		}
	}
	b.ReportMetric(add.Seconds()*1000, "add-ms")
	b.ReportMetric(sample.Seconds()*1000, "sample-ms")
	b.ReportMetric(maintain.Seconds()*1000, "maintain-ms")
}

func BenchmarkNew(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		New(Config{})
	}
}

// BenchmarkKeys works on many keys that have one peer each.
func BenchmarkKeys(b *testing.B) {
	for _, n := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint("keys=", n), func(b *testing.B) {
			s, now := withKeys(b, n), epoch
			b.Run("add", func(b *testing.B) {
				for b.Loop() {
					withKeys(b, n)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(n), "ns/op")
			})
			b.Run("peers", func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					has(s, scramble(i, n), epoch)
				}
			})
			b.Run("renew", func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					now = now.Add(time.Millisecond)
					r := recordN(scramble(i, n), 0, now)
					r.TTL = MaxTTL
					if _, err := s.Add(r, epoch); err != nil {
						b.Fatal(err)
					}
				}
			})
		})
	}
}

// BenchmarkSwarm works on one key that has many peers.
func BenchmarkSwarm(b *testing.B) {
	for _, n := range []int{8, 200, maxPerFamily} {
		s, dst := withSwarm(b, n), make([]netip.AddrPort, 0, 50)
		record := func(i int) Record {
			peer := scramble(i, n)
			return Record{Peer: peerN(peer), Seed: peer%2 == 1, Stamp: epoch.Add(time.Duration(i) * time.Millisecond)}
		}
		run := func(name string, op func(i int)) {
			b.Run(fmt.Sprintf("peers=%d/%s", n, name), func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					op(i)
				}
			})
		}
		add := func(r Record) {
			if _, err := s.Add(r, epoch); err != nil {
				b.Fatal(err)
			}
		}
		run("peers", func(int) { s.Peers(dst, keyN(0), Query{Max: 50}, epoch) })
		run("scrape", func(int) { s.Scrape(keyN(0), kbucket.IPv4, netip.Addr{}, epoch) })
		run("renew", func(i int) { add(record(i)) })
		run("leave+join", func(i int) { s.Remove(keyN(0), record(i).Peer); add(record(i)) })
		run("leave+join+scrape", func(i int) {
			s.Remove(keyN(0), record(i).Peer)
			add(record(i))
			s.Scrape(keyN(0), kbucket.IPv4, netip.Addr{}, epoch)
		})
	}
}
