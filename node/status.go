package node

import (
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

// Status is a node's state at one moment.
type Status struct {
	// Joined says whether the node is part of its network. If not, Problem says why.
	Joined  bool
	Problem error
	// Dormant says why the state folder has announcements or items that the node
	// does not publish, if it has.
	Dormant string
	Private bool
	Uptime  time.Duration
	// NetworkSize estimates the live nodes, from walks already made. It is
	// zero if there have been none.
	NetworkSize int

	// Keyed is nil unless the network is.
	Keyed *KeyedStatus

	Endpoints []Endpoint
	Traffic   Traffic
	Store     bloomstore.Stats
	// Kept counts the node's own announcements; Running and Queued, its operations.
	Kept, Running, Queued int
}

// An Endpoint is the node on one listen address.
type Endpoint struct {
	Addr netip.AddrPort
	ID   ID
	// External is the global address that other nodes report, if they agree on one.
	External netip.Addr
	Joined   bool
	// LastQuery is when another node last queried it. If none does, it may be
	// behind a firewall or NAT.
	LastQuery time.Time
	// Contacts is its routing table.
	Contacts []kbucket.Entry
	// Remembered counts the contacts that its walks can start from.
	Remembered int
}

// Traffic counts what a node has sent and received since it started.
type Traffic struct {
	DatagramsIn, DatagramsOut uint64
	BytesIn, BytesOut         uint64
	// Answered counts others' queries by method, and Refused those answered
	// with an error. Limited ones were dropped by the per-source limit.
	Answered         [krpc.MethodCount]uint64
	Refused, Limited uint64
	// Ignored counts junk, strangers, and replies to nothing.
	Ignored uint64
	// Queries are our own. Each ends among the Replies or the Unanswered.
	Queries, Replies, Unanswered uint64
	SendErrors                   uint64
}

// Status reports the node's state.
func (n *Node) Status() (s Status) {
	n.step(func(c *core) { s = c.status() })
	if n.saved != nil {
		s.Dormant = n.saved.dormant
	}
	return s
}

func (c *core) status() Status {
	s := Status{
		Joined: c.joined() && !c.closed, Private: c.cfg.Private, Uptime: c.uptime(),
		Traffic: c.traffic, Store: c.store.Stats(),
		Kept: c.keeper.announcements.len(), Running: len(c.scheduler.running), Queued: c.scheduler.queue.Len(),
	}
	if c.closed {
		s.Problem = ErrClosed
	} else if !s.Joined {
		s.Problem = c.unreachable()
	}
	if c.keyed != nil {
		s.Keyed, s.NetworkSize = c.keyed.status(), c.keyed.cluster.Size()
	}
	for _, e := range c.endpoints {
		s.NetworkSize = max(s.NetworkSize, e.networkSize())
		s.Endpoints = append(s.Endpoints, Endpoint{
			Addr: e.addr, ID: e.id, External: e.external.winner, Joined: e.joining.joined, LastQuery: e.lastQuery,
			Contacts: slices.Collect(e.table.All(c.now)), Remembered: e.cache.Len(),
		})
	}
	return s
}
