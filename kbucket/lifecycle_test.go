package kbucket

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"
)

// A scene is a table, a clock, and a supply of contacts in subnets of their own.
type scene struct {
	*Table
	testing.TB
	rng   *rand.Rand
	now   time.Time
	hosts int
}

func newScene(tb testing.TB) *scene {
	rng := newRand(1)
	return &scene{Table: NewTable(RandomID(rng), IPv4), TB: tb, rng: rng, now: dawn()}
}

func (s *scene) stranger(depth int) Contact {
	s.hosts++
	ip := netip.AddrFrom4([4]byte{198, byte(18 + s.hosts>>8), byte(s.hosts), 1})
	return Contact{s.self.RandomAt(depth, s.rng), netip.AddrPortFrom(ip, 6881)}
}

// meet has n strangers answer, a second apart.
func (s *scene) meet(depth, n int) (met []Contact) {
	for range n {
		met = append(met, s.stranger(depth))
		s.Answered(met[len(met)-1], s.now)
		s.wait(time.Second)
	}
	return met
}

func (s *scene) wait(d time.Duration) { s.now = s.now.Add(d) }

func (s *scene) lose(c Contact) {
	for range maxFailures {
		s.Table.Failed(c)
	}
}

func (s *scene) expect(held bool, contacts ...Contact) {
	s.Helper()
	for _, c := range contacts {
		if holds(s.Table, c) != held {
			s.Errorf("%v in the table = %v, want %v", c, !held, held)
		}
	}
}

func (s *scene) expectStale(n int, want ...Contact) {
	s.Helper()
	if got := s.Stale(nil, n, s.now); !slices.Equal(got, want) {
		s.Errorf("after %v, Stale = %v, want %v", s.now.Sub(dawn()), got, want)
	}
}

func at(c Contact, addr string) Contact { return Contact{c.ID, netip.MustParseAddrPort(addr)} }

func TestEveryBucketFillsToItsWidth(t *testing.T) {
	s := newScene(t)
	for depth, width := range []int{64, 32, 16, 8, 8} {
		met := s.meet(depth, width+1)
		s.expect(true, met[:width]...)
		s.expect(false, met[width])
		if s.Queried(s.stranger(depth), s.now) {
			t.Errorf("the full bucket at depth %d wants more", depth)
		}
	}
}

