package cluster

import (
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"slices"
	"sort"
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
		dst = r.closest(dst, key)
		if single {
			return dst
		}
		if len(r.hosts) > 2*r.replicas {
			return r.closest(dst, twin(key))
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

// closest appends one placement's hosts, passing over those that are in dst.
func (r *ring) closest(dst []*member, target kbucket.ID) []*member {
	want := len(dst) + r.replicas
	r.outwards(target, func(m *member) bool {
		if !slices.Contains(dst, m) {
			dst = append(dst, m)
		}
		return len(dst) < want
	})
	return dst
}

// outwards visits the host of each position in order of XOR distance from a
// target, until visit returns false.
func (r *ring) outwards(target kbucket.ID, visit func(*member) bool) {
	r.descend(r.positions, target.Prefix(), 1<<63, visit)
}

// descend is given positions that agree in every bit above bit. Those that also
// share that bit with the target are then all closer than the rest.
func (r *ring) descend(positions []position, target, bit uint64, visit func(*member) bool) (more bool) {
	for ; len(positions) > 1 && bit != 0; bit >>= 1 {
		split := sort.Search(len(positions), func(i int) bool { return positions[i].at&bit != 0 })
		near, far := positions[:split], positions[split:]
		if target&bit != 0 {
			near, far = far, near
		}
		if !r.descend(near, target, bit>>1, visit) {
			return false
		}
		positions = far
	}
	for _, p := range positions {
		if !visit(r.hosts[p.host].member) {
			return false
		}
	}
	return true
}

// View changes when the holders of any key do.
func (c *Cluster) View() uint64 { return c.currentRing().view }

// Size returns the number of live members.
func (c *Cluster) Size() int { return c.size }

// PeerTTL returns the longest that any live member is set to keep peers for.
func (c *Cluster) PeerTTL() time.Duration { return c.currentRing().peerTTL }
