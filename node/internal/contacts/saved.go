package contacts

import "iter"

// Parts is how many parts [Cache.Part] cuts a cache into: under a thousand
// entries each when it is full.
const Parts = 256

// Part yields the entries whose IDs begin with the byte first. The cache may
// change between one part and the next.
func (c *Cache) Part(first byte) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if c.cells == nil {
			return
		}
		low := uint64(first) << 56
		for _, cell := range c.cells[low>>(64-c.bits) : (low|(1<<56-1))>>(64-c.bits)+1] {
			for i := range cell {
				if cell[i].id[0] == first && !yield(cell[i].entry()) {
					return
				}
			}
		}
	}
}

// Merge takes an entry that another run has saved, unless the cache has later
// news of that node.
func (c *Cache) Merge(e Entry) {
	s := c.find(e.Contact)
	switch {
	case s == nil:
		c.Put(e)
	case e.RTT > 0 && (s.rtt == 0 && s.silences == 0 || seconds(e.Seen) > s.seen):
		s.rtt, s.seen, s.silences = units(e.RTT), seconds(e.Seen), uint8(min(e.Silences, doubtfulAfter))
	}
}
