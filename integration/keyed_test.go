//go:build unix

package integration

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
)

func TestKeysOutliveEveryProcessThatIsStopped(t *testing.T) {
	t.Parallel()
	const hosts, keys = 4, 10_000
	k := newKeyedNetwork(t, "--replicas", "1")
	k.grow(hosts)
	announceKeys(t, k.client(), keys)
	for range hosts {
		k.grow(1)
		k.stopOldest(1, syscall.SIGTERM)
	}
	client := k.client()
	eventually(t, "every key is found", func() bool { return findKeys(t, client, keys, loopback4()) == nil })
}

// It takes ten seconds to be sure that a silent host has died, so only the first
// is left silent. The others' successors take their addresses.
func TestKeysOutliveEveryProcessThatIsKilled(t *testing.T) {
	t.Parallel()
	const hosts, keys = 4, 10_000
	k := newKeyedNetwork(t, "--replicas", "1")
	k.grow(hosts)
	announceKeys(t, k.client(), keys)
	repaired := func() {
		client := k.client()
		eventually(t, "every key has both its copies", func() bool { return haveCopies(t, client, keys, 2) })
	}
	for i := range hosts {
		listen := k.members[0].addr.String()
		if k.stopOldest(1, syscall.SIGKILL); i == 0 {
			repaired()
			listen = "127.0.0.1:0"
		}
		k.serve(nil, "--listen", listen, "--bootstrap", k.addrs()[0])
		repaired()
	}
}

func TestABrokenKeyFileAtHangUpChangesNothing(t *testing.T) {
	t.Parallel()
	k := newKeyedNetwork(t)
	k.grow(1)
	m := k.members[0]
	check(t, os.WriteFile(m.keyFile, []byte("half a key"), 0o600))
	m.signal(syscall.SIGHUP)
	m.await(`ERROR.*keeping the network keys.*line 1`)
	announceKeys(t, k.client(), 1)
}

// BenchmarkKeyedCluster runs 16 processes with their default settings. One
// client announces 100,000 keys, and then looks keys up one at a time.
func BenchmarkKeyedCluster(b *testing.B) {
	const hosts, keys = 16, 100_000
	k := newKeyedNetwork(b)
	k.grow(hosts)
	client := k.client()
	start := time.Now()
	announceKeys(b, client, keys)
	announcing := time.Since(start)

	var firstPeer []time.Duration
	for i := 0; b.Loop(); i++ {
		key, found := infohash(b, i%keys), 0
		start = time.Now()
		for _, err := range client.Lookup(b.Context(), key) {
			firstPeer = append(firstPeer, time.Since(start))
			found++
			check(b, err)
		}
		if found != 1 {
			b.Fatalf("%v has %d peers", key, found)
		}
	}
	slices.Sort(firstPeer)
	b.ReportMetric(announcing.Seconds(), "s-to-announce")
	b.ReportMetric(firstPeer[len(firstPeer)/2].Seconds()*1000, "ms-first-peer-p50")
	b.ReportMetric(firstPeer[len(firstPeer)*99/100].Seconds()*1000, "ms-first-peer-p99")
	if !haveCopies(b, client, keys/100, hosts) {
		b.Error("some keys lack copies")
	}
}
