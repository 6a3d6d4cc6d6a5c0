package cluster

import (
	"time"

	"github.com/twinkad/twinkad/bloomstore"
)

// A sweep takes sweepSlice entries at a time, which is a millisecond or two of
// work, and then leaves the node alone for sweepRest.
const (
	sweepSlice = 1024
	sweepRest  = 2 * time.Millisecond
)

// A sweep is one pass over every shelf. Hand-off and each step of repair are
// sweeps, and they take turns.
type sweep struct {
	visit func(*Entry)
	done  func()
	// fragile sweeps are pointless once the ring changes, and end there.
	fragile bool

	shelf  int
	cursor bloomstore.Cursor
	next   time.Time
}

func (c *Cluster) startSweep(s sweep) {
	s.next = c.now
	c.sweep = &s
}

func (c *Cluster) tickSweep() {
	s := c.sweep
	if s == nil || !c.due(s.next) {
		return
	}
	s.next = c.now.Add(sweepRest)
	if c.congested() {
		return
	}
	var current Entry // one copy, so that entries do not each escape to the heap
	var finished bool
	s.cursor, finished = c.config.Shelves[s.shelf].Scan(s.cursor, sweepSlice, c.now, func(e Entry) {
		current = e
		s.visit(&current)
	})
	for _, m := range c.members {
		c.pump(&m.link)
	}
	if !finished {
		return
	}
	var start bloomstore.Cursor
	if s.shelf, s.cursor = s.shelf+1, start; s.shelf == len(c.config.Shelves) {
		c.sweep = nil
		s.done()
	}
}

// A locator finds holders for a sweep, which meets a key's entries together.
type locator struct {
	cluster *Cluster
	ring    *ring
	last    Entry
	holders []*member
}

// locate returns a slice that is valid until the next call.
func (l *locator) locate(e *Entry) []*member {
	if l.holders == nil || e.Key != l.last.Key || e.Single != l.last.Single {
		l.last, l.holders = *e, l.ring.holders(l.holders, e.Key, e.Single, l.cluster.config.Twin)
	}
	return l.holders
}
