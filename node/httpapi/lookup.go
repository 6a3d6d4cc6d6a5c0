package httpapi

import (
	"context"
	"iter"
	"net/http"
	"net/netip"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// A Peer is a [node.Peer] in JSON.
type Peer struct {
	InfoHash  node.ID        `json:"infohash"`
	Peer      netip.AddrPort `json:"peer"`
	Placement string         `json:"placement"`
	Node      netip.AddrPort `json:"node"`
	NodeID    node.ID        `json:"node_id"`
}

// NewPeer describes a result of the lookup of infohash.
func NewPeer(infohash node.ID, p node.Peer) Peer {
	return Peer{infohash, p.Addr, p.Placement.String(), p.From.Addr, p.From.ID}
}

func (p Peer) meaning() node.Peer {
	return node.Peer{Addr: p.Peer, Placement: placementNamed(p.Placement), From: kbucket.Contact{ID: p.NodeID, Addr: p.Node}}
}

// named is the value up to last whose String is name, or else the first.
func named[T interface {
	~uint8
	String() string
}](name string, last T) T {
	for last > 0 && last.String() != name {
		last--
	}
	return last
}

func placementNamed(name string) node.Placement { return named(name, node.Secondary) }

func (s *Server) getPeers(w http.ResponseWriter, r *request) error {
	return streamFor(w, r, s.node.Lookup, NewPeer)
}

// Lookup is [node.Node.Lookup].
func (c *Client) Lookup(ctx context.Context, infohash node.ID) iter.Seq2[node.Peer, error] {
	return lines(ctx, c, "GET", "/v1/peers/"+infohash.String(), nil, Peer.meaning)
}

// An Event is a [node.Event] in JSON.
type Event struct {
	InfoHash   node.ID        `json:"infohash"`
	Event      string         `json:"event"`
	At         milliseconds   `json:"at_ms"`
	Placement  string         `json:"placement"`
	Twin       node.ID        `json:"twin,omitzero"`
	Node       netip.AddrPort `json:"node"`
	NodeID     node.ID        `json:"node_id,omitzero"`
	SharedBits int            `json:"shared_bits"`
	Aside      bool           `json:"aside,omitzero"`
	RTT        milliseconds   `json:"rtt_ms,omitzero"`
	Nodes      *int           `json:"nodes,omitzero"`
	Peers      *int           `json:"peers,omitzero"`
	Peer       netip.AddrPort `json:"peer,omitzero"`
}

// NewEvent describes a step in the lookup of infohash.
func NewEvent(infohash node.ID, e node.Event) Event {
	event := Event{
		InfoHash: infohash, Event: e.Kind.String(), At: inMilliseconds(e.At), Placement: e.Placement.String(),
		Node: e.Contact.Addr, NodeID: e.Contact.ID, SharedBits: e.SharedBits, Aside: e.Aside,
		RTT: inMilliseconds(e.RTT), Peer: e.Peer,
	}
	if e.Placement == node.Secondary {
		event.Twin = node.Twin(infohash)
	}
	if e.Kind == node.Answered {
		event.Nodes, event.Peers = &e.Nodes, &e.Peers
	}
	return event
}

func (e Event) meaning() node.Event {
	event := node.Event{
		Kind: named(e.Event, node.Found), At: e.At.duration(), Placement: placementNamed(e.Placement),
		Contact: kbucket.Contact{ID: e.NodeID, Addr: e.Node}, SharedBits: e.SharedBits, Aside: e.Aside,
		RTT: e.RTT.duration(), Peer: e.Peer,
	}
	if e.Nodes != nil && e.Peers != nil {
		event.Nodes, event.Peers = *e.Nodes, *e.Peers
	}
	return event
}

func (s *Server) getTrace(w http.ResponseWriter, r *request) error {
	return streamFor(w, r, s.node.Trace, NewEvent)
}

// Trace is [node.Node.Trace].
func (c *Client) Trace(ctx context.Context, infohash node.ID) iter.Seq2[node.Event, error] {
	return lines(ctx, c, "GET", "/v1/trace/"+infohash.String(), nil, Event.meaning)
}

// streamFor streams a search for the infohash in the path.
func streamFor[T, Line any](w http.ResponseWriter, r *request, search func(context.Context, node.ID) iter.Seq2[T, error], line func(node.ID, T) Line) error {
	infohash, err := r.hash("infohash")
	if err != nil {
		return err
	}
	return stream(w, r,
		func(ctx context.Context) iter.Seq2[T, error] { return search(ctx, infohash) },
		func(result T) Line { return line(infohash, result) })
}
