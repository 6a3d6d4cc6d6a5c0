package bloomstore

import (
	"math"
	"slices"
	"sort"
	"unsafe"

	"github.com/twinkad/twinkad/kbucket"
)

// The limits on one key, in each address family. They refuse only peers that
// are new to it.
const (
	// maxPerRole bounds seeds, leechers and tombstones each. BEP 33 stops here
	// because its filters saturate soon after.
	maxPerRole = 6000
	// maxPerFamily bounds them together, since a peer may change its role.
	maxPerFamily = 2 * maxPerRole
	// maxGlobalPorts leaves room for the clients behind one carrier's NAT.
	maxGlobalPorts = 16
	// maxLocalPorts leaves room for a whole test swarm on one machine.
	maxLocalPorts = 2000
	// maxPerSubnet bounds a global IPv6 /64, which is one host or one rack.
	maxPerSubnet = 256
)

// A swarm holds the records of a key that has several, or an IPv6 one.
type swarm struct {
	key     kbucket.ID
	members []member // sorted by member.before; the capacity is a power of two
	due     instant  // no member expires sooner
	census  *census  // nil below censusFrom
}

// swarmBytes is the size of a swarm that has room for n members.
func swarmBytes(n int) int64 {
	size := int64(unsafe.Sizeof(swarm{})) + int64(n)*int64(unsafe.Sizeof(member{}))
	if n >= censusFrom {
		size += int64(unsafe.Sizeof(census{}))
	}
	return size
}

// seek returns the position of the first member that is not before m.
func (w *swarm) seek(m *member) int {
	return sort.Search(len(w.members), func(i int) bool { return !w.members[i].before(m) })
}

// find returns the position of m's peer, whatever its role.
func (w *swarm) find(m member) (int, bool) {
	for r := range roleCount {
		m.rank = m.rank.as(r)
		if i := w.seek(&m); i < len(w.members) && w.members[i].samePeer(&m) {
			return i, true
		}
	}
	return 0, false
}

// ranked returns the members from one rank up to, and without, another.
func (w *swarm) ranked(from, to rank) []member {
	return w.members[w.seek(&member{rank: from}):w.seek(&member{rank: to})]
}

// inRole returns the members of one family and role whose scope is wide enough.
func (w *swarm) inRole(f kbucket.Family, r role, atLeast kbucket.Scope) []member {
	return w.ranked(rankOf(f, r, atLeast), rankOf(f, r+1, 0))
}

// sharing counts the members, of any role, whose IP is m's but for the given
// low bits.
func (w *swarm) sharing(m *member, hostBits uint64) (n int) {
	for r := range roleCount {
		first := member{rank: m.rank.as(r), hi: m.hi, lo: m.lo &^ hostBits}
		last := member{rank: first.rank, hi: m.hi, lo: m.lo | hostBits, port: math.MaxUint16}
		rest := w.members[w.seek(&first):]
		n += sort.Search(len(rest), func(i int) bool { return last.before(&rest[i]) })
	}
	return n
}

// checkLimits says why a new peer may not join, if it may not.
func (w *swarm) checkLimits(m *member) error {
	if len(w.members) < maxGlobalPorts {
		return nil
	}
	f, global := m.rank.family(), kbucket.ScopeOf(m.ip()) == kbucket.Global
	switch ports := w.sharing(m, 0); {
	case ports >= maxLocalPorts,
		global && ports >= maxGlobalPorts,
		global && f == kbucket.IPv6 && w.sharing(m, math.MaxUint64) >= maxPerSubnet:
		return ErrShare
	case len(w.inRole(f, m.flags.role(), 0)) >= maxPerRole,
		len(w.ranked(rankOf(f, 0, 0), rankOf(f, roleCount, 0))) >= maxPerFamily:
		return ErrSwarmFull
	}
	return nil
}

// insert adds a new peer, for which there is room.
func (w *swarm) insert(m member) {
	m.bits = scrapeBitsOf(m.ip())
	w.members = slices.Insert(w.members, w.seek(&m), m)
	w.note(&m)
}

// replace puts m in place of member i, an older record of the same peer.
func (w *swarm) replace(i int, m member) {
	old := &w.members[i]
	m.flags |= old.flags & chargedFlag
	if m.rank != old.rank {
		w.delete(i)
		w.insert(m)
		return
	}
	old.lease, old.flags = m.lease, m.flags
	w.note(old)
}

func (w *swarm) delete(i int) {
	w.members = slices.Delete(w.members, i, i+1)
	if w.census != nil {
		w.census.until = 0
	}
}

// note keeps what is derived from the members true of m as well.
func (w *swarm) note(m *member) {
	w.due = min(w.due, m.lease.end())
	if w.census != nil {
		w.census.count(m)
	}
}

// openSwarm gives e an empty swarm with room for n members.
func (s *Store) openSwarm(e *entry, n int) *swarm {
	e.kind, e.word = swarmEntry, uint32(s.swarms.len)
	w := s.swarms.push()
	*w = swarm{key: e.key, members: make([]member, 0, n), due: never}
	s.outside += swarmBytes(n)
	return w
}

func (s *Store) swarmOf(e *entry) *swarm { return s.swarms.at(int(e.word)) }

func (s *Store) resizeSwarm(w *swarm, n int) {
	s.outside += swarmBytes(n) - swarmBytes(cap(w.members))
	w.members = append(make([]member, 0, n), w.members...)
	w.census = nil
	if n >= censusFrom {
		w.census = new(census)
	}
}

// closeSwarm frees e's swarm. The caller reuses or removes e.
func (s *Store) closeSwarm(e *entry) {
	s.outside -= swarmBytes(cap(s.swarmOf(e).members))
	if moved := s.swarms.remove(int(e.word)); moved != nil {
		_, owner := s.table.find(&moved.key, peerSpace)
		owner.word = e.word
	}
}

// settleSwarm gives back the memory that the swarm of entry i no longer needs,
// after it has lost members. It reports whether the entry went as well.
func (s *Store) settleSwarm(i int) (gone bool) {
	e := s.table.entries.at(i)
	w := s.swarmOf(e)
	switch n := len(w.members); {
	case n == 0:
		s.closeSwarm(e)
		s.table.remove(i)
		return true
	case n == 1 && w.members[0].rank.family() == kbucket.IPv4:
		last := w.members[0]
		s.closeSwarm(e)
		e.setLone(&last)
	case n <= cap(w.members)/4:
		room := cap(w.members)
		for n <= room/4 {
			room /= 2
		}
		s.resizeSwarm(w, room)
	}
	return false
}
