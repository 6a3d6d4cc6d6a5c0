package node

import "github.com/twinkad/twinkad/node/internal/walk"

// An effort is how hard a search tries.
type effort struct {
	walk.Policy
	// quick is how many nodes known to answer fast are asked at the start,
	// beside the closest known.
	quick int
}

// Tuned on emulated swarms; docs/performance.md has what they achieve.
var (
	// eager is for the key of a lookup: somebody is waiting on it.
	eager = effort{walk.Policy{Width: 10, Tries: 2, Thorough: true}, 10}
	// thrifty stands in for eager under Config.Single, which people choose to
	// save traffic. It is a tenth slower, for a fifth fewer queries. Writes use
	// it too, when there are few.
	thrifty = effort{walk.Policy{Width: 6, Tries: 2, Thorough: true}, 8}
	// cold is for a node's very first lookup, which has the whole way to go,
	// and whose queries also fill the cache.
	cold = effort{walk.Policy{Width: 20, Tries: 2, Thorough: true}, 10}
	// coldTwin keeps the twin from holding up the end of that lookup.
	coldTwin = effort{walk.Policy{Width: 6, Tries: 1}, 1}
	// careful is for writes in bulk, which must reach the right nodes cheaply.
	careful = effort{walk.Policy{Width: 2, Tries: 2, Thorough: true}, 1}
	// frugal is for a twin's lookup, which needs any of its holders, and upkeep.
	frugal = effort{walk.Policy{Width: 2, Tries: 1}, 1}
)

// coldContacts are too few to save a walk more than one hop.
const coldContacts = 256

func (e *endpoint) readEffort(p Placement) effort {
	fresh := e.census.size() == 0 && e.cache.Len() < coldContacts && len(e.scheduler.running) <= maxUnjoined
	switch {
	case p == Secondary && fresh:
		return coldTwin
	case p == Secondary:
		return frugal
	case e.cfg.Single:
		return thrifty
	case fresh:
		return cold
	}
	return eager
}

// fewJobs are as many as one write a second keeps running.
const fewJobs = 8

// writeEffort hurries for the key unless there are many to write. It does not
// retry for the twin: one lost datagram in twenty-five then moves a copy to the
// next node out, where our own lookups also ask.
func (c *core) writeEffort(p Placement) effort {
	e := careful
	if p == Secondary {
		e.Tries = 1
	} else if len(c.scheduler.running) <= fewJobs {
		e = thrifty
	}
	return e
}
