package bloomstore

import (
	"math/rand/v2"
	"testing"
	"time"
)

// falsePositives is the share of absent keys that get past the Bloom index.
func falsePositives(s *Store) float64 {
	const probes = 20_000
	passed := 0
	for i := range probes {
		key := keyN(1<<30 + i)
		if h := s.table.hash(&key); s.table.blocks.at(s.table.bucketOf(h)).mayHave(h) {
			passed++
		}
	}
	return float64(passed) / probes
}

// A stream announces new keys at a given rate, for a minute each, and keeps
// the store maintained.
type stream struct {
	store   *Store
	now     time.Time
	arrived []int // for each second, the first key
	next    int
	worst   float64
}

func (f *stream) run(t *testing.T, seconds, perSecond int) {
	for range seconds {
		f.now = f.now.Add(time.Second)
		f.arrived = append(f.arrived, f.next)
		for range perSecond {
			mustAdd(t, f.store, Record{Key: keyN(f.next), Peer: peerN(0), Stamp: f.now, TTL: time.Minute})
			f.next++
		}
		for f.store.Maintain(f.now).Sub(f.now) == sliceGap {
			continue
		}
	}
	for key := f.arrived[max(0, len(f.arrived)-60)]; key < f.next; key++ {
		if !has(f.store, key, f.now) {
			t.Fatalf("key %d is lost", key)
		}
	}
	rate := falsePositives(f.store)
	if f.worst = max(f.worst, rate); rate >= 0.01 {
		t.Fatalf("%.2f%% false positives with %d keys", 100*rate, f.store.Stats().Keys)
	}
}

func TestIndexAsKeysGrowAHundredfoldAndShrink(t *testing.T) {
	f := stream{store: New(Config{}), now: epoch}
	for rate := 5; rate < 800; rate += rate / 4 {
		f.run(t, 45, rate)
	}
	for rate := 400; rate > 0; rate /= 2 {
		f.run(t, 60, rate)
	}
	t.Logf("at worst %.2f%% false positives", 100*f.worst)
}

func TestIndexUnderSteadyChurn(t *testing.T) {
	f := stream{store: New(Config{}), now: epoch}
	for range 50 {
		f.run(t, 110, 40)
	}
	t.Logf("at worst %.2f%% false positives", 100*f.worst)
}

// The hardest case: every bucket is as full as it gets, and never splits to
// shed its stale bits.
func TestIndexUnderChurnAtFullLoad(t *testing.T) {
	for _, buckets := range []int{128, 150, 170, 192, 215, 240} {
		n := buckets * bucketLoad
		s := withKeys(t, n)
		for i := range 5 * n {
			s.Remove(keyN(i), peerN(0))
			mustAdd(t, s, recordN(n+i, 0, epoch))
		}
		rate := falsePositives(s)
		if t.Logf("%.2f%% false positives with %d keys", 100*rate, n); rate >= 0.01 {
			t.Fail()
		}
	}
}

func TestSeedKeysTheHash(t *testing.T) {
	a, b := New(Config{Seed: [32]byte{31: 1}}), New(Config{Seed: [32]byte{31: 2}})
	key := keyN(0)
	if a.table.hash(&key) == b.table.hash(&key) {
		t.Error("two seeds give one hash")
	}
}

func TestScanMissesNothingWhileTheStoreChanges(t *testing.T) {
	const n = 6000
	s, random := withKeys(t, n), rand.New(rand.NewPCG(1, 1))
	seen, added := map[Record]bool{}, n
	for c, done := (Cursor{}), false; !done; {
		c, done = s.Scan(c, 20, epoch, func(r Record) { seen[r] = true })
		for range 40 {
			s.Remove(keyN(random.IntN(added)|1), peerN(0))
		}
		for range random.IntN(30) {
			mustAdd(t, s, recordN(added, 0, epoch))
			added++
		}
	}
	for key := 0; key < n; key += 2 {
		if !seen[Record{Key: keyN(key), Peer: peerN(0), Stamp: epoch, TTL: DefaultTTL}] {
			t.Fatalf("key %d was not visited", key)
		}
	}
}
