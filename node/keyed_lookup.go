package node

import (
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/cluster"
	"github.com/twinkad/twinkad/node/internal/seal"
)

// A silent holder is asked fetchTries times, or if it may be the only one with
// the key, patientFetchTries times with growing waits: three seconds on a LAN.
const fetchTries, patientFetchTries = 2, 5

// A fetch puts one query to every holder of a key. On a keyed network it takes
// the place of a search, since there is nobody to search for.
type fetch struct {
	*job
	key     ID
	request krpc.Message
	// readHere is called if this host is a holder, and took with each other's reply.
	readHere func(self Holder)
	took     func(from Holder, m *krpc.Message)
	trace    func(Event) // nil unless somebody watches

	asks     []ask // nil until the members are known
	answers  int
	view     uint64 // by which the asks were chosen
	repeated bool
}

// An ask is a fetch's query to one holder.
type ask struct {
	Holder
	fetch   *fetch
	suspect bool
	tries   int
	sent    time.Time
	settled bool
}

func holderOf(h cluster.Holder) Holder {
	if h.Twin {
		return Holder{h.Contact, Secondary}
	}
	return Holder{h.Contact, Primary}
}

func (f *fetch) begin() {}

// advance ends the job, with no error if any holder has answered.
func (f *fetch) advance() time.Time {
	wake, done := f.step(f.job)
	switch {
	case !done:
	case f.reached(f.job):
		f.finish(nil)
	default:
		f.giveUp()
	}
	return wake
}

func (f *fetch) reached(*job) bool { return f.answers > 0 }

func (f *fetch) step(*job) (wake time.Time, done bool) {
	if f.asks == nil {
		if wake, known := f.awaitMembers(); !known {
			return wake, false
		}
		f.plan()
	}
	waiting := false
	for i := range f.asks {
		if a := &f.asks[i]; !a.settled {
			wake = alarm.Earliest(wake, a.step())
			waiting = waiting || !a.settled && (!a.suspect || f.answers == 0)
		}
	}
	if !waiting && !f.repeated && f.view != f.keyed.cluster.View() {
		// The key may have moved while we waited.
		f.repeated, f.asks = true, nil
		return f.now, false
	}
	return wake, !waiting
}

func (f *fetch) plan() {
	holders := f.keyed.cluster.Sources(f.key, f.cfg.Single, f.now)
	f.asks, f.view = make([]ask, 0, len(holders)), f.keyed.cluster.View()
	for _, h := range holders {
		if h.Self {
			f.answers++
			f.readHere(holderOf(h))
		} else if f.endpointFor(h.Addr) != nil && f.boundary.scope(h.Addr) != kbucket.Unusable {
			f.asks = append(f.asks, ask{Holder: holderOf(h), fetch: f, suspect: h.Suspect})
		}
	}
}

// step sends, repeats or abandons the query, and returns when to call it again.
func (a *ask) step() time.Time {
	f := a.fetch
	e := f.endpointFor(a.Addr)
	wait := e.roundTrips.Timing().Overdue
	tries := fetchTries
	// In a settled cluster holders are replicas, and one answer stands for all.
	if f.answers == 0 || !f.keyed.cluster.Settled(f.now) {
		tries = patientFetchTries
		wait *= time.Duration(max(a.tries, 1))
	}
	if due := a.sent.Add(wait); a.tries > 0 && due.After(f.now) {
		return due
	}
	if a.tries >= tries {
		a.settled = true
		a.report(Event{Kind: GaveUp})
		return time.Time{}
	}
	if !f.ask(e, exchange{to: a.Contact, anonymous: true, listener: a}, &f.request) {
		return time.Time{}
	}
	a.tries++
	a.sent = f.now
	a.report(Event{Kind: Asked})
	return f.now.Add(wait)
}

func (a *ask) replied(x *exchange, m *krpc.Message) {
	f := a.fetch
	event := Event{Kind: Refused, RTT: f.now.Sub(x.sent)}
	if a.settled = true; m.Kind != krpc.Reply {
		a.report(event)
		return
	}
	f.answers++
	if event.Kind = Answered; f.trace != nil {
		for range m.Values.All() {
			event.Peers++
		}
	}
	a.report(event)
	f.took(a.Holder, m)
}

func (a *ask) report(event Event) {
	if a.fetch.trace != nil {
		event.Placement, event.Contact = a.Placement, a.Contact
		a.fetch.trace(event)
	}
}

// fromHolders returns the lookup as a task for a keyed network.
func (l *lookup) fromHolders() task {
	f := &fetch{job: l.job, key: l.key, trace: l.trace}
	f.request.Method, f.request.InfoHash = krpc.GetPeers, krpc.Some(l.key)
	f.took = func(from Holder, m *krpc.Message) {
		for peer := range m.Values.All() {
			if l.boundary.scope(peer) != kbucket.Unusable {
				l.offer(Peer{peer, from.Placement, from.Contact})
			}
		}
	}
	f.readHere = func(self Holder) {
		var m krpc.Message
		l.endpoints[0].listSharedPeers(request{Message: &f.request, scope: kbucket.Loopback}, &m)
		f.took(self, &m)
	}
	return f
}

// serveKeyed answers a query on a keyed network, where KRPC is only for reading.
func (e *endpoint) serveKeyed(q request, r *krpc.Message) {
	switch q.Method {
	case krpc.Ping:
	case krpc.GetPeers:
		if q.Scrape {
			e.listSharedFilters(q, r)
		} else if e.listSharedPeers(q, r); r.Values == nil {
			e.lacks(r)
		}
	case krpc.Get:
		if e.listSharedItem(q, r); r.Value == nil {
			e.lacks(r)
		}
	case krpc.SampleInfohashes:
		e.listSamples(r)
	default:
		e.refuse(r, krpc.MethodUnknown, "not used on a keyed network")
	}
}

// lacks keeps a host that is leaving, and so takes no writes, from saying that a
// key has nothing: a reader that has not heard would take its word for the others'.
func (e *endpoint) lacks(r *krpc.Message) {
	if e.keyed.leaving.IsSet() {
		e.refuse(r, krpc.ServerError, "this host is leaving")
	}
}

// listSharedPeers fills r with peers of both families, since members may talk
// over one and serve torrents over the other. They trust each other with any
// address that is not loopback.
func (e *endpoint) listSharedPeers(q request, r *krpc.Message) {
	room, values := seal.MaxPayload-replyFrame-len(r.Transaction), e.scratch.values[:0]
	for _, family := range [...]kbucket.Family{kbucket.IPv4, kbucket.IPv6} {
		most := min((room-len(values))/(len("18:")+family.AddrSize()), maxValues)
		if most <= 0 {
			break
		}
		wanted := bloomstore.Query{Family: family, Max: most, NoSeed: q.NoSeed, AtLeast: min(q.scope, kbucket.Local)}
		e.scratch.peers = e.store.Peers(e.scratch.peers[:0], q.InfoHash.Value, wanted, e.now)
		for _, peer := range e.scratch.peers {
			if peer.Addr().IsUnspecified() {
				own, ok := e.ownAddr(wanted.AtLeast, q.local)
				if !ok {
					continue
				}
				peer = netip.AddrPortFrom(own, peer.Port())
			}
			values = values.Append(peer)
		}
	}
	if e.scratch.values = values; len(values) > 0 {
		r.Values = values
	}
}
