package node

import (
	"context"
	"iter"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// An EventKind is what happened in a lookup.
type EventKind uint8

const (
	// Asked is a query sent. A node that stays silent may be asked again.
	Asked EventKind = iota
	// Answered is a reply, which may come after GaveUp.
	Answered
	// Refused is an error in place of a reply.
	Refused
	// GaveUp is the end of the wait for a node.
	GaveUp
	// Found is a peer, the first time that a reply lists it.
	Found
)

// String is the kind's name in lower case.
func (k EventKind) String() string {
	return [...]string{"asked", "answered", "refused", "gave-up", "found"}[k]
}

// MarshalText writes what String does.
func (k EventKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// An Event is one step of a lookup.
type Event struct {
	Kind EventKind
	// At is the time since the lookup began.
	At        time.Duration
	Placement Placement
	// Contact is the node concerned. A bootstrap node's ID is zero until it answers.
	Contact kbucket.Contact
	// SharedBits is how many leading bits its ID shares with the placement.
	// It is zero on a keyed network, where a host has many positions.
	SharedBits int
	// Aside marks a second query to a node, for neighbours that its first
	// reply had no room for.
	Aside bool

	// RTT is set for Answered and Refused.
	RTT time.Duration
	// Nodes and Peers are how many of each an answer listed.
	Nodes, Peers int
	// Peer is set for Found.
	Peer netip.AddrPort
}

// Trace is [Node.Lookup], telling of every query and reply.
func (n *Node) Trace(ctx context.Context, infohash ID) iter.Seq2[Event, error] {
	return stream(ctx, n, func(j *job, out *feed[Event]) task {
		trace := func(e Event) {
			e.At = j.now.Sub(j.began)
			out.push(e)
		}
		return j.newLookup(infohash, func(p Peer) {
			found := Event{Kind: Found, Placement: p.Placement, Contact: p.From, Peer: p.Addr}
			if j.keyed == nil {
				found.SharedBits = j.placements(infohash)[p.Placement].SharedBits(p.From.ID)
			}
			trace(found)
		}, trace)
	})
}
