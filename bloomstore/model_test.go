package bloomstore

import (
	"cmp"
	"flag"
	"maps"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/twinkad/twinkad/kbucket"
)

// TestMain fixes rapid's seed, which -rapid.seed can still override.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A model runs a Store beside plain maps that hold what it should.
type model struct {
	store   *Store
	now     time.Time
	records map[recordID]Record
	items   map[kbucket.ID]Item
}

type recordID struct {
	key  kbucket.ID
	peer netip.AddrPort
}

// Few keys and peers, so that they meet often.
func drawKey(t *rapid.T) kbucket.ID { return keyN(rapid.IntRange(0, 5).Draw(t, "key")) }

func drawPeer(t *rapid.T) netip.AddrPort {
	ips := []string{"192.0.2.1", "198.51.100.7", "10.0.0.1", "127.0.0.1", "0.0.0.0", "2001:db8::1", "fd00::1", "::"}
	ip := netip.MustParseAddr(rapid.SampledFrom(ips).Draw(t, "ip"))
	return netip.AddrPortFrom(ip, rapid.Uint16Range(1, 2).Draw(t, "port"))
}

func (m *model) drawLease(t *rapid.T) (time.Time, time.Duration) {
	age := time.Duration(rapid.IntRange(0, 2).Draw(t, "age")) * time.Minute
	return m.now.Add(-age), time.Duration(rapid.IntRange(1, 6).Draw(t, "ttl")) * time.Minute
}

func (m *model) live(stamp time.Time, ttl time.Duration) bool { return m.now.Before(stamp.Add(ttl)) }

func compareBools(a, b bool) int {
	return cmp.Compare(flagIf(a, 1), flagIf(b, 1))
}

func (m *model) add(t *rapid.T) {
	r := Record{Key: drawKey(t), Peer: drawPeer(t), Seed: rapid.Bool().Draw(t, "seed"), Single: rapid.Bool().Draw(t, "single")}
	r.Withdrawn = rapid.IntRange(0, 3).Draw(t, "withdrawn") == 3
	r.Stamp, r.TTL = m.drawLease(t)
	old, had := m.records[recordID{r.Key, r.Peer}]
	wins := !had || cmp.Or(r.Stamp.Compare(old.Stamp), compareBools(r.Withdrawn, old.Withdrawn),
		cmp.Compare(r.TTL, old.TTL), compareBools(r.Single, old.Single), compareBools(r.Seed, old.Seed)) > 0
	want := wins && m.live(r.Stamp, r.TTL)
	if changed, err := m.store.Add(r, m.now); changed != want || err != nil {
		t.Fatalf("Add(%+v) over %+v = %v, %v; want %v", r, old, changed, err, want)
	}
	if want {
		m.records[recordID{r.Key, r.Peer}] = r
	}
}

func (m *model) remove(t *rapid.T) {
	id := recordID{drawKey(t), drawPeer(t)}
	m.store.Remove(id.key, id.peer)
	delete(m.records, id)
}

func (m *model) putItem(t *rapid.T) {
	it := Item{Target: drawKey(t), Value: rapid.SliceOfN(rapid.Byte(), 1, 3).Draw(t, "value"), Source: drawPeer(t).Addr()}
	if it.Mutable = rapid.Bool().Draw(t, "mutable"); it.Mutable {
		it.Salt, it.Seq, it.PublicKey[0], it.Signature[63] = []byte("salt"), rapid.Int64().Draw(t, "seq"), 1, 2
	}
	it.Stamp, it.TTL = m.drawLease(t)
	if err := m.store.PutItem(it, m.now); err != nil {
		t.Fatal(err)
	}
	if m.live(it.Stamp, it.TTL) {
		m.items[it.Target] = it
	}
}

func (m *model) removeItem(t *rapid.T) {
	target := drawKey(t)
	m.store.RemoveItem(target)
	delete(m.items, target)
}

func (m *model) wait(t *rapid.T) {
	m.now = m.now.Add(time.Duration(rapid.IntRange(1, 4).Draw(t, "wait")) * 30 * time.Second)
	maps.DeleteFunc(m.records, func(_ recordID, r Record) bool { return !m.live(r.Stamp, r.TTL) })
	maps.DeleteFunc(m.items, func(_ kbucket.ID, it Item) bool { return !m.live(it.Stamp, it.TTL) })
}

// listed returns the records of key that may be given out as peers.
func (m *model) listed(key kbucket.ID, f kbucket.Family) (listed []Record) {
	for _, r := range m.records {
		if r.Key == key && !r.Withdrawn && kbucket.FamilyOf(r.Peer.Addr()) == f {
			listed = append(listed, r)
		}
	}
	return listed
}

