package node

import (
	"net/netip"
	"slices"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/pace"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// learn records who answered, and reports whether that node is to be heeded.
func (e *endpoint) learn(x *exchange, m *krpc.Message) bool {
	who := kbucket.Contact{ID: m.ID, Addr: x.to.Addr}
	e.seeds.own = slices.DeleteFunc(e.seeds.own, func(addr netip.AddrPort) bool { return addr == who.Addr })
	expected := x.anonymous || m.ID == x.to.ID
	if !expected {
		e.table.Remove(x.to)
		e.cache.Forget(x.to)
	}
	// Routers hold nothing, and some answer under any ID that suits the asker.
	if e.seeds.isRouter(who.Addr) {
		x.mismatched, e.seeds.routerReplied = true, e.now
		e.seenAs(m.Seen.Addr(), who.Addr.Addr())
		return true
	}
	// A bootstrap node is the operator's choice, however often it restarts.
	if kbucket.ScopeOf(who.Addr.Addr()) == kbucket.Global && !e.seeds.lists(who.Addr) {
		if e.suspects.observe(who.Addr, who.ID, expected, e.now) {
			e.table.Remove(who)
			e.cache.Forget(who)
			return x.anonymous // a caller's ping, which asks only whether it is there
		}
		if !expected {
			// An ID that fits its address was not picked to suit the target, and
			// whoever misnamed the node must not cost it its place.
			x.mismatched = !who.ID.ValidFor(who.Addr.Addr())
			return true
		}
	}
	lonely := e.table.Len() == 0
	e.table.Answered(who, e.now)
	e.cache.Answered(who, e.now.Sub(x.sent), e.now)
	e.seenAs(m.Seen.Addr(), who.Addr.Addr())
	if lonely || !e.joining.joined {
		e.foundCompany(lonely)
	}
	return true
}

func (e *endpoint) unanswered(x *exchange) {
	e.traffic.Unanswered++
	if !x.unsent && !x.anonymous {
		e.table.Failed(x.to)
		// When nobody answers, the fault is likelier ours. The cache then stays
		// as it is, to rejoin from.
		if e.lastReply.After(x.sent.Add(-patience)) {
			e.cache.Silent(x.to)
		}
	}
	if e.lastReply.Before(x.sent) && e.keyed == nil {
		e.noteSilence()
	}
}

// leads remembers the credible contacts in a reply, and returns those of e's
// family. The result is valid until the next call.
func (e *endpoint) leads(informant netip.AddrPort, m *krpc.Message) []walk.Lead {
	// Twice what a reply should hold; a longer list would crowd out others' word.
	const most = 2 * kbucket.K
	leads := e.scratch.leads[:0]
	for _, family := range [...]kbucket.Family{kbucket.IPv4, kbucket.IPv6} {
		taken := 0
		for contact := range m.Nodes[family].All(family) {
			if !e.boundary.believes(informant, contact.Addr) || e.isSelf(contact.ID) || e.suspects.shuns(contact.Addr, e.now) {
				continue
			}
			if taken++; taken > most {
				break
			}
			known := e.caches[family].Heard(contact, e.now)
			if e.isOther(contact.Addr) {
				leads = append(leads, walk.Lead{Contact: contact, RTT: known.RTT, Doubtful: known.Doubtful()})
			}
		}
	}
	e.scratch.leads = leads
	return leads
}

func (c *core) noteCookie(from netip.AddrPort, cookie []byte) {
	if len(cookie) != len(pace.Cookie{}) || !c.cfg.Private && kbucket.ScopeOf(from.Addr()) == kbucket.Global {
		c.pacer.Distrust(from)
	} else if c.pacer.Trust(from, pace.Cookie(cookie), c.now) {
		c.scheduler.wakeHeld()
	}
}
