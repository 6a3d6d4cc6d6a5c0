package node

import (
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/alarm"
)

// In a large swarm, every doubling of the contacts known saves a lookup about
// 30 ms. So a node that is being used asks around: briskly at first, then at a
// trickle. Each query measures one node and names eight more.
const (
	// briskQueries leave room for the join within 1,500 in the first minute.
	briskQueries  = 1300
	briskInterval = 25 * time.Millisecond
	// trickleInterval leaves room for table upkeep within 3 queries a second.
	trickleInterval = 400 * time.Millisecond
	// nodesPerContact is where exploring stops paying: the cache then names a
	// node of nearly every neighbourhood.
	nodesPerContact = 64
	// interestSpan is how long after it was last used a node goes on exploring,
	// and how long a measurement counts as fresh.
	interestSpan = 2 * time.Hour
	// recountInterval is how often it checks whether there is more to do.
	recountInterval = 5 * time.Minute
)

type explorer struct {
	next     *alarm.Alarm
	brisk    int // queries left to send briskly
	measured int // nodes, as last counted, and queries since
	counted  time.Time
}

// noteDemand records that a caller wants something of the network.
func (c *core) noteDemand() {
	c.lastAsked = c.now
	for _, e := range c.endpoints {
		if e.joining.joined {
			e.startExploring()
		}
	}
}

func (e *endpoint) startExploring() {
	if !e.explorer.next.IsSet() {
		e.explorer.next.Set(e.now)
	}
}

func (e *endpoint) explore() {
	x := &e.explorer
	if e.now.Sub(e.lastAsked) > interestSpan || !e.joining.joined {
		return
	}
	if e.now.Sub(x.counted) >= recountInterval {
		first := x.counted.IsZero()
		x.counted, x.measured = e.now, e.cache.Measured(e.now.Add(-interestSpan))
		if first {
			x.brisk = briskQueries - x.measured
		}
	}
	if x.measured >= e.census.size()/nodesPerContact {
		return
	}
	// Lookups fill the cache too, so exploring gives way to them.
	if !e.pacer.Affords(jobCost, background).After(e.now) || e.cfg.Rate == 0 {
		if c, ok := e.cache.Unmeasured(e.rng); ok && e.isOther(c.Addr) {
			e.probe(c, krpc.FindNode, kbucket.RandomID(e.rng))
		}
		x.measured++
	}
	if x.brisk--; x.brisk > 0 {
		x.next.Set(e.now.Add(briskInterval))
	} else {
		x.next.Set(e.now.Add(trickleInterval))
	}
}
