package node

import (
	"log/slog"
	"net/netip"
	"slices"

	"github.com/twinkad/twinkad/kbucket"
)

// A poll finds our global address from what other nodes report (BEP 42). Each
// subnet has one vote, and only the latest voters count, so that an address
// that changes is followed.
type poll struct {
	votes  []vote
	winner netip.Addr
}

type vote struct {
	voter netip.Prefix
	addr  netip.Addr
}

const (
	pollSize = 16
	// minVotes is more than a liar or two among the first nodes met.
	minVotes = 4
)

// cast reports whether the vote has elected a new address. That takes two
// thirds, so a host with two uplinks does not flap between them.
func (p *poll) cast(voter, addr netip.Addr) bool {
	v := vote{kbucket.Subnet(voter), addr}
	if i := slices.IndexFunc(p.votes, func(o vote) bool { return o.voter == v.voter }); i >= 0 {
		p.votes[i] = v
	} else if p.votes = append(p.votes, v); len(p.votes) > pollSize {
		p.votes = slices.Delete(p.votes, 0, 1)
	}
	if addr == p.winner {
		return false
	}
	count := 0
	for _, o := range p.votes {
		if o.addr == addr {
			count++
		}
	}
	if count < minVotes || 3*count < 2*len(p.votes) {
		return false
	}
	p.winner = addr
	return true
}

// seenAs takes a node's word, in a reply, for our address.
func (e *endpoint) seenAs(seen, by netip.Addr) {
	if e.cfg.Private && kbucket.ScopeOf(seen) == kbucket.Local && kbucket.FamilyOf(seen) == e.family {
		e.seenOnLAN = seen
	}
	before := e.external.winner
	if kbucket.ScopeOf(seen) != kbucket.Global || kbucket.ScopeOf(by) != kbucket.Global ||
		kbucket.FamilyOf(seen) != e.family || !e.external.cast(by, seen) {
		return
	}
	if !e.id.ValidFor(seen) {
		e.setID(kbucket.RandomID(e.rng), seen)
		e.rejoin()
	}
	if before.IsValid() {
		e.hasten(func(*kept) bool { return true }) // they are listed under the old address
	}
	e.log(slog.LevelInfo, "learnt our address", e.attr(), slog.String("address", seen.String()), slog.String("id", e.id.String()))
}

// setID takes id, changed if need be to suit addr, and refiles the contacts.
func (e *endpoint) setID(id ID, addr netip.Addr) {
	if !id.ValidFor(addr) {
		id = id.BoundTo(addr)
	}
	old := e.table
	e.id, e.table = id, kbucket.NewTable(id, e.family)
	if e.cfg.Private {
		e.table.Confine()
	}
	if old != nil {
		for entry := range old.All(e.now) {
			if entry.Health != kbucket.Bad {
				e.table.Answered(entry.Contact, entry.LastAnswer)
			}
		}
	}
}

// ownAddr is this host's address as a node of the given scope would use it.
// local is where that node's query arrived, if there is one.
func (e *endpoint) ownAddr(scope kbucket.Scope, local netip.Addr) (netip.Addr, bool) {
	if !local.IsValid() {
		local = e.addr.Addr()
	}
	switch own := kbucket.ScopeOf(local); {
	case own == kbucket.Loopback && own >= scope && e.keyed != nil:
		// Members list each other's peers too, so on one machine all give the usual address.
	case own != kbucket.Unusable && own >= scope:
		return local, true
	case e.external.winner.IsValid() || scope > kbucket.Loopback:
		return e.external.winner, e.external.winner.IsValid()
	}
	if e.family == kbucket.IPv6 {
		return netip.IPv6Loopback(), true
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
}
