package bloomstore

import (
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// A Cursor is how far a scan has come. The zero Cursor starts one.
type Cursor struct {
	left int // positions below this one are still to be visited
}

// advance walks an array of the given length from the top down, which misses
// nothing (see table), until visit has reported n units of work.
func (c Cursor) advance(length, n int, visit func(i int) (work int)) (next Cursor, done bool) {
	if c.left == 0 || c.left > length {
		c.left = length
	}
	for n = max(n, 1); n > 0 && c.left > 0; {
		c.left--
		n -= max(visit(c.left), 1)
	}
	return c, c.left == 0
}

// Scan looks at about n more records and visits those that have not expired,
// tombstones too. A key's records come together, so the last key may take it
// past n. The store may change between calls, though not in visit: a record
// that is there throughout is visited at least once.
func (s *Store) Scan(from Cursor, n int, now time.Time, visit func(Record)) (next Cursor, done bool) {
	var lone [1]member
	at := instantOf(now)
	return from.advance(s.table.entries.len, n, func(i int) int {
		e := s.table.entries.at(i)
		members := s.membersOf(e, &lone)
		for _, m := range members {
			if !m.lease.expired(at) {
				visit(m.record(e.key))
			}
		}
		return len(members)
	})
}

// maxSampleMisses keeps Sample to about a millisecond in a large store that
// holds little but items, tombstones or expired records.
const maxSampleMisses = 1 << 14

// Sample appends n distinct random keys that have live peers (BEP 51), or all
// of them if there are no more. It settles for fewer once it has passed over
// 16,384 items, tombstones and expired records.
func (s *Store) Sample(dst []kbucket.ID, n int, now time.Time) []kbucket.ID {
	var lone [1]member
	at, misses := instantOf(now), 0
	live := func(m member) bool { return m.flags.role() != tombstone && !m.lease.expired(at) }
	for i := range s.scattered(s.table.entries.len, n) {
		if n <= 0 || misses >= maxSampleMisses {
			break
		}
		e := s.table.entries.at(i)
		if members := s.membersOf(e, &lone); slices.ContainsFunc(members, live) {
			dst = append(dst, e.key)
			n--
		} else {
			misses += max(len(members), 1)
		}
	}
	return dst
}
