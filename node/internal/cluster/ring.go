package cluster

import (
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/dchest/siphash"

	"github.com/twinkad/twinkad/kbucket"
)

// A ring is the live members' positions in the key space, at one moment. It
// never changes, so a sweep can compare an old one with a new.
type ring struct {
	hosts     []host     // by ID
	positions []position // ascending
	replicas  int
	peerTTL   time.Duration
	// view is equal on two hosts when they agree about every key's holders.
	view uint64
}

type host struct {
	*member
	vnodes int // as it was when the ring was built
}

type position struct {
	at   uint64 // the first 64 bits are enough to tell positions apart
	host int32
}

// positionOf depends on nothing but the ID and the number, so that a host keeps
// its first positions when it is given more or fewer.
func positionOf(id kbucket.ID, n int) uint64 {
	var buffer [64]byte
	input := append(append(buffer[:0], "twinkad/position"...), id[:]...)
	return kbucket.ID(sha1.Sum(binary.BigEndian.AppendUint16(input, uint16(n)))).Prefix()
}

func (c *Cluster) ringChanged() {
	c.ring = nil
	c.scheduleHandoff()
	c.resetRepair()
}

func (c *Cluster) currentRing() *ring {
	if c.ring == nil {
		c.ring = newRing(c.members, c.rebuilt)
		c.rebuilt = c.ring
	}
	return c.ring
}

// newRing takes what positions it can from the last ring, since hashing and
// sorting all those of a large cluster would stall the node.
func newRing(members []*member, last *ring) *ring {
	r := new(ring)
	index := make(map[host]int32, len(members))
	var settings []byte
	for _, m := range members {
		if m.live() {
			index[host{m, m.VNodes}] = int32(len(r.hosts))
			r.hosts = append(r.hosts, host{m, m.VNodes})
			r.replicas, r.peerTTL = max(r.replicas, m.Replicas), max(r.peerTTL, m.PeerTTL)
			settings = binary.BigEndian.AppendUint16(append(settings, m.ID[:]...), uint16(m.VNodes))
		}
	}
	r.view = siphash.Hash(0, 0, append(settings, byte(r.replicas)))

	kept := last.carryOver(index)
	var added []position
	for h, i := range index {
		for n := range h.vnodes {
			added = append(added, position{positionOf(h.ID, n), i})
		}
	}
	slices.SortFunc(added, position.compare)
	r.positions = make([]position, 0, len(kept)+len(added))
	for _, p := range added {
		before, _ := slices.BinarySearchFunc(kept, p, position.compare)
		r.positions = append(append(r.positions, kept[:before]...), p)
		kept = kept[before:]
	}
	r.positions = append(r.positions, kept...)
	return r
}

// carryOver returns the positions of the hosts that are in index, renumbered
// by it, and deletes those hosts from it.
func (r *ring) carryOver(index map[host]int32) []position {
	if r == nil {
		return nil
	}
	renumbered := make([]int32, len(r.hosts))
	for i, h := range r.hosts {
		renumbered[i] = -1
		if to, stays := index[h]; stays {
			renumbered[i] = to
			delete(index, h)
		}
	}
	kept := make([]position, 0, len(r.positions))
	for _, p := range r.positions {
		if to := renumbered[p.host]; to >= 0 {
			kept = append(kept, position{p.at, to})
		}
	}
	return kept
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.at, q.at), cmp.Compare(p.host, q.host))
}

// holders fills dst with the hosts that hold a key: the closest to it, and
// unless it is single, as many others that are closest to its twin.
func (r *ring) holders(dst []*member, key kbucket.ID, single bool, twin func(kbucket.ID) kbucket.ID) []*member {
	dst = dst[:0]
	if len(r.hosts) > r.replicas {
		dst = r.closest(dst, r.replicas, key.Prefix(), r.positions, 1<<63)
		if single {
			return dst
		}
		if len(r.hosts) > 2*r.replicas {
			return r.closest(dst, 2*r.replicas, twin(key).Prefix(), r.positions, 1<<63)
		}
	}
	// Everyone who is left is needed, so there is nothing to search for.
	found := len(dst)
	for _, h := range r.hosts {
		if !slices.Contains(dst[:found], h.member) {
			dst = append(dst, h.member)
		}
	}
	return dst
}

