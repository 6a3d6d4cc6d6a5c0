package node

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/contacts"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// An endpoint is the node as the network sees it through one socket: it has an
// ID and a routing table of its own (BEP 45). Endpoints share the rest.
type endpoint struct {
	*core
	socket int
	addr   netip.AddrPort
	family kbucket.Family

	id       ID
	table    *kbucket.Table
	cache    *contacts.Cache
	external poll
	// seenOnLAN is our address as a private network last reported it.
	seenOnLAN netip.Addr

	roundTrips walk.RoundTrips
	census     census
	lastReply  time.Time
	lastQuery  time.Time
	trouble    sendTrouble

	joining  joining
	upkeep   upkeep
	explorer explorer
}

func (c *core) newEndpoint(socket int, addr netip.AddrPort) *endpoint {
	e := &endpoint{core: c, socket: socket, addr: addr, family: kbucket.FamilyOf(addr.Addr())}
	e.cache = &c.caches[e.family]
	e.setID(kbucket.RandomID(c.rng), addr.Addr())
	e.joining.next = c.alarms.New(e.join)
	e.upkeep = upkeep{next: c.alarms.New(e.keepUp), vetting: map[netip.AddrPort]bool{}}
	e.explorer.next = c.alarms.New(e.explore)
	return e
}

func (e *endpoint) start() {
	e.joining.next.Set(e.now)
	if !e.cfg.ReadOnly {
		e.upkeep.next.Set(e.now.Add(e.jitter(upkeepInterval)))
	}
}

// reach is the widest scope that the socket can send to.
func (e *endpoint) reach() kbucket.Scope {
	if e.addr.Addr().IsLoopback() {
		return kbucket.Loopback
	}
	return kbucket.Global
}

// reaches reports whether addr is another node that e has a route to.
func (e *endpoint) reaches(addr netip.AddrPort) bool {
	return kbucket.FamilyOf(addr.Addr()) == e.family && kbucket.ScopeOf(addr.Addr()) <= e.reach()
}

func (c *core) endpointFor(addr netip.AddrPort) *endpoint {
	for _, e := range c.endpoints {
		if e.reaches(addr) {
			return e
		}
	}
	return nil
}

// readers are the endpoints that a lookup uses: one of each family, the
// first that is best connected, since several would ask the same nodes.
func (c *core) readers() []*endpoint {
	var best [2]*endpoint
	for _, e := range c.endpoints {
		if b := best[e.family]; b == nil || e.table.Len() > 2*b.table.Len() || b.table.Len() == 0 && e.reach() > b.reach() {
			best[e.family] = e
		}
	}
	readers := best[:0]
	for _, e := range best {
		if e != nil {
			readers = append(readers, e)
		}
	}
	return readers
}

func (e *endpoint) attr() slog.Attr { return slog.String("listen", e.addr.String()) }

// contact is this endpoint as the source of a result.
func (e *endpoint) contact() kbucket.Contact { return kbucket.Contact{ID: e.id, Addr: e.addr} }
