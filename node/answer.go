package node

import (
	"net/netip"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

// maxTransaction is the longest "t" that is answered, since a reply has to
// repeat it. Clients use 1 to 8 bytes.
const maxTransaction = 256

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
	e.scratch.draft = krpc.Message{Transaction: q.Transaction, Kind: krpc.Reply, Seen: q.from}
	return &e.scratch.draft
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
