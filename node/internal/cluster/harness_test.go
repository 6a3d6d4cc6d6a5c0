package cluster

import (
	"bytes"
	"crypto/sha1"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
)

// step is the delay of every datagram, and the grain of the tests' clock.
const step = 5 * time.Millisecond

// A lan wires clusters together with nothing in between, so that tests can look
// inside them. Whole nodes are tested in simnet.
type lan struct {
	t      testing.TB
	random *rand.Rand
	now    time.Time
	hosts  []*testHost
	byAddr map[netip.AddrPort]*testHost
	made   int
	wire   []packet
	// lose is shown every packet, and says whether it is lost.
	lose func(packet) bool
}

type packet struct {
	from, to netip.AddrPort
	data     []byte
}

type testHost struct {
	*Cluster
	addr  netip.AddrPort
	store *bloomstore.Store
}

func newLAN(t testing.TB) *lan {
	return &lan{
		t: t, random: rand.New(rand.NewPCG(1, 2)), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		byAddr: make(map[netip.AddrPort]*testHost), lose: func(packet) bool { return false },
	}
}

func testTwin(key kbucket.ID) kbucket.ID { return sha1.Sum(key[:]) }

func settings(replicas, vnodes int) Config {
	return Config{Self: Member{Replicas: replicas, VNodes: vnodes, PeerTTL: time.Hour}}
}

// start adds a host, which greets the oldest. Its ID and address are new unless
// the config has them.
func (l *lan) start(config Config) *testHost {
	l.made++
	if config.Self.ID == (kbucket.ID{}) {
		config.Self.ID = kbucket.RandomID(l.random)
	}
	if !config.Self.Addr.IsValid() {
		config.Self.Addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(l.made >> 8), byte(l.made)}), 6881)
	}
	h := &testHost{addr: config.Self.Addr, store: bloomstore.New(bloomstore.Config{})}
	config.Seed, config.Twin = [32]byte{byte(l.made >> 8), byte(l.made)}, testTwin
	config.Shelves = []Shelf{Peers{Store: h.store, OwnIP: func(f kbucket.Family) netip.Addr { return h.OwnIP(f) }}}
	config.Log = func(slog.Level, string, ...slog.Attr) {}
	config.Send = func(to netip.AddrPort, payload []byte) { l.send(h.addr, to, payload) }
	h.Cluster = New(config, l.now)
	if len(l.hosts) > 0 {
		h.Greet(l.hosts[0].addr, l.now)
	}
	l.hosts, l.byAddr[h.addr] = append(l.hosts, h), h
	return h
}

func (l *lan) form(hosts int, config Config) {
	l.t.Helper()
	for range hosts {
		l.start(config)
	}
	l.until("the members agree", 30*time.Second, l.agreed)
}

func (l *lan) kill(h *testHost) {
	l.hosts = without(l.hosts, h)
	delete(l.byAddr, h.addr)
}

func (l *lan) leave(h *testHost) {
	l.t.Helper()
	h.Leave(l.now)
	for deadline := l.now.Add(MaxLeave); ; l.run(step) {
		if gone, _ := h.Gone(); gone {
			break
		}
		if l.now.After(deadline) {
			l.t.Fatal("the hand-off overran")
		}
	}
	l.kill(h)
}

func (l *lan) send(from, to netip.AddrPort, payload []byte) {
	if len(payload) > headerSize+maxBody {
		l.t.Fatalf("a payload of %d bytes", len(payload))
	}
	// The envelope keeps a host from hearing itself.
	if p := (packet{from, to, bytes.Clone(payload)}); from != to && !l.lose(p) {
		l.wire = append(l.wire, p)
	}
}

func (l *lan) run(d time.Duration) {
	for end := l.now.Add(d); l.now.Before(end); {
		l.now = l.now.Add(step)
		arriving := l.wire
		l.wire = nil
		for _, p := range arriving {
			if h := l.byAddr[p.to]; h != nil {
				if reply := h.Receive(p.from, p.data, l.now); reply != nil {
					l.send(p.to, p.from, reply)
				}
			}
		}
		for _, h := range l.hosts {
			if !h.Next().After(l.now) {
				h.Tick(l.now)
			}
		}
	}
}

func (l *lan) until(what string, limit time.Duration, holds func() bool) {
	l.t.Helper()
	for deadline := l.now.Add(limit); !holds(); l.run(limit / 20) {
		if !l.now.Before(deadline) {
			l.t.Fatalf("not so after %v: %s", limit, what)
		}
	}
}

func (l *lan) members() []*testHost {
	return slices.DeleteFunc(slices.Clone(l.hosts), func(h *testHost) bool { return h.config.Observer })
}

// agreed reports whether every host takes just the running members to be alive.
func (l *lan) agreed() bool {
	want := len(l.members())
	return !slices.ContainsFunc(l.hosts, func(h *testHost) bool {
		return h.digest != l.hosts[0].digest || h.Size() != want || h.count(func(m *member) bool { return m.State == Alive }) != want
	})
}

func (l *lan) record() bloomstore.Record {
	return bloomstore.Record{Key: kbucket.RandomID(l.random), Peer: netip.MustParseAddrPort("10.9.9.9:1"), Stamp: l.now, TTL: time.Hour}
}

func (l *lan) write(from *testHost, records ...bloomstore.Record) {
	l.t.Helper()
	waiting := len(records)
	for _, r := range records {
		from.Write(PeerEntry(r, nil), l.now, func(_ []Holder, err error) {
			if waiting--; err != nil {
				l.t.Errorf("writing %v: %v", r.Key, err)
			}
		})
	}
	l.until("the writes are answered", 10*time.Second, func() bool { return waiting == 0 })
}

func (l *lan) fill(keys int) []bloomstore.Record {
	l.t.Helper()
	records := make([]bloomstore.Record, keys)
	for i := range records {
		records[i] = l.record()
	}
	l.write(l.hosts[0], records...)
	return records
}

// holders are a key's sources once nobody is new.
func (h *testHost) holders(key kbucket.ID, single bool) []Holder {
	return h.Sources(key, single, h.now.Add(time.Hour))
}

func (h *testHost) has(want bloomstore.Record, now time.Time) bool {
	for r := range h.store.Records(want.Key, now) {
		if r.Peer == want.Peer && r.Withdrawn == want.Withdrawn && r.Stamp.Equal(want.Stamp) && r.TTL == want.TTL {
			return true
		}
	}
	return false
}

// placed reports whether the records are on all their holders and nowhere else.
func (l *lan) placed(records []bloomstore.Record) bool {
	if !l.agreed() {
		return false
	}
	var copies int
	for _, r := range records {
		for _, holder := range l.hosts[0].holders(r.Key, r.Single) {
			if copies++; !l.byAddr[holder.Addr].has(r, l.now) {
				return false
			}
		}
	}
	for _, h := range l.hosts {
		copies -= h.held()
	}
	return copies == 0
}

func (l *lan) settle(records []bloomstore.Record, limit time.Duration) {
	l.t.Helper()
	l.until("every record is on its holders alone", limit, func() bool { return l.placed(records) })
}

func (l *lan) traffic() (sum Traffic) {
	for _, h := range l.hosts {
		sum.HandedOn += h.traffic.HandedOn
		sum.Repaired += h.traffic.Repaired
	}
	return sum
}