// closest appends hosts that are not yet in dst until it has want of them, in
// order of XOR distance. The positions agree in every bit above bit, so those
// that also share that bit with the target are all closer than the rest.
func (r *ring) closest(dst []*member, want int, target uint64, positions []position, bit uint64) []*member {
	for len(positions) > 1 && bit != 0 && len(dst) < want {
		low, high := 0, len(positions)
		for low < high {
			if middle := int(uint(low+high) / 2); positions[middle].at&bit == 0 {
				low = middle + 1
			} else {
				high = middle
			}
		}
		near, far := positions[:low], positions[low:]
		if target&bit != 0 {
			near, far = far, near
		}
		bit >>= 1
		dst, positions = r.closest(dst, want, target, near, bit), far
	}
	for _, p := range positions {
		if len(dst) == want {
			break
		}
		if m := r.hosts[p.host].member; !slices.Contains(dst, m) {
			dst = append(dst, m)
		}
	}
	return dst
}

// A Holder is a member that a key belongs on.
type Holder struct {
	kbucket.Contact
	Twin    bool // it was chosen for the key's twin
	Self    bool
	Suspect bool
}

// Holders lists the members that a key belongs on.
func (c *Cluster) Holders(key kbucket.ID, single bool) []Holder {
	r := c.currentRing()
	members := r.holders(make([]*member, 0, 2*r.replicas), key, single, c.config.Twin)
	holders := make([]Holder, len(members))
	for i, m := range members {
		holders[i] = c.holder(m, i >= r.replicas)
	}
	return holders
}

// A cohort is members that were, as far as we can tell, in one network lately.
type cohort int

const (
	young    cohort = iota // they have just started
	newlyMet               // they are older, so they come from another half
	familiar
)

// youngFor is longer than a new member waits for its share.
const youngFor = 2 * maxSettle

func (m *member) cohort(now time.Time) cohort {
	switch started := time.UnixMilli(int64(m.version)); {
	case now.Sub(started) <= youngFor:
		return young
	case now.Sub(m.met) <= youngFor:
		return newlyMet
	}
	return familiar
}

// Sources lists the members to read a key from. They are its holders, and the
// closest of each group that may have had the key before any of those came, and
// may not have handed it on yet.
func (c *Cluster) Sources(key kbucket.ID, single bool, now time.Time) []Holder {
	sources := c.Holders(key, single)
	if now.Sub(c.lastMet) > youngFor {
		return sources
	}
	var holding [familiar + 1]bool
	eldest := uint64(math.MaxUint64)
	for _, h := range sources {
		if m := c.find(h.ID); !h.Twin { // the twin's holders lack single entries
			holding[m.cohort(now)], eldest = true, min(eldest, m.version)
		}
	}
	for group := range familiar + 1 {
		// The young may have come one after another, as in a rolling restart.
		belongs := func(m *member) bool { return m.cohort(now) == group && (group != young || m.version < eldest) }
		if group != young && holding[group] {
			continue
		}
		m := c.currentRing().closestOf(key, belongs)
		if m != nil && !slices.ContainsFunc(sources, func(h Holder) bool { return h.ID == m.ID }) {
			sources = append(sources, c.holder(m, false))
		}
	}
	return sources
}

// closestOf returns the host closest to a key among those that match, if any do.
func (r *ring) closestOf(key kbucket.ID, matches func(*member) bool) *member {
	var found []*member
	for _, h := range r.hosts {
		if matches(h.member) {
			found = append(found, h.member)
		}
	}
	switch len(found) {
	case 0:
		return nil
	case 1:
		return found[0] // a search for it might pass every other host
	}
	for want := 1; ; want *= 2 {
		closest := r.closest(found[:0], min(want, len(r.hosts)), key.Prefix(), r.positions, 1<<63)
		if i := slices.IndexFunc(closest, matches); i >= 0 {
			return closest[i]
		}
	}
}

func (c *Cluster) holder(m *member, twin bool) Holder {
	return Holder{Contact: kbucket.Contact{ID: m.ID, Addr: m.Addr}, Twin: twin, Self: m == c.self, Suspect: m.State == Suspect}
}

// Size returns the number of live members.
func (c *Cluster) Size() int { return c.size }

// PeerTTL returns the longest that any live member is set to keep peers for.
func (c *Cluster) PeerTTL() time.Duration { return c.currentRing().peerTTL }
