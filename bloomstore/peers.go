package bloomstore

import (
	"iter"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// A Query says which of a key's peers are wanted.
type Query struct {
	Family  kbucket.Family
	Max     int           // how many at most
	NoSeed  bool          // seeds only fill the room that leechers leave
	AtLeast kbucket.Scope // the narrowest scope to list; an unspecified IP always passes
}

// Peers appends key's live peers to dst. If there are more than q.Max, each
// call gives another sample.
func (s *Store) Peers(dst []netip.AddrPort, key kbucket.ID, q Query, now time.Time) []netip.AddrPort {
	_, e := s.table.find(&key, peerSpace)
	if e == nil || q.Max <= 0 {
		return dst
	}
	at := instantOf(now)
	if e.kind == loneEntry {
		peer := e.lonePeer()
		if q.Family == kbucket.IPv4 && e.flags.role() != tombstone && !e.lease.expired(at) && reach(peer.Addr()) >= q.AtLeast {
			dst = append(dst, peer)
		}
		return dst
	}
	w := s.swarmOf(e)
	leechers, seeds := w.inRole(q.Family, leecher, q.AtLeast), w.inRole(q.Family, seed, q.AtLeast)
	if !q.NoSeed {
		return s.appendSample(dst, leechers, seeds, q.Max, at)
	}
	before := len(dst)
	dst = s.appendSample(dst, leechers, nil, q.Max, at)
	return s.appendSample(dst, seeds, nil, q.Max-(len(dst)-before), at)
}

// appendSample appends up to n live peers, drawn from a and b as from one list.
func (s *Store) appendSample(dst []netip.AddrPort, a, b []member, n int, now instant) []netip.AddrPort {
	for i := range s.scattered(len(a)+len(b), n) {
		if n == 0 {
			break
		}
		from := a
		if i >= len(a) {
			from, i = b, i-len(a)
		}
		if m := &from[i]; !m.lease.expired(now) {
			dst = append(dst, m.peer())
			n--
		}
	}
	return dst
}

// scattered yields each number below n once. Unless all are wanted, it takes a
// random start and stride, which needs no memory and gives each number the same
// chance of coming early.
func (s *Store) scattered(n, wanted int) iter.Seq[int] {
	return func(yield func(int) bool) {
		i, stride := 0, 1
		if 0 < wanted && wanted < n {
			i, stride = s.random.IntN(n), s.randomStride(n)
		}
		for range n {
			if !yield(i) {
				return
			}
			if i -= stride; i < 0 {
				i += n
			}
		}
	}
}

// randomStride returns a number below n that has no factor in common with it.
func (s *Store) randomStride(n int) int {
	for {
		stride := s.random.IntN(n)
		a, b := uint32(n), uint32(stride)
		for b != 0 {
			a, b = b, a%b
		}
		if a == 1 {
			return stride
		}
	}
}

// Record returns the unexpired record of key and peer, which may be a tombstone.
func (s *Store) Record(key kbucket.ID, peer netip.AddrPort, now time.Time) (r Record, ok bool) {
	_, e := s.table.find(&key, peerSpace)
	if e == nil || !peer.IsValid() {
		return r, false
	}
	m := newMember(peer, 0, 0)
	if e.kind == loneEntry {
		m, ok = e.lone(), e.loneIs(&m)
	} else if i, found := s.swarmOf(e).find(m); found {
		m, ok = s.swarmOf(e).members[i], true
	}
	if !ok || m.lease.expired(instantOf(now)) {
		return r, false
	}
	return m.record(key), true
}

// Records yields key's unexpired records, tombstones too. The store must not
// change during the loop.
func (s *Store) Records(key kbucket.ID, now time.Time) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		_, e := s.table.find(&key, peerSpace)
		if e == nil {
			return
		}
		var lone [1]member
		at := instantOf(now)
		for _, m := range s.membersOf(e, &lone) {
			if !m.lease.expired(at) && !yield(m.record(key)) {
				return
			}
		}
	}
}

// membersOf returns e's records, expired or not. A lone one is put in lone.
func (s *Store) membersOf(e *entry, lone *[1]member) []member {
	switch e.kind {
	case loneEntry:
		lone[0] = e.lone()
		return lone[:]
	case swarmEntry:
		return s.swarmOf(e).members
	default:
		return nil
	}
}
