// Package contacts remembers every node that we have heard of, and how fast it
// answered, so that a walk starts near its target and with quick nodes. Unlike
// the routing table's, these contacts are unverified and are never handed out.
package contacts

import (
	"iter"
	"math"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// The key space is cut into equal cells, which are halved as they fill. A
// full cell forgets its least useful entry, so no neighbourhood, and nobody
// who names contacts in one, can push the others out.
const (
	meanPerCell = 8
	maxPerCell  = 24
	maxBits     = 13
	// Below minBits no cell is full: a first walk puts most entries in one.
	minBits = 7
	// MaxEntries bounds a cache, at 48 bytes each.
	MaxEntries = maxPerCell << maxBits
)

const (
	// doubtfulAfter is how many queries in a row go unanswered before loss is
	// an unlikely cause.
	doubtfulAfter = 2
	rttUnit       = 100 * time.Microsecond
)

// An Entry is what is known of one node.
type Entry struct {
	kbucket.Contact
	// RTT is its smoothed round trip; zero if it has never answered.
	RTT time.Duration
	// Seen is when it last answered or, if it never has, was last named.
	Seen time.Time
	// Silences counts its unanswered queries since then.
	Silences int
}

// Doubtful reports whether the node is probably gone.
func (e Entry) Doubtful() bool { return e.Silences >= doubtfulAfter }

// slot is an Entry without pointers.
type slot struct {
	id       kbucket.ID
	ip       [16]byte
	seen     uint32 // Unix seconds
	port     uint16
	rtt      uint16 // in rttUnit
	silences uint8
	probed   bool
}

func (s *slot) at(addr netip.AddrPort) bool {
	return s.port == addr.Port() && s.ip == addr.Addr().As16()
}

func (s *slot) entry() Entry {
	return Entry{
		Contact:  kbucket.Contact{ID: s.id, Addr: netip.AddrPortFrom(netip.AddrFrom16(s.ip).Unmap(), s.port)},
		RTT:      time.Duration(s.rtt) * rttUnit,
		Seen:     time.Unix(int64(s.seen), 0),
		Silences: int(s.silences),
	}
}

// worth ranks entries by how lately they were seen, with an answer worth an
// hour and a silence costing two.
func (s *slot) worth() int64 {
	const hour = 3600
	worth := int64(s.seen) - 2*hour*int64(s.silences)
	if s.rtt > 0 {
		worth += hour
	}
	return worth
}

// A Cache holds the contacts of one address family. The zero value is empty.
type Cache struct {
	cells [][]slot
	bits  int
	count int
}

// Len is the number of entries.
func (c *Cache) Len() int { return c.count }

// Heard notes that another node named contact, and returns what is known of it.
func (c *Cache) Heard(contact kbucket.Contact, now time.Time) Entry {
	s := c.find(contact)
	if s == nil {
		c.Put(Entry{Contact: contact, Seen: now})
		return Entry{Contact: contact}
	}
	if s.rtt == 0 && s.silences == 0 {
		s.seen = seconds(now)
	}
	return s.entry()
}

// Answered notes a reply.
func (c *Cache) Answered(contact kbucket.Contact, rtt time.Duration, now time.Time) {
	s := c.find(contact)
	if s == nil {
		c.Put(Entry{Contact: contact, RTT: max(rtt, rttUnit), Seen: now})
		return
	}
	if s.rtt > 0 {
		rtt = (rtt + time.Duration(s.rtt)*rttUnit) / 2
	}
	s.rtt, s.seen, s.silences = units(max(rtt, rttUnit)), seconds(now), 0
}

// Silent notes a query that went unanswered.
func (c *Cache) Silent(contact kbucket.Contact) {
	if s := c.find(contact); s != nil && s.silences < doubtfulAfter {
		s.silences++
	}
}

// Forget removes a contact whose address now answers under another ID.
func (c *Cache) Forget(contact kbucket.Contact) {
	if s := c.find(contact); s != nil {
		cell := &c.cells[c.cellOf(contact.ID)]
		last := len(*cell) - 1
		*s, *cell = (*cell)[last], (*cell)[:last]
		c.count--
	}
}

// Put adds an entry that the cache does not hold, unless its cell is full of
// better ones.
func (c *Cache) Put(e Entry) {
	if c.cells == nil {
		c.cells = make([][]slot, 1)
	}
	s := slot{
		id: e.ID, ip: e.Addr.Addr().As16(), port: e.Addr.Port(),
		rtt: units(e.RTT), seen: seconds(e.Seen), silences: uint8(min(e.Silences, doubtfulAfter)),
	}
	cell := &c.cells[c.cellOf(e.ID)]
	if len(*cell) < maxPerCell || c.bits < minBits {
		*cell = append(*cell, s)
		if c.count++; c.count > meanPerCell*len(c.cells) && c.bits < maxBits {
			c.split()
		}
		return
	}
	worst := &(*cell)[0]
	for i := range *cell {
		if (*cell)[i].worth() < worst.worth() {
			worst = &(*cell)[i]
		}
	}
	if worst.worth() <= s.worth() {
		*worst = s
	}
}

// Reserve cuts the key space finely enough for n entries to be put in any order.
func (c *Cache) Reserve(n int) {
	for meanPerCell<<c.bits < n && c.bits < maxBits {
		c.split()
	}
}

func (c *Cache) split() {
	old := c.cells
	c.bits++
	c.cells = make([][]slot, 1<<c.bits)
	for _, cell := range old {
		for _, s := range cell {
			i := c.cellOf(s.id)
			c.cells[i] = append(c.cells[i], s)
		}
	}
}

func (c *Cache) cellOf(id kbucket.ID) uint64 { return id.Prefix() >> (64 - c.bits) }

func (c *Cache) find(contact kbucket.Contact) *slot {
	if c.cells == nil {
		return nil
	}
	cell := c.cells[c.cellOf(contact.ID)]
	for i := range cell {
		if s := &cell[i]; s.id[19] == contact.ID[19] && s.id == contact.ID && s.at(contact.Addr) {
			return s
		}
	}
	return nil
}

// All yields every entry. The cache must not change meanwhile.
func (c *Cache) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, cell := range c.cells {
			for i := range cell {
				if !yield(cell[i].entry()) {
					return
				}
			}
		}
	}
}

// Any returns an entry at random, silent or not.
func (c *Cache) Any(rng *rand.Rand) (Entry, bool) {
	for cell := range c.cellsFrom(rng.Uint64()) {
		if len(cell) > 0 {
			return cell[rng.IntN(len(cell))].entry(), true
		}
	}
	return Entry{}, false
}

// cellsFrom yields the cells by their distance from a point of the key space.
func (c *Cache) cellsFrom(prefix uint64) iter.Seq[[]slot] {
	return func(yield func([]slot) bool) {
		first := prefix >> (64 - c.bits)
		for i := range uint64(len(c.cells)) {
			if !yield(c.cells[first^i]) {
				return
			}
		}
	}
}

func seconds(t time.Time) uint32 { return uint32(t.Unix()) }

func units(rtt time.Duration) uint16 { return uint16(min(rtt/rttUnit, math.MaxUint16)) }
