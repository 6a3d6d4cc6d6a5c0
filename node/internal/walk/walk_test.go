package walk

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

var timing = Timing{Stall: 200 * time.Millisecond, Overdue: 500 * time.Millisecond, GiveUp: 1200 * time.Millisecond, Alive: 0.6}

// A world is nodes with full routing tables, in which the dead stay listed.
// Every reply takes the same time.
type world struct {
	nodes []kbucket.Contact
	dead  map[kbucket.ID]bool

	inFlight []Question
}

const roundTrip = 100 * time.Millisecond

func lanContact(id kbucket.ID, n int) kbucket.Contact {
	return kbucket.Contact{ID: id, Addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}), 1)}
}

func newWorld(rng *rand.Rand, size int, deadShare float64) *world {
	w := &world{dead: map[kbucket.ID]bool{}}
	for n := range size {
		w.nodes = append(w.nodes, lanContact(kbucket.RandomID(rng), n))
		w.dead[w.nodes[n].ID] = n >= kbucket.K && rng.Float64() < deadShare
	}
	return w
}

func nearest(nodes []kbucket.Contact, target kbucket.ID) []kbucket.Contact {
	slices.SortFunc(nodes, func(a, b kbucket.Contact) int { return target.CompareDistance(a.ID, b.ID) })
	return nodes[:min(len(nodes), kbucket.K)]
}

func (w *world) reply(q Question) (leads []Lead) {
	var table []kbucket.Contact
	var filled [161]int
	first := int(q.To.ID[19]) * len(w.nodes) / 256 // so that tables differ
	for _, node := range slices.Concat(w.nodes[first:], w.nodes[:first]) {
		if depth := q.To.ID.SharedBits(node.ID); depth < 160 && filled[depth] < kbucket.K {
			filled[depth]++
			table = append(table, node)
		}
	}
	for _, node := range nearest(table, q.Target) {
		leads = append(leads, Lead{Contact: node})
	}
	return leads
}

func (w *world) Ask(q Question) bool {
	w.inFlight = append(w.inFlight, q)
	return true
}

func (*world) GaveUp(*Candidate) {}

// run takes a walk to its end, and returns its result and how long that took.
func (w *world) run(t *testing.T, walk *Walk) (closest []kbucket.Contact, took time.Duration) {
	t.Helper()
	start := time.Unix(0, 0)
	for walk.Step(start.Add(took), timing, w); !walk.Done(); walk.Step(start.Add(took), timing, w) {
		if took += roundTrip; took > time.Minute {
			t.Fatal("the walk does not end")
		}
		for _, q := range w.inFlight {
			if dead, exists := w.dead[q.To.ID]; exists && !dead {
				walk.Answered(q, q.To.ID, w.reply(q))
			}
		}
		w.inFlight = nil
	}
	for c := range walk.Closest(start.Add(took), timing) {
		closest = append(closest, c.Contact)
	}
	return closest, took
}

func (w *world) start(target kbucket.ID, p Policy) *Walk {
	p.Size = kbucket.K
	walk := New(target, p, 160)
	for _, node := range w.nodes[:min(len(w.nodes), kbucket.K)] {
		walk.Add(Lead{Contact: node})
	}
	return walk
}

func (w *world) closestLive(target kbucket.ID) []kbucket.Contact {
	return nearest(slices.DeleteFunc(slices.Clone(w.nodes), func(c kbucket.Contact) bool { return w.dead[c.ID] }), target)
}

func TestAHealthyNetworkGivesTheExactNodesWithNoWait(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{1, 2, 7, 9, 17, 600} {
		w, target := newWorld(rng, size, 0), kbucket.RandomID(rng)
		got, took := w.run(t, w.start(target, Policy{Width: 3, Tries: 2, Thorough: true}))
		if want := w.closestLive(target); !slices.Equal(got, want) || took >= timing.GiveUp {
			t.Errorf("%d nodes, after %v:\n got %v\nwant %v", size, took, got, want)
		}
	}
}

