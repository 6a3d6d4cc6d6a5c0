package kbucket

import (
	"iter"
	"time"
)

// K is how many contacts a reply lists, and how many nodes store a key (BEP 5).
const K = 8

// widestBucket is the capacity at depth 0. Half of all targets fall there, and
// each doubling starts a walk one bit nearer to them. Widths halve down to K.
const widestBucket = 64

// A Table is a node's routing table for one address family.
//
// A contact's bucket is its depth: the number of leading bits that it shares
// with the table's own ID. Only a node that answered a query gets in. No two
// entries share an ID or an address, and no two global ones share an IP, or a
// subnet and a bucket.
//
// A Table is not safe for concurrent use.
type Table struct {
	self    ID
	family  Family
	epoch   time.Time // the first answer
	members tree
	spares  []slot   // replacements for full buckets, oldest first
	buckets []bucket // by depth, down to the deepest that was ever used

	confined bool
}

type bucket struct {
	live    int // members that are not bad
	changed instant
}

// NewTable returns an empty table for the node self. Its memory grows with use.
func NewTable(self ID, f Family) *Table { return &Table{self: self, family: f} }

// Confine lifts the limits on global IPs and subnets, for a private network,
// whose hosts may all be on one.
func (t *Table) Confine() { t.confined = true }

// Capacity returns how many contacts the bucket at depth can hold.
func (t *Table) Capacity(depth int) int { return max(K, widestBucket>>depth) }

// Len returns the number of contacts that are not bad.
func (t *Table) Len() (n int) {
	for _, b := range t.buckets {
		n += b.live
	}
	return n
}

// Good returns the number of good contacts.
func (t *Table) Good(now time.Time) (n int) {
	at := t.instant(now)
	for i := range t.members.slots {
		if t.members.slots[i].good(at) {
			n++
		}
	}
	return n
}

// All yields every contact in order of ID, bad ones included and replacements
// not. The table must not change meanwhile.
func (t *Table) All(now time.Time) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		at := t.instant(now)
		for i := range t.members.slots {
			s := &t.members.slots[i]
			if !yield(Entry{s.contact(t.family), int(s.depth), s.health(at), t.epoch.Add(s.answered)}) {
				return
			}
		}
	}
}

// AppendClosest appends, in compact form and nearest first, the n contacts
// closest to target among the good ones whose scope is atLeast or wider. It is
// the answer to another node's query.
func (t *Table) AppendClosest(dst []byte, target ID, n int, atLeast Scope, now time.Time) []byte {
	at, size := t.instant(now), t.family.ContactSize()
	end := len(dst) + min(n, len(t.members.slots))*size
	for s := range t.members.nearest(&target) {
		if len(dst) >= end {
			break
		}
		if s.good(at) && s.scope >= atLeast {
			dst = append(dst, s.compact[:size]...)
		}
	}
	return dst
}

// Closest appends, nearest first, the n contacts closest to target among those
// that are not bad. It is where our own walks start.
func (t *Table) Closest(dst []Contact, target ID, n int) []Contact {
	for s := range t.members.nearest(&target) {
		if n <= 0 {
			break
		}
		if !s.bad() {
			dst = append(dst, s.contact(t.family))
			n--
		}
	}
	return dst
}

// Answered records that c answered our query under this ID. It is the only way
// into the table. A full bucket keeps c as a replacement.
func (t *Table) Answered(c Contact, now time.Time) {
	var s slot
	if !t.describe(&s, &c) {
		return
	}
	if len(t.buckets) == 0 {
		t.epoch = now
	}
	at := t.instant(now)
	for len(t.buckets) <= int(s.depth) {
		t.buckets = append(t.buckets, bucket{changed: at})
	}
	if known := t.member(&s); known != nil {
		t.revive(known, at)
	} else {
		s.heard, s.answered, s.probed = at, at, never
		s.bound = c.ID.ValidFor(c.Addr.Addr())
		t.introduce(&s)
	}
	// Upkeep pings every member well within the refresh period. If those
	// answers counted for a bucket with room, it would never be filled.
	if !t.hasRoom(s.depth) {
		t.buckets[s.depth].changed = at
	}
}

// Queried records that c sent us a query, which keeps a known contact good.
// Anyone can forge a query, so it never adds, moves or evicts one.
//
// It reports whether c is worth a ping: it is unknown or bad, and the table
// would make room for it if it answered.
func (t *Table) Queried(c Contact, now time.Time) (wanted bool) {
	var s slot
	if !t.describe(&s, &c) {
		return false
	}
	if known := t.members.find(&c.ID); known != nil && !known.bad() {
		if known.sameAddr(&s) {
			known.heard = t.instant(now)
		}
		return false
	}
	return t.hasRoom(s.depth) && !t.hasRival(&s)
}

// Failed records that c did not answer a query. It is not handed out until it
// answers again. Once it is bad a replacement takes its place; failing that it
// stays, so that the node has someone to ask after an outage of its own.
func (t *Table) Failed(c Contact) {
	s := t.discredit(&c)
	if s == nil || s.bad() {
		return
	}
	if s.failures++; s.bad() {
		t.buckets[s.depth].live--
		t.refill(s.depth)
	}
}

// Remove forgets c, whose address answered under another ID.
func (t *Table) Remove(c Contact) {
	if s := t.discredit(&c); s != nil {
		depth := s.depth
		t.evict(s)
		t.refill(depth)
	}
}

func (t *Table) instant(now time.Time) instant { return now.Sub(t.epoch) }

// describe fills in what identifies c, and reports whether c could ever be in
// this table.
func (t *Table) describe(s *slot, c *Contact) bool {
	ip := c.Addr.Addr()
	*s.id() = c.ID
	AppendAddr(s.addr()[:0], c.Addr)
	s.scope, s.depth = ScopeOf(ip), uint8(t.self.SharedBits(c.ID))
	return s.depth < idBits && s.scope != Unusable && c.Addr.Port() != 0 && FamilyOf(ip) == t.family
}

// member returns the member with the ID and address of s, or nil.
func (t *Table) member(s *slot) *slot {
	if known := t.members.find(s.id()); known != nil && known.sameAddr(s) {
		return known
	}
	return nil
}

func (t *Table) revive(s *slot, now instant) {
	if s.bad() {
		t.buckets[s.depth].live++
	}
	s.failures, s.heard, s.answered = 0, now, now
}
