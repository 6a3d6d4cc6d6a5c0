package kbucket

import (
	"bytes"
	"math"
	"time"
)

const (
	// goodFor is how long a contact is trusted after a sign of life (BEP 5).
	goodFor = 15 * time.Minute

	// maxFailures is BEP 5's "several". With 5% loss each way, a live node
	// misses three queries running once in a thousand times.
	maxFailures = 3
)

// Health is a contact's place in the life cycle of BEP 5.
type Health uint8

// The states of health. Only Good contacts are given to other nodes.
const (
	Good         Health = iota // heard within 15 minutes, and answered our last query
	Questionable               // silent for longer, or missed a query
	Bad                        // missed three queries running
)

// String returns "good", "questionable" or "bad".
func (h Health) String() string {
	return [...]string{Good: "good", Questionable: "questionable", Bad: "bad"}[h]
}

// An Entry describes a contact in a table.
type Entry struct {
	Contact
	Depth      int // its bucket: how many leading bits it shares with the table's own ID
	Health     Health
	LastAnswer time.Time
}

// An instant is the time since a table's epoch. Unlike a time.Time, it holds
// no pointer.
type instant = time.Duration

// never is before every instant, with room to subtract it from one.
const never instant = math.MinInt64 / 2

// compactAddr holds a compact address of either family, padded with zeros.
type compactAddr [addrSize6]byte

// A slot is a contact as a table holds it: ready for the wire, and with no
// pointers for the collector to follow.
type slot struct {
	compact  [idSize + addrSize6]byte
	scope    Scope
	failures uint8   // queries missed running, up to maxFailures
	heard    instant // its last answer or query
	answered instant
	probed   instant // when Stale last returned it
	depth    uint8
	bound    bool // its ID is valid for its address (BEP 42)
}

func (s *slot) id() *ID            { return (*ID)(s.compact[:]) }
func (s *slot) addr() *compactAddr { return (*compactAddr)(s.compact[idSize:]) }

// sameAddr compares one word first, which spares scans a call for each slot.
func (s *slot) sameAddr(other *slot) bool {
	a, b := s.addr(), other.addr()
	return [8]byte(a[:]) == [8]byte(b[:]) && *a == *b
}

func (s *slot) contact(f Family) Contact {
	c, _ := ParseContact(s.compact[:f.ContactSize()])
	return c
}

func (s *slot) good(now instant) bool { return s.failures == 0 && now-s.heard < goodFor }
func (s *slot) bad() bool             { return s.failures >= maxFailures }

func (s *slot) health(now instant) Health {
	switch {
	case s.good(now):
		return Good
	case s.bad():
		return Bad
	}
	return Questionable
}

// rivals reports whether s and other may not both be in a table, because one
// owner could fill it that way: they share a global IP, or a global subnet and
// a bucket. At the very same address they are not rivals, but one node before
// and after a change of ID.
func (s *slot) rivals(other *slot, f Family) bool {
	// The first bytes are part of any subnet, and settle nearly every pair.
	return [3]byte(s.compact[idSize:]) == [3]byte(other.compact[idSize:]) && s.crowds(other, f)
}

// crowds is the rest of rivals, kept apart so that scans inline the first test.
func (s *slot) crowds(other *slot, f Family) bool {
	if s.scope != Global || s.sameAddr(other) {
		return false
	}
	size := f.AddrSize() - 2
	if s.depth == other.depth {
		size = f.subnetBits() / 8
	}
	return bytes.Equal(s.addr()[:size], other.addr()[:size])
}
