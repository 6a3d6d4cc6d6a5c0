package node

import (
	"net/netip"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

const (
	// maxReply is BEP 32's bound, which no path fragments.
	maxReply = 1024
	// replyFrame is the most that a reply's keys, ID, token, cookie, version
	// and "ip" take.
	replyFrame = 160
	// maxTransaction is the longest "t" that is answered, since a reply has to
	// repeat it. Clients use 1 to 8 bytes.
	maxTransaction = 256
	// maxValues is the most peers in a reply, as in libtorrent.
	maxValues = 100
)

// A request is a query and where it came from.
type request struct {
	*krpc.Message
	from  netip.AddrPort
	local netip.Addr
	scope kbucket.Scope // of from. Nothing narrower is listed to it.
}

// answer replies to a query, or says what its flaw is if it has one.
func (e *endpoint) answer(q request, flaw krpc.ArgumentError) {
	if len(q.Transaction) > maxTransaction {
		e.traffic.Ignored++
		return
	}
	open := e.keyed == nil // else the envelope has vouched for the sender
	if open && !e.proven(q.Cookie, cookieClaim(q.from)) && !e.limiter.Allow(q.from.Addr(), q.scope, e.uptime()) {
		e.traffic.Limited++
		return
	}
	r := e.newReply(q)
	if flaw != "" {
		e.refuse(r, krpc.ProtocolError, string(flaw))
		e.transmit(q.from, q.local, r)
		return
	}
	e.traffic.Answered[q.Method]++
	if !open {
		e.serveKeyed(q, r)
		e.transmit(q.from, q.local, r)
		return
	}
	if later := e.serve(q, r); !later {
		e.respond(q, r)
	}
	if !q.ReadOnly {
		e.meet(kbucket.Contact{ID: q.ID, Addr: q.from}, q.scope)
	}
}

func (e *endpoint) newReply(q request) *krpc.Message {
	e.scratch.reply = krpc.Message{Transaction: q.Transaction, Kind: krpc.Reply, Seen: q.from}
	return &e.scratch.reply
}

func (e *endpoint) respond(q request, r *krpc.Message) {
	// A cookie lets another twinkad show that its address is not forged, and
	// go as fast as a private network needs. The public one has no such need.
	if len(q.Version) >= 2 && string(q.Version[:2]) == clientVersion[:2] && (e.cfg.Private || q.scope < kbucket.Global) {
		r.Cookie = e.prove((*[tokenSize]byte)(&e.scratch.cookie), cookieClaim(q.from))
	}
	e.transmit(q.from, q.local, r)
}

// serve fills in r, unless it reports that the answer will come later.
func (e *endpoint) serve(q request, r *krpc.Message) (later bool) {
	switch q.Method {
	case krpc.Ping:
	case krpc.GetPeers:
		e.listNodes(q, r, q.InfoHash.Value)
		r.Token = e.prove(&e.scratch.token, tokenClaim(q.from, q.InfoHash.Value))
		if q.Scrape {
			e.listFilters(q, r, e.family)
			shedNodes(r)
		}
		e.listPeers(q, r)
	case krpc.AnnouncePeer:
		e.takePeer(q, r)
	case krpc.Get:
		e.listNodes(q, r, q.Target.Value)
		r.Token = e.prove(&e.scratch.token, tokenClaim(q.from, q.Target.Value))
		e.listItem(q, r)
	case krpc.Put:
		return e.takeItem(q, r)
	case krpc.SampleInfohashes:
		e.listNodes(q, r, q.Target.Value)
		e.listSamples(r)
	default:
		// find_node, and any unknown method that has a target: answering those
		// with contacts lets new kinds of lookup pass through.
		switch {
		case q.Target.Set:
			e.listNodes(q, r, q.Target.Value)
		case q.InfoHash.Set:
			e.listNodes(q, r, q.InfoHash.Value)
		default:
			e.refuse(r, krpc.MethodUnknown, "unknown method")
		}
	}
	return false
}

// refuse turns r into an error.
func (c *core) refuse(r *krpc.Message, code krpc.Code, why string) {
	c.traffic.Refused++
	c.scratch.text = append(c.scratch.text[:0], why...)
	r.Kind, r.Error = krpc.Failure, krpc.Error{Code: code, Text: c.scratch.text}
}

// listNodes gives the contacts closest to target in each family that q wants (BEP 32).
func (e *endpoint) listNodes(q request, r *krpc.Message, target ID) {
	list := func(from *endpoint) {
		buffer := &e.scratch.nodes[from.family]
		*buffer = from.table.AppendClosest((*buffer)[:0], target, kbucket.K, q.scope, e.now)
		r.Nodes[from.family] = *buffer
	}
	if q.Want == 0 || q.Want.Has(e.family) {
		list(e)
	}
	if q.Want == 0 {
		return
	}
	for _, other := range e.endpoints {
		if other.family != e.family && q.Want.Has(other.family) {
			list(other)
			return
		}
	}
}

// roomIn is how many more bytes r can take.
func roomIn(r *krpc.Message) int {
	room := maxReply - replyFrame - len(r.Transaction) - len(r.Nodes[kbucket.IPv4]) - len(r.Nodes[kbucket.IPv6])
	if r.SeedFilter != nil {
		room -= 2 * (len("4:BFsd256:") + len(r.SeedFilter))
	}
	return room
}

// shedNodes drops the farthest contacts, from the longer list first, until r fits.
func shedNodes(r *krpc.Message) {
	for roomIn(r) < 0 {
		f := kbucket.IPv4
		if len(r.Nodes[kbucket.IPv6]) > len(r.Nodes[f]) {
			f = kbucket.IPv6
		}
		r.Nodes[f] = r.Nodes[f][:len(r.Nodes[f])-f.ContactSize()]
	}
}

// listPeers fills the room that is left in r with peers.
func (e *endpoint) listPeers(q request, r *krpc.Message) {
	room := roomIn(r)
	each := len("6:") + e.family.AddrSize() + int(e.family) // "18:" is one longer
	if room < each {
		return
	}
	wanted := bloomstore.Query{Max: min(room/each, maxValues), NoSeed: q.NoSeed, AtLeast: q.scope}
	if peers := e.heldPeers(q.InfoHash.Value, wanted, q.local); len(peers) > 0 {
		r.Values = e.scratch.values[:0]
		for _, peer := range peers {
			r.Values = r.Values.Append(peer)
		}
		e.scratch.values = r.Values
	}
}

// heldPeers reads the store, where this host's own announcements have no
// address: which one is right depends on who asks, and on the local address
// that it asked.
func (e *endpoint) heldPeers(key ID, q bloomstore.Query, local netip.Addr) []netip.AddrPort {
	q.Family = e.family
	e.scratch.peers = e.store.Peers(e.scratch.peers[:0], key, q, e.now)
	peers := e.scratch.peers[:0]
	for _, peer := range e.scratch.peers {
		if peer.Addr().IsUnspecified() {
			own, ok := e.ownAddr(q.AtLeast, local)
			if !ok {
				continue
			}
			peer = netip.AddrPortFrom(own, peer.Port())
		}
		peers = append(peers, peer)
	}
	return peers
}

func (e *endpoint) takePeer(q request, r *krpc.Message) {
	if !e.proven(q.Token, tokenClaim(q.from, q.InfoHash.Value)) {
		e.refuse(r, krpc.ProtocolError, "bad token")
		return
	}
	peer := q.from
	if !q.ImpliedPort {
		peer = netip.AddrPortFrom(peer.Addr(), q.Port)
	}
	err := e.hold(bloomstore.Record{Key: q.InfoHash.Value, Peer: peer, Seed: q.Seed, Stamp: e.now, TTL: bloomstore.DefaultTTL})
	if err != nil {
		e.refuse(r, krpc.ServerError, err.Error())
	}
}
