package cluster

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/dchest/siphash"

	"github.com/twinkad/twinkad/node/internal/alarm"
)

const (
	// Two bytes for an entry of 43 let one in 1,700 of the missing pass for
	// present. The next round has another salt, and finds those.
	bitsPerEntry = 16
	probes       = 8

	// A summary travels in parts of up to partSize bytes. maxParts is enough for
	// 8 million entries shared with one member.
	partSize = 1024
	maxParts = 1 << 14
)

type slotSet [slotCount / 8]byte

func (s *slotSet) add(slot int)      { s[slot/8] |= 1 << (slot % 8) }
func (s *slotSet) has(slot int) bool { return s[slot/8]&(1<<(slot%8)) != 0 }

// A summary is a Bloom filter of the entries in some slots that one host holds
// and shares with another. Each entry lies wholly in one part.
type summary struct {
	salt  uint64
	slots slotSet
	// frugal asks for a missing entry only from its first other holder.
	frugal  bool
	parts   [][]byte
	awaited int // parts that have yet to arrive
}

func newSummary(salt uint64, slots slotSet, frugal bool, entries int) *summary {
	size := entries*bitsPerEntry/8 + 8
	s := &summary{salt: salt, slots: slots, frugal: frugal, parts: make([][]byte, min(size/partSize+1, maxParts))}
	for i := range s.parts {
		s.parts[i] = make([]byte, min(size/len(s.parts), partSize))
	}
	return s
}

// probe reports whether the filter has an encoded entry, and adds it if asked.
func (s *summary) probe(encoded []byte, add bool) (present bool) {
	choice, hash := siphash.Hash128(s.salt, 0, encoded)
	part := s.parts[choice%uint64(len(s.parts))]
	present = true
	for i := range uint32(probes) {
		bit, _ := bits.Mul32(uint32(hash)+i*uint32(hash>>32), uint32(8*len(part)))
		present = present && part[bit/8]&(1<<(bit%8)) != 0
		if add {
			part[bit/8] |= 1 << (bit % 8)
		}
	}
	return present
}

// sweepSummaries takes the summaries that take returns, and starts a sweep that
// visits each with every entry that it covers.
func (c *Cluster) sweepSummaries(take func(*member) *summary, visit func(covered), done func(*member, *summary)) {
	taken := make(map[*member]*summary)
	var slots slotSet
	for _, m := range c.members {
		if s := take(m); s != nil {
			taken[m] = s
			for i := range slots {
				slots[i] |= s.slots[i]
			}
		}
	}
	where := locator{cluster: c, ring: c.currentRing()}
	var encoded []byte
	c.startSweep(sweep{fragile: true, visit: func(e *Entry) {
		slot := slotOf(e)
		if !slots.has(slot) {
			return
		}
		holders := where.locate(e)
		if !slices.Contains(holders, c.self) {
			return
		}
		encoded = e.append(encoded[:0])
		for _, m := range holders {
			if s := taken[m]; s != nil && s.slots.has(slot) {
				visit(covered{e, encoded, holders, m, s})
			}
		}
	}, done: func() {
		for _, m := range c.members {
			if s := taken[m]; s != nil {
				done(m, s)
			}
		}
	}})
}

// covered is an entry of ours that a summary exchanged with partner is about.
type covered struct {
	entry   *Entry
	encoded []byte
	holders []*member
	partner *member
	summary *summary
}

// summarise tells the members with whom we differ what we already have.
func (c *Cluster) summarise() {
	c.sweepSummaries(func(m *member) (s *summary) {
		s, m.wanted = m.wanted, nil
		return s
	}, func(v covered) {
		v.summary.probe(v.encoded, true)
	}, c.sendSummary)
}

func (c *Cluster) sendSummary(m *member, s *summary) {
	prefix := binary.BigEndian.AppendUint64(c.appendView(nil), s.salt)
	prefix = appendBool(append(prefix, s.slots[:]...), s.frugal)
	prefix = binary.BigEndian.AppendUint16(prefix, uint16(len(s.parts)))
	for i, part := range s.parts {
		body := append(binary.BigEndian.AppendUint16(bytes.Clone(prefix), uint16(i)), part...)
		c.ask(&m.link, &request{kind: kindSummary, body: body, done: func(*reader) {}})
	}
}

func (c *Cluster) answerSummary(reply []byte, r *reader) []byte {
	m := c.sameView(r)
	s := &summary{salt: r.uint64(), slots: slotSet(r.bytes(len(slotSet{}))), frugal: r.bool(), awaited: int(r.uint16())}
	index, part := int(r.uint16()), r.rest
	if r.failed || s.awaited > maxParts || index >= s.awaited || len(part) == 0 || len(part) > partSize {
		return nil
	}
	if m == nil {
		return reply
	}
	if old := m.received; old != nil && old.salt == s.salt && len(old.parts) == s.awaited {
		s = old
	} else {
		s.parts, m.received = make([][]byte, s.awaited), s
	}
	if s.parts[index] == nil {
		s.parts[index] = bytes.Clone(part)
		if s.awaited--; s.awaited == 0 {
			c.repair.supplyAt = alarm.Earliest(c.repair.supplyAt, c.now.Add(gatherFor))
		}
	}
	return reply
}

// supply sends members the entries that their summaries lack.
func (c *Cluster) supply() {
	newest := c.now.Add(-inFlightFor)
	c.sweepSummaries(func(m *member) (s *summary) {
		if m.received != nil && m.received.awaited == 0 {
			s, m.received = m.received, nil
		}
		return s
	}, func(v covered) {
		first := v.holders[0]
		if first == v.partner {
			first = v.holders[1]
		}
		if v.entry.Stamp.After(newest) || v.summary.frugal && first != c.self || v.summary.probe(v.encoded, false) {
			return
		}
		c.traffic.Repaired++
		c.deliver(v.partner, v.entry, ignoreReceipt)
	}, func(*member, *summary) {})
}
