package cluster

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twinkad/twinkad/kbucket"
)

func randomMembers(random *rand.Rand, n, replicas, vnodes int) []*member {
	members := make([]*member, n)
	for i := range members {
		members[i] = &member{Member: Member{ID: kbucket.RandomID(random), Replicas: replicas, VNodes: vnodes}}
	}
	slices.SortFunc(members, byID)
	return members
}

func byID(a, b *member) int { return a.ID.Compare(b.ID) }

// bruteHolders is the rule as docs/protocol.md states it.
func bruteHolders(members []*member, replicas int, targets ...kbucket.ID) (holders []*member) {
	rest := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !m.live() })
	for _, target := range targets {
		distance := func(m *member) uint64 {
			least := ^uint64(0)
			for n := range m.VNodes {
				least = min(least, positionOf(m.ID, n)^target.Prefix())
			}
			return least
		}
		if len(rest) > replicas {
			slices.SortFunc(rest, func(a, b *member) int { return cmp.Compare(distance(a), distance(b)) })
		}
		n := min(replicas, len(rest))
		holders, rest = append(holders, rest[:n]...), rest[n:]
		slices.SortFunc(rest, byID)
	}
	return holders
}

func TestThePositionInTheManual(t *testing.T) {
	if got := positionOf(kbucket.ID{}, 1); got != 0x2bee7a15ea1fe1af {
		t.Errorf("got %x", got)
	}
}

func TestHoldersAgreeWithBruteForceAsMembersChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, replicas := range []int{1, 2, 8} {
		members := randomMembers(random, 30, replicas, 1)
		var r *ring
		for range 60 {
			m := members[random.IntN(len(members))]
			m.State, m.VNodes = []State{Alive, Dead, Dead, Dead}[random.IntN(4)], 1+random.IntN(5)
			r = newRing(members, r)
			for range 5 {
				key := kbucket.RandomID(random)
				if !slices.Equal(r.holders(nil, key, false, testTwin), bruteHolders(members, replicas, key, testTwin(key))) ||
					!slices.Equal(r.holders(nil, key, true, testTwin), bruteHolders(members, replicas, key)) {
					t.Fatalf("%d replicas on %d hosts: wrong holders of %v", replicas, len(r.hosts), key)
				}
			}
		}
	}
}

func BenchmarkHolders(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	r := newRing(randomMembers(random, 64, 8, 64), nil)
	var holders []*member
	for b.Loop() {
		holders = r.holders(holders, kbucket.RandomID(random), false, testTwin)
	}
}

// BenchmarkRingChange is the pause when one of the most members comes or goes.
func BenchmarkRingChange(b *testing.B) {
	members := randomMembers(rand.New(rand.NewPCG(1, 1)), MaxMembers, 8, 64)
	r := newRing(members, nil)
	for b.Loop() {
		members[0].State ^= Dead
		r = newRing(members, r)
	}
}
