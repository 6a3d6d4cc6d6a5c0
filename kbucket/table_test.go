package kbucket

import (
	"flag"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestMain fixes the seed of the property tests. -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func dawn() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC) }

// A history drives a table with contacts that collide in every way that it has
// a rule for, and remembers what each one last did.
type history struct {
	table    *Table
	rng      *rand.Rand
	now      time.Time
	contacts []Contact
	heard    map[Contact]time.Time
	failures map[Contact]int
}

func newHistory(seed uint64, f Family) *history {
	h := &history{rng: newRand(seed), now: dawn(), heard: map[Contact]time.Time{}, failures: map[Contact]int{}}
	h.table = NewTable(RandomID(h.rng), f)
	for range 150 {
		depth := []int{0, 2, 3, 3, 3, 4, 4, 70, 157, 160}[h.rng.IntN(10)]
		c := Contact{h.table.self.RandomAt(depth, h.rng), h.randomAddr(f)}
		if len(h.contacts) > 0 && h.rng.IntN(8) == 0 {
			c.ID = h.pick().ID
		}
		h.contacts = append(h.contacts, c)
	}
	return h
}

func (h *history) randomAddr(f Family) netip.AddrPort {
	scope, subnet, host := h.rng.IntN(4), byte(h.rng.IntN(20)), byte(h.rng.IntN(3))
	ip := netip.AddrFrom4([4]byte{[]byte{127, 10, 198, 198}[scope], 18, subnet, host})
	if f == IPv6 {
		ip = netip.AddrFrom16([16]byte{0: []byte{0xff, 0xfd, 0x20, 0x20}[scope], 7: subnet, 15: host})
	}
	return netip.AddrPortFrom(ip, uint16(1+h.rng.IntN(2)))
}

func (h *history) pick() Contact { return h.contacts[h.rng.IntN(len(h.contacts))] }

func (h *history) entries() []Entry { return slices.Collect(h.table.All(h.now)) }

func (h *history) step(t *rapid.T) {
	c, before := h.pick(), h.entries()
	switch action := h.rng.IntN(20); {
	case action < 11:
		wanted := h.table.Queried(c, h.now)
		h.table.Answered(c, h.now)
		h.heard[c], h.failures[c] = h.now, 0
		if wanted && !holds(h.table, c) {
			t.Fatalf("%v was wanted, answered, and is not in the table", c)
		}
		h.checkDepartures(t, before, c)
	case action < 15:
		for range 1 + h.rng.IntN(maxFailures) {
			h.table.Failed(c)
			h.failures[c]++
		}
	case action < 16:
		if h.table.Remove(c); holds(h.table, c) {
			t.Fatalf("%v outlived Remove", c)
		}
	case action < 19:
		h.table.Queried(c, h.now)
		if !slices.EqualFunc(before, h.entries(), func(a, b Entry) bool { return a.Contact == b.Contact }) {
			t.Fatalf("a query from %v changed the members", c)
		}
		if holds(h.table, c) {
			h.heard[c] = h.now
		}
	default:
		h.now = h.now.Add(time.Duration(h.rng.IntN(8)) * time.Minute)
	}
}

// checkDepartures allows an answer from c to cost a member its place only for
// one of the three reasons that there are.
func (h *history) checkDepartures(t *rapid.T, before []Entry, c Contact) {
	after := h.entries()
	for _, e := range before {
		outranked := c.ID.ValidFor(c.Addr.Addr()) && !e.ID.ValidFor(e.Addr.Addr())
		stayed := slices.ContainsFunc(after, func(a Entry) bool { return a.Contact == e.Contact })
		if !stayed && e.Health != Bad && e.Addr != c.Addr && !outranked {
			t.Fatalf("%v displaced %v", c, e)
		}
	}
}

func (h *history) health(c Contact) Health {
	switch {
	case h.failures[c] >= 3:
		return Bad
	case h.failures[c] > 0 || h.now.Sub(h.heard[c]) >= 15*time.Minute:
		return Questionable
	}
	return Good
}

func (h *history) checkMembers(t *rapid.T) {
	entries, sizes, healths := h.entries(), map[int]int{}, map[Health]int{}
	for i, e := range entries {
		sizes[e.Depth]++
		healths[e.Health]++
		if e.ID == h.table.self || e.Depth != e.ID.SharedBits(h.table.self) || sizes[e.Depth] > h.table.Capacity(e.Depth) {
			t.Fatalf("%v does not belong in its bucket of %d", e, sizes[e.Depth])
		}
		if want := h.health(e.Contact); e.Health != want {
			t.Fatalf("%v should be %v", e, want)
		}
		for _, other := range entries[:i] {
			a, b := e.Addr.Addr(), other.Addr.Addr()
			crowded := ScopeOf(a) == Global && (a == b || e.Depth == other.Depth && Subnet(a) == Subnet(b))
			if crowded || e.ID == other.ID || e.Addr == other.Addr {
				t.Fatalf("the table holds both %v and %v", e, other)
			}
		}
	}
	if h.table.Good(h.now) != healths[Good] || h.table.Len() != healths[Good]+healths[Questionable] {
		t.Fatalf("Good = %d and Len = %d, with members %v", h.table.Good(h.now), h.table.Len(), healths)
	}
}

func (h *history) checkClosest(t *rapid.T, target ID) {
	entries := h.entries()
	slices.SortFunc(entries, func(a, b Entry) int { return a.ID.Xor(target).Compare(b.ID.Xor(target)) })
	n, atLeast := h.rng.IntN(20), Scope(h.rng.IntN(4))
	var usable []Contact
	var served []byte
	for _, e := range entries {
		if e.Health != Bad && len(usable) < n {
			usable = append(usable, e.Contact)
		}
		if e.Health == Good && ScopeOf(e.Addr.Addr()) >= atLeast && len(served) < n*h.table.family.ContactSize() {
			served = e.AppendCompact(served)
		}
	}
	if got := h.table.Closest(nil, target, n); !slices.Equal(got, usable) {
		t.Fatalf("Closest(%v, %d) = %v, want %v", target, n, got, usable)
	}
	if got := h.table.AppendClosest([]byte("kept"), target, n, atLeast, h.now); string(got) != "kept"+string(served) {
		t.Fatalf("AppendClosest(%v, %d, %v) = %x, want %x after the prefix", target, n, atLeast, got, served)
	}
}

func TestTableAgainstBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(rapid.Uint64().Draw(t, "seed"), Family(rapid.IntRange(0, 1).Draw(t, "family")))
		for range rapid.SampledFrom([]int{1, 5, 20, 40}).Draw(t, "rounds") {
			for range 10 {
				h.step(t)
			}
			h.checkMembers(t)
			for _, target := range []ID{{}, ID(slices.Repeat([]byte{0xff}, idSize)), h.table.self, h.pick().ID, RandomID(h.rng)} {
				h.checkClosest(t, target)
			}
		}
	})
}

func holds(table *Table, c Contact) bool {
	for e := range table.All(dawn()) {
		if e.Contact == c {
			return true
		}
	}
	return false
}
