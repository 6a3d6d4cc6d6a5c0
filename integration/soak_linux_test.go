package integration

import (
	"context"
	"fmt"
	"net/netip"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/node"
)

const (
	soakNodes = 5 // in each of the two networks
	// soakTTL is short, so that the keyed network's records turn over many times.
	soakTTL = 20 * time.Second
	// openKeys is how many infohashes the open nodes announce by turns. Their
	// records last 30 minutes, so for that long only a fixed set leaves memory flat.
	openKeys = 500
	// roundGap is the pause between a network's announces.
	roundGap = 20 * time.Millisecond
	// drift is how much the last quarter's peaks may exceed the second's.
	drift = 1.1
)

// BenchmarkSoak keeps an open and a keyed network busy on loopback, and fails
// if they grow, lose queries or give in to a flood. An iteration is a second:
//
//	go test ./integration -run '^$' -bench Soak -benchtime 1800x -timeout 40m
func BenchmarkSoak(b *testing.B) {
	// A quarter of five minutes lets every table fill, and spans a sweep of the store.
	soak(b, 5*time.Minute, func(i int) node.ID { return infohash(b, i%openKeys) })
}

// BenchmarkTurnover is the soak with ever new keys on the open network too. It
// is flat once they expire as fast as they come, so it needs -benchtime 3600x.
func BenchmarkTurnover(b *testing.B) {
	soak(b, 2*bloomstore.DefaultTTL, func(i int) node.ID { return infohash(b, i) })
}

// soak judges growth only if it has run for shortest.
func soak(b *testing.B, shortest time.Duration, openKey func(int) node.ID) {
	open := startNetwork(b, soakNodes, node.Config{})
	keyed := startKeyedNodes(b)
	crowd := &crowd{server: open.entry()}
	var openRounds, keyedRounds tally

	ctx, stop := context.WithCancel(b.Context())
	var load sync.WaitGroup
	for i := range crowdSize {
		s := crowd.newSource(b, i)
		load.Go(func() { s.run(ctx) })
	}
	flooder := openUDP(b, netip.MustParseAddr("127.2.0.1"))
	load.Go(func() { crowd.flood(ctx, flooder) })
	everNew := func(i int) node.ID { return infohash(b, i) }
	load.Go(func() { announceAndFind(ctx, open, &openRounds, openKey) })
	load.Go(func() { announceAndFind(ctx, keyed, &keyedRounds, everNew) })

	samples := make([]footprint, 0, 1<<12)
	second := time.Tick(time.Second)
	for b.Loop() {
		<-second
		samples = append(samples, measureFootprint(open, keyed))
	}
	stop()
	load.Wait()

	wantShare(b, "answered", &crowd.always, 0.999)
	wantShare(b, "answered-in-flood", &crowd.inFlood, 0.99)
	wantShare(b, "found-open", &openRounds, 0.999)
	wantShare(b, "found-keyed", &keyedRounds, 0.999)
	if returned := report(b, "flood-bytes-returned", &crowd.floodBytes); returned >= 0.1 {
		b.Errorf("the flooder got back %.1f%% of its bytes, want under 10%%", 100*returned)
	}
	wantFlat(b, samples, int(shortest/time.Second))
}

func startKeyedNodes(b *testing.B) (nodes network) {
	config := node.Config{NetworkKeys: []node.NetworkKey{node.NewNetworkKey()}, PeerTTL: soakTTL}
	for range soakNodes {
		nodes = append(nodes, startNode(b, config))
		config.Bootstrap = []string{nodes.entry().String()}
	}
	for _, n := range nodes {
		awaitMembers(b, n, soakNodes)
	}
	return nodes
}

// announceAndFind has the nodes take turns to announce a key, which the next looks up.
func announceAndFind(ctx context.Context, nodes network, rounds *tally, key func(int) node.ID) {
	for i, tick := 0, time.Tick(roundGap); ; i++ {
		<-tick
		found := false
		if _, err := nodes[i%len(nodes)].Announce(ctx, node.Announcement{InfoHash: key(i), Port: peerPort}); err == nil {
			_, found, _ = search(ctx, nodes[(i+1)%len(nodes)], key(i), localPeer(peerPort))
		}
		if ctx.Err() != nil {
			return
		}
		rounds.count(found)
	}
}

// A tally is a part of a whole.
type tally struct{ part, whole atomic.Int64 }

func (t *tally) count(good bool) {
	t.whole.Add(1)
	if good {
		t.part.Add(1)
	}
}

func report(b *testing.B, name string, t *tally) (share float64) {
	share = float64(t.part.Load()) / float64(t.whole.Load())
	b.Logf("%s: %d of %d", name, t.part.Load(), t.whole.Load())
	b.ReportMetric(100*share, "%"+name)
	return share
}

func wantShare(b *testing.B, name string, t *tally, least float64) {
	if share := report(b, name, t); share < least || t.whole.Load() == 0 {
		b.Errorf("%s is %.3f%%, want at least %g%%", name, 100*share, 100*least)
	}
}

// A footprint is the size of the whole process, nodes and load, at one moment.
type footprint [5]uint64

func footprintNames() [5]string {
	return [...]string{"KiB of live heap", "KiB resident", "goroutines", "open records", "keyed records"}
}

func measureFootprint(open, keyed network) footprint {
	memory := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(memory)
	kib := func(i int) uint64 { return memory[i].Value.Uint64() >> 10 }
	return footprint{kib(0), kib(1) - kib(2), uint64(runtime.NumGoroutine()), open.records(), keyed.records()}
}

func (nodes network) records() (count uint64) {
	for _, n := range nodes {
		count += uint64(n.Status().Store.Records)
	}
	return count
}

// wantFlat compares peaks. Where every record is new, their number is flat only if they expire.
func wantFlat(b *testing.B, samples []footprint, shortest int) {
	for i, name := range footprintNames() {
		var peaks [4]uint64
		for at, sample := range samples {
			quarter := 4 * at / len(samples)
			peaks[quarter] = max(peaks[quarter], sample[i])
		}
		line := fmt.Sprintf("%s, the peak of each quarter: %d", name, peaks)
		if len(samples) >= shortest && float64(peaks[3]) > drift*float64(peaks[1]) {
			b.Error("growing:", line)
		} else {
			b.Log(line)
		}
	}
	if len(samples) < shortest {
		b.Logf("growth is judged only with -benchtime %dx or more", shortest)
	}
}