func TestTheDeepestTree(t *testing.T) {
	s := newScene(t)
	var want []Contact
	for depth := idBits - 1; depth >= 0; depth-- {
		want = append(want, s.meet(depth, 1)...)
	}
	if got := s.Closest(nil, s.self, 1000); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestImpossibleContactsStayOut(t *testing.T) {
	s := newScene(t)
	c := s.stranger(0)
	for _, c := range []Contact{
		{s.self, c.Addr}, {ID: c.ID}, at(c, "192.0.2.1:0"), at(c, "0.0.0.0:1"), at(c, "224.0.0.1:1"),
		at(c, "[2001:db8::1]:1"), at(c, "[::ffff:192.0.2.1]:1"),
	} {
		if s.Answered(c, s.now); s.Len() != 0 || s.Queried(c, s.now) {
			t.Fatalf("%v is welcome", c)
		}
	}
}

func TestAddressLimitsAreForGlobalAddresses(t *testing.T) {
	for _, test := range []struct {
		first, second string
		depth         int // of the second; the first is at 0
		both          bool
	}{
		{"192.0.2.1:1", "192.0.2.1:2", 1, false},
		{"192.0.2.1:1", "192.0.2.2:1", 0, false},
		{"192.0.2.1:1", "192.0.2.2:1", 1, true},
		{"10.0.0.1:1", "10.0.0.1:2", 0, true},
		{"127.0.0.1:1", "127.0.0.1:2", 0, true},
	} {
		s := newScene(t)
		first, second := at(s.stranger(0), test.first), at(s.stranger(test.depth), test.second)
		s.Answered(first, s.now)
		s.Answered(second, s.now)
		s.expect(true, first)
		s.expect(test.both, second)
	}
}

func TestANewIDAtAKnownAddressReplacesTheOld(t *testing.T) {
	s := newScene(t)
	met := s.meet(3, K+1)
	renamed := Contact{s.stranger(0).ID, met[0].Addr}
	s.Answered(renamed, s.now)
	s.expect(true, renamed, met[K])
	s.expect(false, met[0])
}

func TestAnIDMovesOnlyOnceItIsBad(t *testing.T) {
	s := newScene(t)
	home := s.meet(0, 1)[0]
	away := at(home, "192.0.2.1:1")
	s.Answered(away, s.now)
	s.lose(away)
	s.Remove(away)
	s.expect(true, home)
	s.lose(home)
	s.Answered(away, s.now)
	s.expect(true, away)
	s.expect(false, home)
}

func TestTheNewestLiveSpareReplacesABadContact(t *testing.T) {
	s := newScene(t)
	members, spares := s.meet(3, K), s.meet(3, sparesPerBucket+1)
	s.Table.Failed(spares[4])
	s.lose(members[0])
	s.expect(true, spares[3])
	s.expect(false, members[0], spares[2], spares[4])
	for _, c := range members[1:4] {
		s.Remove(c)
	}
	s.expect(true, spares[1], spares[2])
	s.expect(false, spares[0])
}

func TestBoundIDsWinAFullBucket(t *testing.T) {
	s := newScene(t)
	unbound := s.meet(3, K)
	var bound []Contact
	for len(bound) <= K {
		c := s.stranger(0)
		if c.ID = c.ID.BoundTo(c.Addr.Addr()); c.ID.SharedBits(s.self) == 3 {
			bound = append(bound, c)
			s.Answered(c, s.now)
		}
	}
	s.expect(false, unbound...)
	s.expect(true, bound[:K]...)
	s.meet(3, 2*sparesPerBucket)
	s.lose(bound[0])
	s.expect(true, bound[K])
}

func TestATableOutlivesAnOutage(t *testing.T) {
	s := newScene(t)
	met := s.meet(0, 3)
	for _, c := range met {
		s.lose(c)
	}
	s.wait(time.Hour)
	if s.Len() != 0 || !s.Queried(met[2], s.now) {
		t.Errorf("Len = %d; want 0, and a ping for a bad contact that speaks", s.Len())
	}
	s.expectStale(1, met[0])
	s.wait(badProbeGap)
	s.expectStale(1, met[1])
	s.Answered(met[1], s.now)
	if got := s.AppendClosest(nil, ID{}, K, Global, s.now); !slices.Equal(got, met[1].AppendCompact(nil)) {
		t.Errorf("handed out %x, want only %v", got, met[1])
	}
}

func TestStaleContactsArePingedInTurn(t *testing.T) {
	s := newScene(t)
	met := s.meet(0, 4)
	s.expectStale(K)
	s.lose(met[0])
	s.Table.Failed(met[3])
	s.expectStale(K, met[3], met[0])
	s.expectStale(K)
	s.wait(probeGap)
	s.expectStale(K, met[3])
	s.Answered(met[3], s.now)

	s.wait(staleAfter - time.Second)
	s.expectStale(1, met[1])
	s.expectStale(K, met[2], met[0])
	if got := s.Good(s.now); got != 3 {
		t.Errorf("%d contacts are good when the pings go out, want 3", got)
	}
}

func TestNeglectedBuckets(t *testing.T) {
	s := newScene(t)
	neglected := func() (depths []int) {
		for target, ok := s.Neglected(s.now, s.rng); ok; target, ok = s.Neglected(s.now, s.rng) {
			depths = append(depths, target.SharedBits(s.self))
		}
		return depths
	}
	full, sparse := s.meet(3, K), s.meet(1, 1)
	s.wait(10 * time.Minute)
	if got := neglected(); got != nil {
		t.Errorf("buckets %v are neglected early", got)
	}
	s.Answered(full[0], s.now)
	s.Answered(sparse[0], s.now)
	s.meet(2, 1)
	s.wait(5 * time.Minute)
	if got := neglected(); !slices.Equal(got, []int{0, 1}) {
		t.Errorf("buckets %v are neglected, want 0 and 1", got)
	}
	s.meet(idBits-1, 1)
	s.wait(refreshAfter)
	if got := neglected(); len(got) != refreshDepths {
		t.Errorf("one very near contact costs %d walks, want %d", len(got), refreshDepths)
	}
}

// benchmark runs op for strangers, on 200 contacts in full buckets.
func benchmark(b *testing.B, op func(s *scene, c *Contact)) {
	s := newScene(b)
	s.now = time.Now()
	for depth := 0; s.Len() < 200; depth++ {
		s.meet(depth, s.Capacity(depth))
	}
	strangers := make([]Contact, 8192)
	for i := range strangers {
		strangers[i] = Contact{RandomID(s.rng), s.stranger(0).Addr}
	}
	for i := 0; b.Loop(); i++ {
		op(s, &strangers[i%8192])
	}
}

func BenchmarkQueried(b *testing.B) {
	benchmark(b, func(s *scene, c *Contact) { s.Queried(*c, s.now) })
}

func BenchmarkAnswered(b *testing.B) {
	benchmark(b, func(s *scene, c *Contact) { s.Answered(*c, s.now) })
}

func BenchmarkAppendClosest(b *testing.B) {
	nodes := make([]byte, 0, K*IPv4.ContactSize())
	benchmark(b, func(s *scene, c *Contact) { nodes = s.AppendClosest(nodes[:0], c.ID, K, Global, s.now) })
}
