package contacts

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

var now = time.Unix(1_800_000_000, 0)

func contactAt(id kbucket.ID) kbucket.Contact {
	return kbucket.Contact{ID: id, Addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte(id[16:])), 6881)}
}

func filled(rng *rand.Rand, n int) *Cache {
	c := new(Cache)
	for range n {
		c.Heard(contactAt(kbucket.RandomID(rng)), now)
	}
	return c
}

func TestClosestAgreesWithSorting(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{0, 1, 9, 100, 5000} {
		c := filled(rng, size)
		all := slices.Collect(c.All())
		for range 20 {
			target, n := kbucket.RandomID(rng), 1+rng.IntN(maxChosen)
			slices.SortFunc(all, func(a, b Entry) int { return target.CompareDistance(a.ID, b.ID) })
			if got, want := c.Closest(nil, target, n), all[:min(n, len(all))]; !slices.Equal(got, want) {
				t.Fatalf("closest %d of %d to %s:\n got %v\nwant %v", n, size, target, got, want)
			}
		}
	}
}

func TestAnEntryFollowsItsNode(t *testing.T) {
	var c Cache
	node := contactAt(kbucket.ID{1})
	chosen := func() int { return len(c.Closest(nil, node.ID, 8)) + len(c.Quickest(nil, node.ID, 8, 0)) }

	c.Answered(node, 100*time.Millisecond, now)
	c.Answered(node, 200*time.Millisecond, now)
	if e := c.Heard(node, now); e.RTT != 150*time.Millisecond || chosen() != 2 {
		t.Errorf("after two answers: %+v", e)
	}
	if c.Silent(node); c.Heard(node, now).Doubtful() || chosen() != 0 {
		t.Error("one silence is no doubt, but no start for a walk either")
	}
	if c.Silent(node); !c.Heard(node, now).Doubtful() {
		t.Error("two silences are a doubt, whoever names the node")
	}
	if c.Answered(node, time.Millisecond, now); chosen() != 2 {
		t.Error("an answer clears it")
	}
	if c.Forget(node); c.Len() != 0 || chosen() != 0 {
		t.Error("it was not forgotten")
	}
}

func TestQuickestTradesTimeForBits(t *testing.T) {
	var c Cache
	var target kbucket.ID
	near, far := contactAt(target.Flip(9)), contactAt(target.Flip(5))
	c.Answered(near, 200*time.Millisecond, now)
	c.Answered(far, 100*time.Millisecond, now)
	for perBit, want := range map[time.Duration]kbucket.Contact{20 * time.Millisecond: far, 30 * time.Millisecond: near} {
		if got := c.Quickest(nil, target, 1, perBit)[0].Contact; got != want {
			t.Errorf("at %v a bit: %v, want %v", perBit, got, want)
		}
	}
}

func TestACrowdDisplacesNeitherOtherCellsNorProvenNodes(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	c := filled(rng, 5000)
	before, proven := c.Len(), contactAt(kbucket.RandomID(rng))
	c.Answered(proven, time.Millisecond, now)
	for range 10_000 {
		c.Heard(contactAt(proven.ID.RandomAt(40, rng)), now.Add(time.Minute))
	}
	if c.Len() < before || c.Len() > before+maxPerCell || c.Heard(proven, now).RTT == 0 {
		t.Errorf("%d entries, from %d; the proven one is %+v", c.Len(), before, c.Heard(proven, now))
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	if n := filled(rand.New(rand.NewPCG(3, 3)), 2*MaxEntries).Len(); n > MaxEntries || n < MaxEntries*9/10 {
		t.Errorf("%d entries, want just under %d", n, MaxEntries)
	}
}

func TestUnmeasuredGivesEachNodeOnce(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	c, seen := filled(rng, 50), map[kbucket.Contact]bool{}
	for node, ok := c.Unmeasured(rng); ok; node, ok = c.Unmeasured(rng) {
		if seen[node] {
			t.Fatalf("%v twice", node)
		}
		seen[node] = true
	}
	if len(seen) != 50 {
		t.Errorf("%d of 50 given", len(seen))
	}
}