func TestAsidesFindNodesThatTheDeadCrowdOutOfReplies(t *testing.T) {
	const walks = 40
	reached := map[bool]int{}
	for _, thorough := range []bool{false, true} {
		rng := rand.New(rand.NewPCG(2, 2))
		w := newWorld(rng, 500, 0.4)
		for range walks {
			target := kbucket.RandomID(rng)
			got, _ := w.run(t, w.start(target, Policy{Width: 3, Tries: 1, Thorough: thorough}))
			for _, want := range w.closestLive(target) {
				if slices.Contains(got, want) {
					reached[thorough]++
				}
			}
		}
	}
	if all := walks * kbucket.K; reached[true] < all*97/100 || reached[false] >= reached[true] {
		t.Errorf("of %d closest nodes, %d reached with asides and %d without", all, reached[true], reached[false])
	}
}

func TestAnExcludedNodeMakesWayForTheNext(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	w, target := newWorld(rng, 500, 0), kbucket.RandomID(rng)
	walk := w.start(target, Policy{Width: 3, Tries: 1, Thorough: true})
	w.run(t, walk)
	for c := range walk.Closest(time.Time{}, timing) {
		c.Exclude()
		w.dead[c.ID] = true
		break
	}
	if got, _ := w.run(t, walk); !slices.Equal(got, w.closestLive(target)) {
		t.Errorf("got %v\nwant %v", got, w.closestLive(target))
	}
}

func TestALoneBootstrapNodeIsTriedSeveralTimes(t *testing.T) {
	w, walk := newWorld(nil, 0, 0), New(kbucket.ID{}, Policy{Size: kbucket.K, Width: 1, Tries: 1}, 160)
	walk.Add(Lead{Contact: lanContact(kbucket.ID{}, 1), Anonymous: true, Urgent: true})
	if got, _ := w.run(t, walk); len(got) > 0 || walk.Answers() > 0 || walk.queries != lonelyTries {
		t.Errorf("found %v in %d queries, want nobody in %d", got, walk.queries, lonelyTries)
	}
}

func TestAGlobalSubnetHasOnePlace(t *testing.T) {
	walk := New(kbucket.ID{}, Policy{Size: kbucket.K}, 160)
	for i, addr := range []string{"203.0.113.1:1", "203.0.113.2:2", "203.0.114.1:1", "10.0.0.1:1", "10.0.0.1:2"} {
		walk.Add(Lead{Contact: kbucket.Contact{ID: kbucket.ID{byte(i)}, Addr: netip.MustParseAddrPort(addr)}})
	}
	if walk.Heard() != 4 {
		t.Errorf("%d candidates, want 4", walk.Heard())
	}
}

func TestAFullWalkStillTakesCloserNodes(t *testing.T) {
	var target kbucket.ID
	rng, w := rand.New(rand.NewPCG(4, 4)), newWorld(nil, 0, 0)
	walk := New(target, Policy{Size: kbucket.K}, 160)
	for n := range maxCandidates {
		walk.Add(Lead{Contact: lanContact(target.RandomAt(0, rng), n), Urgent: true})
	}
	walk.Step(time.Unix(0, 0), timing, w)
	near := lanContact(target.Flip(30), maxCandidates)
	if walk.Add(Lead{Contact: near}); walk.Heard() != maxCandidates || walk.candidates[0].Contact != near {
		t.Errorf("%d candidates, led by %v", walk.Heard(), walk.candidates[0].Contact)
	}
}

func TestTimingFollowsRoundTrips(t *testing.T) {
	var r RoundTrips
	unknown := r.Timing()
	if r.Add(20 * time.Millisecond); r.Timing() != unknown {
		t.Errorf("one quick router changed the timing to %+v", r.Timing())
	}
	for _, c := range []struct{ rtt, stall, giveUp time.Duration }{
		{50 * time.Microsecond, minStall, minGiveUp},
		{400 * time.Millisecond, 400 * time.Millisecond, 1500 * time.Millisecond},
		{time.Minute, maxOverdue, maxOverdue * 5 / 2},
	} {
		for range 300 {
			r.Add(c.rtt)
		}
		if got := r.Timing(); got.Stall != c.stall || got.GiveUp != c.giveUp || r.Fastest() != c.rtt {
			t.Errorf("round trips of %v give %+v", c.rtt, got)
		}
	}
}
