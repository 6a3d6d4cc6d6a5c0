package simnet_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
)

// BenchmarkKeyedRecovery has the default sixteen copies of each of 100,000 keys.
func BenchmarkKeyedRecovery(b *testing.B) {
	const hosts, keys = 64, 100_000
	for b.Loop() {
		c := newCluster(b, hosts, node.Config{})
		c.announceOnce(keys)
		loads, total := c.loads()
		b.ReportMetric(float64(slices.Max(loads)*hosts)/float64(total), "fullest/mean")
		c.Sleep(30 * time.Second)
		b.ReportMetric(c.idleTraffic(), "idle-B/s/host")
		for range hosts / 3 {
			c.remove().Kill()
		}
		b.ReportMetric(c.awaitCopies(keys*16, time.Minute).Seconds(), "s-to-recover")
	}
}

// BenchmarkKeyedFullNetwork fills a network, tries one host more, and kills a
// tenth. It takes minutes, and up to 6 GB.
func BenchmarkKeyedFullNetwork(b *testing.B) {
	const hosts, keys = 1024, 10_000
	for b.Loop() {
		c := newCluster(b, hosts, node.Config{})
		c.awaitCopies(0, 0)
		c.announceOnce(keys)
		c.wantFound(keys)
		b.ReportMetric(c.heapPerHost()/1e6, "MB/host")

		extra, start := c.start(c.config), c.Now()
		_, err := extra.Announce(b.Context(), node.Announcement{InfoHash: nthKey(keys), Port: 7})
		if !errors.Is(err, node.ErrUnreachable) || !strings.Contains(err.Error(), "full") {
			b.Errorf("one host too many: %v", err)
		}
		b.ReportMetric(c.Now().Sub(start).Seconds(), "s-to-refuse")
		c.Sleep(30 * time.Second)
		c.awaitCopies(keys*16, 0)
		b.ReportMetric(c.idleTraffic(), "idle-B/s/host")

		for range hosts / 10 {
			c.remove().Kill()
		}
		c.hosts, start = append(c.hosts, extra), c.Now() // there is room now
		c.wantFoundBy(keys/10, c.hosts[:100]...)
		c.awaitCopies(keys*16, time.Minute)
		b.ReportMetric(c.Now().Sub(start).Seconds(), "s-to-recover")
		c.wantFound(keys)
	}
}

func (c *cluster) heapPerHost() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / float64(len(c.hosts))
}

// BenchmarkKeyedMillionKeys has a fifth host join four, and then one leave.
func BenchmarkKeyedMillionKeys(b *testing.B) {
	const hosts, keys = 4, 1_000_000
	for _, replicas := range []int{1, 8} {
		b.Run(fmt.Sprint("replicas=", replicas), func(b *testing.B) {
			for b.Loop() {
				c := newCluster(b, hosts, node.Config{Replicas: replicas})
				c.announceOnce(keys)
				c.Sleep(time.Minute)
				b.ReportMetric(c.idleTraffic(), "idle-B/s/host")
				c.joinAndLeave(b, func(hosts int) int { return keys * min(hosts, 2*replicas) })
				c.wantFound(keys)
			}
		})
	}
}

// BenchmarkKeyedItems does likewise with items of the greatest size.
func BenchmarkKeyedItems(b *testing.B) {
	const hosts, items = 20, 10_000
	for b.Loop() {
		c := newCluster(b, hosts, node.Config{})
		client, hashes := c.client(), make([]node.ID, items)
		c.each(items, func(i int) {
			item, _, err := client.Publish(b.Context(), node.Draft{Value: node.BytesValue(fmt.Appendf(nil, "%*d", node.MaxBytes, i))})
			if hashes[i] = item.Hash(); err != nil {
				b.Errorf("putting item %d: %v", i, err)
			}
		})
		c.joinAndLeave(b, func(int) int { return items * 16 })
		c.each(items, func(i int) {
			if _, err := client.Get(b.Context(), node.ItemRef{Hash: hashes[i]}); err != nil {
				b.Errorf("getting item %d: %v", i, err)
			}
		})
	}
}

// joinAndLeave times both, given how many copies so many hosts should have.
func (c *cluster) joinAndLeave(b *testing.B, copies func(hosts int) int) {
	start := c.Now()
	c.add(c.config)
	for before := -1; c.moved() != before; c.Sleep(500 * time.Millisecond) {
		before = c.moved()
		b.ReportMetric(c.Now().Sub(start).Seconds(), "s-to-join")
	}
	c.Sleep(time.Minute)
	c.awaitCopies(copies(len(c.hosts)), 0)
	b.ReportMetric(float64(c.moved()*len(c.hosts))/float64(copies(len(c.hosts))), "moved/share")

	start = c.Now()
	if err := c.remove().Close(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(c.Now().Sub(start).Seconds(), "s-to-leave")
	c.awaitCopies(copies(len(c.hosts)), 0)
}
