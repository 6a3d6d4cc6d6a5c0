package bloomstore

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

var epoch = time.UnixMilli(1_800_000_000_000)

// keyN returns keys that differ in few bits, which a weak hash would not spread.
func keyN(n int) (key kbucket.ID) {
	binary.BigEndian.PutUint32(key[16:], uint32(n))
	return key
}

// peerN returns a global IPv4 peer, on another IP for each n.
func peerN(n int) netip.AddrPort { return netip.AddrPortFrom(ipv4(20<<24+uint32(n)), 6881) }

func recordN(key, peer int, now time.Time) Record {
	return Record{Key: keyN(key), Peer: peerN(peer), Stamp: now}
}

func mustAdd(tb testing.TB, s *Store, r Record) {
	if changed, err := s.Add(r, r.Stamp); !changed || err != nil {
		tb.Helper()
		tb.Fatalf("Add(%+v) = %v, %v", r, changed, err)
	}
}

// withKeys returns a store of n keys, each with one peer, all from one host.
func withKeys(tb testing.TB, n int) *Store {
	s := New(Config{MemoryLimit: 1 << 30})
	for i := range n {
		mustAdd(tb, s, recordN(i, 0, epoch))
	}
	return s
}

// withSwarm returns a store whose key 0 has n peers, the odd ones seeds.
func withSwarm(tb testing.TB, n int) *Store {
	s := New(Config{})
	for i := range n {
		r := recordN(0, i, epoch)
		r.Seed = i%2 == 1
		mustAdd(tb, s, r)
	}
	return s
}

// addUntilRefused adds record(0), record(1)... and returns how many were taken.
func addUntilRefused(t *testing.T, s *Store, want error, record func(i int) Record) int {
	t.Helper()
	for i := range 100_000 {
		r := record(i)
		if _, err := s.Add(r, r.Stamp); errors.Is(err, want) {
			return i
		} else if err != nil {
			t.Fatalf("record %d: %v, want %v", i, err, want)
		}
	}
	t.Fatalf("never got %v", want)
	return 0
}

func has(s *Store, key int, now time.Time) bool {
	var one [1]netip.AddrPort
	return len(s.Peers(one[:0], keyN(key), Query{Max: 1}, now)) == 1
}

