package node

import (
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/alarm"
)

const (
	// upkeepInterval and pingsPerUpkeep check a full table in under the 15
	// minutes for which a contact stays good, with room for the dead.
	upkeepInterval = 20 * time.Second
	pingsPerUpkeep = 16

	// natDelay is how long a global stranger waits to be checked. Straight
	// after its query even a node behind NAT answers, which others could not reach.
	natDelay = 90 * time.Second
	// fewContacts is a table so bare that it cannot afford that wait.
	fewContacts = 2 * kbucket.K
	// maxVetting strangers wait for a check or its reply, which bounds what
	// forged queries can make us send.
	maxVetting = 128
)

// upkeep keeps an endpoint's routing table true.
type upkeep struct {
	next      *alarm.Alarm
	vetting   map[netip.AddrPort]bool
	strangers []stranger // oldest first
}

type stranger struct {
	kbucket.Contact
	met time.Time
}

// meet notes a node that has queried us. That proves nothing, so if the table
// has room for it, it is pinged, and gets in by answering.
func (e *endpoint) meet(c kbucket.Contact, scope kbucket.Scope) {
	u := &e.upkeep
	e.lastQuery = e.now
	if !e.table.Queried(c, e.now) || len(u.vetting) >= maxVetting || u.vetting[c.Addr] || e.suspects.shuns(c.Addr, e.now) {
		return
	}
	if scope == kbucket.Global && e.table.Len() >= fewContacts {
		u.vetting[c.Addr] = true
		u.strangers = append(u.strangers, stranger{c, e.now})
	} else if e.probe(c, krpc.Ping, ID{}) {
		u.vetting[c.Addr] = true
	}
}

// probe sends a query that nobody waits for, and reports whether pacing let it
// go. The table and the cache learn from the reply, or from its absence.
func (e *endpoint) probe(c kbucket.Contact, method krpc.Method, target ID) bool {
	m := &e.scratch.draft
	*m = krpc.Message{Method: method, Body: krpc.Body{Target: krpc.Optional[ID]{Value: target, Set: method == krpc.FindNode}}}
	return e.query(exchange{to: c}, m, interactive).IsZero()
}

func (e *endpoint) keepUp() {
	u := &e.upkeep
	u.next.Set(e.now.Add(e.jitter(upkeepInterval)))

	for len(u.strangers) > 0 && e.now.Sub(u.strangers[0].met) >= natDelay {
		c := u.strangers[0].Contact
		u.strangers = u.strangers[1:]
		if !e.probe(c, krpc.Ping, ID{}) {
			delete(u.vetting, c.Addr)
		}
	}
	for _, c := range e.table.Stale(nil, pingsPerUpkeep, e.now) {
		e.probe(c, krpc.Ping, ID{})
	}
	if target, ok := e.table.Neglected(e.now, e.rng); ok {
		e.refresh(target)
	}
}

// refresh looks for new contacts near target: it pings those that we have only
// heard of, and asks a node of the table for more, to ping next time.
func (e *endpoint) refresh(target ID) {
	for _, known := range e.cache.Closest(nil, target, kbucket.K) {
		if known.RTT == 0 && e.isOther(known.Addr) {
			e.probe(known.Contact, krpc.Ping, ID{})
		}
	}
	for _, c := range e.table.Closest(nil, target, 1) {
		e.probe(c, krpc.FindNode, target)
	}
}
