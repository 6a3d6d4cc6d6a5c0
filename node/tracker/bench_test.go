package tracker

import (
	"encoding/binary"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
)

func numberedHash(n int) (hash node.ID) {
	binary.BigEndian.PutUint32(hash[:], uint32(n))
	return hash
}

// numberedHost is an IPv6 address, which takes the most memory.
func numberedHost(n int) netip.Addr {
	return netip.AddrFrom16([16]byte{0xfd, 0x29, 12: 1, byte(n >> 16), byte(n >> 8), byte(n)})
}

func liveBytes() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// weigh returns the memory that a registry holds after fill, without its node's.
func weigh(b *testing.B, fill func(*registry)) float64 {
	r := newRegistry(newLAN(b, keyed()).site(1).node)
	fill(r)
	with := liveBytes()
	r.close()
	return with - liveBytes()
}

func enrolNumbered(b *testing.B, r *registry, client, torrent int) {
	q := announce{origin: origin{ip: numberedHost(client)}, infoHash: numberedHash(torrent), port: 7000}
	_, err := r.announce(&q, time.Now(), new(answer))
	check(b, err)
}

// BenchmarkMemory weighs 100,000 clients of 1,000 torrents, each on a host of its
// own, once they are listed; and then the worst that the default limits allow.
func BenchmarkMemory(b *testing.B) {
	const clients, torrents = 100_000, 1000
	for b.Loop() {
		b.ReportMetric(weigh(b, func(r *registry) {
			for n := range clients {
				enrolNumbered(b, r, n, n%torrents)
			}
			for r.writes.busy(r.atOnce) || r.walks.busy(r.atOnce) {
				time.Sleep(10 * time.Millisecond)
			}
		})/clients, "B/client")
		b.ReportMetric(weigh(b, func(r *registry) {
			fillEveryTable(b, r)
			began := time.Now()
			r.sweep()
			b.ReportMetric(time.Since(began).Seconds()*1000, "ms/full-sweep")
		})/1e6, "MB-at-worst")
	}
}

func (p *pool[T]) busy(workers int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.idle < workers
}

// fillEveryTable also leaves every write, walk and count queued, as a stalled network would.
func fillEveryTable(b *testing.B, r *registry) {
	r.writes.idle, r.walks.idle, r.scrapes.idle = 0, 0, 0
	for n := range r.limits.clients {
		enrolNumbered(b, r, n, n%r.limits.swarms)
	}
	for n := range r.limits.counts {
		_, err := r.scrape(origin{ip: numberedHost(0)}, []node.ID{numberedHash(n)}, time.Now())
		check(b, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.swarms {
		for n := 0; !r.foundEnough(n); n++ {
			s.found.add(netip.AddrPortFrom(numberedHost(n), 1))
			r.found++
		}
	}
}
