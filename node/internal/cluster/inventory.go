package cluster

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/twinkad/twinkad/bloomstore"
)

// An inventory is the hashes of the entries that a host started with, ascending.
// The hosts that stood in for it ask after each entry by its hash, and send only
// those that it lacks. Bloom summaries would be smaller, but the asker gives up
// its copy on the answer, so that has to be exact.
//
// It is true until the host's own first hand-off, before which nothing is dropped.
type inventory []uint64

// takeInventory returns nil if there are no entries.
func (c *Cluster) takeInventory() (hashes inventory) {
	for _, shelf := range c.config.Shelves {
		var cursor bloomstore.Cursor
		for done := false; !done; {
			cursor, done = shelf.Scan(cursor, sweepSlice, c.now, func(e Entry) { hashes = append(hashes, e.hash()) })
		}
	}
	slices.Sort(hashes)
	return hashes
}

// justReturned reports whether m is likely to have an inventory.
func (c *Cluster) justReturned(m *member) bool {
	return m.returned && c.now.Sub(m.met) < restartLull
}

// inquire is handOn for a member that may have the entry already.
func (c *Cluster) inquire(m *member, e Entry, done receipt) {
	e.Body = bytes.Clone(e.Body)
	q := c.parcel(m, kindInquire, 8)
	q.body = binary.BigEndian.AppendUint64(q.body, e.hash())
	q.receipts = append(q.receipts, func(_ *member, o outcome, view uint64) {
		if o == wanted {
			c.handOn(m, &e, done)
		} else {
			done(m, o, view)
		}
	})
}

func (c *Cluster) answerInquire(reply []byte, r *reader) []byte {
	reply = binary.BigEndian.AppendUint64(reply, c.View())
	for r.more() {
		o := wanted
		if _, have := slices.BinarySearch(c.handoff.restored, r.uint64()); have && !c.leaving() {
			o = stored
		}
		reply = append(reply, byte(o))
	}
	if r.failed {
		return nil
	}
	return reply
}