func (m *model) checkPeers(t *rapid.T, key kbucket.ID, q Query) {
	isSeed, leechers := map[netip.AddrPort]bool{}, 0
	for _, r := range m.listed(key, q.Family) {
		if ip := r.Peer.Addr(); ip.IsUnspecified() || kbucket.ScopeOf(ip) >= q.AtLeast {
			if isSeed[r.Peer] = r.Seed; !r.Seed {
				leechers++
			}
		}
	}
	got := m.store.Peers(nil, key, q, m.now)
	if len(got) != min(q.Max, len(isSeed)) {
		t.Fatalf("Peers(%+v) = %v of %v", q, got, isSeed)
	}
	for i, peer := range got {
		seed, ok := isSeed[peer]
		if !ok || q.NoSeed && seed && i < leechers {
			t.Fatalf("Peers(%+v) = %v: %v is unknown, repeated, or a seed ahead of a leecher", q, got, peer)
		}
		delete(isSeed, peer)
	}
}

func (m *model) checkScrape(t *rapid.T, key kbucket.ID, f kbucket.Family) {
	want := map[bool]*ScrapeFilter{true: {}, false: {}}
	listed, self := m.listed(key, f), netip.MustParseAddr("203.0.113.9")
	for _, r := range listed {
		if r.Peer.Addr().IsUnspecified() {
			want[r.Seed].Add(self)
		} else {
			want[r.Seed].Add(r.Peer.Addr())
		}
	}
	if seeds, leechers, ok := m.store.Scrape(key, f, self, m.now); seeds != *want[true] || leechers != *want[false] || ok != (len(listed) > 0) {
		t.Fatalf("Scrape (ok %v) does not match %v", ok, listed)
	}
}

func (m *model) checkKey(t *rapid.T) {
	key, f := drawKey(t), kbucket.Family(rapid.IntRange(0, 1).Draw(t, "family"))
	m.checkScrape(t, key, f)
	m.checkPeers(t, key, Query{
		Family: f, Max: rapid.IntRange(0, 6).Draw(t, "max"), NoSeed: rapid.Bool().Draw(t, "noseed"),
		AtLeast: kbucket.Scope(rapid.IntRange(0, 3).Draw(t, "scope")),
	})
	got, want := map[recordID]Record{}, maps.Clone(m.records)
	maps.DeleteFunc(want, func(id recordID, _ Record) bool { return id.key != key })
	for r := range m.store.Records(key, m.now) {
		if one, ok := m.store.Record(key, r.Peer, m.now); !ok || one != r {
			t.Fatalf("Record gives %v, %v, and Records %v", one, ok, r)
		}
		got[recordID{r.Key, r.Peer}] = r
	}
	if !maps.Equal(got, want) {
		t.Fatalf("Records = %v, want %v", got, want)
	}
	wantItem, have := m.items[key]
	if it, ok := m.store.Item(key, m.now); ok != have || !reflect.DeepEqual(it, wantItem) {
		t.Fatalf("Item = %+v, %v; want %+v", it, ok, wantItem)
	}
}

func (m *model) checkAll(t *rapid.T) {
	records, items := map[recordID]Record{}, map[kbucket.ID]Item{}
	for c, done := (Cursor{}), false; !done; {
		c, done = m.store.Scan(c, 2, m.now, func(r Record) { records[recordID{r.Key, r.Peer}] = r })
	}
	for c, done := (Cursor{}), false; !done; {
		c, done = m.store.ScanItems(c, 2, m.now, func(it Item) { items[it.Target] = it })
	}
	if !maps.Equal(records, m.records) || !reflect.DeepEqual(items, m.items) {
		t.Fatalf("scans gave %v and %v, want %v and %v", records, items, m.records, m.items)
	}
	keys := map[kbucket.ID]bool{}
	for _, r := range m.records {
		if !r.Withdrawn {
			keys[r.Key] = true
		}
	}
	got := m.store.Sample(nil, len(keys), m.now)
	slices.SortFunc(got, kbucket.ID.Compare)
	if want := slices.SortedFunc(maps.Keys(keys), kbucket.ID.Compare); !slices.Equal(got, want) {
		t.Fatalf("Sample = %v, want %v", got, want)
	}
}

func TestStoreAgreesWithMaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			store:   New(Config{Seed: [32]byte{rapid.Byte().Draw(t, "seed")}}),
			now:     epoch,
			records: map[recordID]Record{},
			items:   map[kbucket.ID]Item{},
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": m.add,
			"add many": func(t *rapid.T) {
				for range 12 {
					m.add(t)
				}
			},
			"remove":      m.remove,
			"put item":    m.putItem,
			"remove item": m.removeItem,
			"wait":        m.wait,
			"maintain":    func(*rapid.T) { m.store.Maintain(m.now) },
			"":            func(t *rapid.T) { m.checkKey(t); m.checkAll(t) },
		})
		drain(m.store, m.now)
		if got, want := m.store.Stats(), New(Config{}).Stats(); got != want {
			t.Fatalf("once all has expired, Stats = %+v, want %+v", got, want)
		}
	})
}