// drain calls Maintain whenever it asks, until the store is empty.
func drain(s *Store, now time.Time) (calls int) {
	for ; !now.IsZero(); calls++ {
		now = s.Maintain(now)
	}
	return calls
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestInvalidInputIsRefused(t *testing.T) {
	s := New(Config{})
	for name, r := range map[string]Record{
		"no peer":      {Stamp: epoch},
		"no stamp":     {Peer: peerN(0)},
		"far stamp":    {Peer: peerN(0), Stamp: epoch.AddDate(100, 0, 0)},
		"negative TTL": {Peer: peerN(0), Stamp: epoch, TTL: -time.Second},
		"long TTL":     {Peer: peerN(0), Stamp: epoch, TTL: MaxTTL + 1},
	} {
		if _, err := s.Add(r, epoch); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for name, it := range map[string]Item{
		"long value": {Stamp: epoch, Value: make([]byte, maxValueLen+1)},
		"long salt":  {Stamp: epoch, Salt: make([]byte, maxSaltLen+1)},
		"no stamp":   {},
	} {
		if err := s.PutItem(it, epoch); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if got := s.Stats(); got != New(Config{}).Stats() {
		t.Errorf("Stats = %+v", got)
	}
}

func TestRecordsAreNormalised(t *testing.T) {
	for _, c := range []struct {
		peer, wantPeer string
		ttl, wantTTL   time.Duration
	}{
		{"[::ffff:192.0.2.1]:1", "192.0.2.1:1", 0, DefaultTTL},
		{"[fe80::1%eth0]:1", "[fe80::1]:1", time.Millisecond, time.Second},
		{"[2001:db8::1]:65535", "[2001:db8::1]:65535", MaxTTL, MaxTTL},
	} {
		s := New(Config{})
		mustAdd(t, s, Record{Peer: netip.MustParseAddrPort(c.peer), Stamp: epoch.Add(1500 * time.Microsecond), TTL: c.ttl})
		var got Record
		for got = range s.Records(kbucket.ID{}, epoch) {
			break
		}
		if want := (Record{Peer: netip.MustParseAddrPort(c.wantPeer), Stamp: epoch.Add(time.Millisecond), TTL: c.wantTTL}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestItemIsCopied(t *testing.T) {
	s, value := New(Config{}), []byte("1:a")
	if err := s.PutItem(Item{Value: value, Stamp: epoch}, epoch); err != nil {
		t.Fatal(err)
	}
	value[2] = 'b'
	if it, _ := s.Item(kbucket.ID{}, epoch); string(it.Value) != "1:a" {
		t.Errorf("value = %q", it.Value)
	}
}

func TestPacketPathDoesNotAllocate(t *testing.T) {
	for _, peers := range []int{1, 10, 1000} {
		s, now, dst := withSwarm(t, peers), epoch, make([]netip.AddrPort, 0, 50)
		item := Item{Value: []byte("1:a"), Salt: []byte("salt"), Stamp: epoch}
		allocs := testing.AllocsPerRun(100, func() {
			now = now.Add(time.Second)
			mustAdd(t, s, recordN(0, 0, now))
			mustAdd(t, s, recordN(1, 0, now))
			s.Remove(keyN(1), peerN(0))
			s.Peers(dst, keyN(0), Query{Max: 50}, now)
			s.Peers(dst, keyN(1), Query{Max: 50}, now)
			s.Scrape(keyN(0), kbucket.IPv4, netip.Addr{}, now)
			if err := s.PutItem(item, now); err != nil {
				t.Fatal(err)
			}
			s.Item(item.Target, now)
			s.Maintain(now)
		})
		if allocs != 0 {
			t.Errorf("%v allocations with %d peers", allocs, peers)
		}
	}
}

// The limit means something only if Stats.Bytes is what the heap really holds.
func TestBytesFollowTheHeap(t *testing.T) {
	const slack = 1 << 20
	value := make([]byte, 900)
	for name, add := range map[string]func(s *Store, i int){
		"lone peers":   func(s *Store, i int) { mustAdd(t, s, recordN(i, 0, epoch)) },
		"small swarms": func(s *Store, i int) { mustAdd(t, s, recordN(i/3, i, epoch)) },
		"large swarms": func(s *Store, i int) { mustAdd(t, s, recordN(i/600, i, epoch)) },
		"items": func(s *Store, i int) {
			if err := s.PutItem(Item{Target: keyN(i), Value: value[:i%len(value)], Stamp: epoch}, epoch); err != nil {
				t.Fatal(err)
			}
		},
	} {
		before, s := liveHeap(), New(Config{})
		for i := 0; s.Stats().Bytes < 6<<20; i++ {
			add(s, i)
		}
		if heap, counted := liveHeap()-before, s.Stats().Bytes; heap > counted+slack || heap < counted-slack {
			t.Errorf("%s: %d bytes of heap, %d counted", name, heap, counted)
		}
		drain(s, epoch)
		if heap := liveHeap() - before; heap > 64<<10 {
			t.Errorf("%s: %d bytes of heap after all has expired", name, heap)
		}
		runtime.KeepAlive(s)
	}
}

func TestMaintainAsksRarely(t *testing.T) {
	s := New(Config{})
	if next := s.Maintain(epoch); !next.IsZero() {
		t.Errorf("an empty store asks for %v", next)
	}
	mustAdd(t, s, recordN(0, 0, epoch))
	if calls := drain(s, epoch); calls > 4 {
		t.Errorf("%d calls for one record", calls)
	}
	now := epoch.Add(DefaultTTL)
	for i := range 600 {
		mustAdd(t, s, recordN(i, 0, now.Add(time.Duration(i)*time.Second)))
	}
	if calls := drain(s, now.Add(DefaultTTL)); calls > 11 {
		t.Errorf("%d calls while records expire for ten minutes", calls)
	}
}

func TestMaintainWorksInSlices(t *testing.T) {
	s := withKeys(t, 10_000)
	s.Maintain(epoch.Add(DefaultTTL))
	if removed := 10_000 - s.Stats().Keys; removed == 0 || removed > 1000 {
		t.Errorf("one call removed %d keys", removed)
	}
}

func TestMaintainSurvivesAClockSetBack(t *testing.T) {
	s := withKeys(t, 1)
	s.Maintain(epoch.AddDate(1, 0, 0))
	mustAdd(t, s, recordN(0, 0, epoch))
	if s.Maintain(epoch.Add(DefaultTTL)); s.Stats().Keys != 0 {
		t.Error("the record was not swept")
	}
}
