package main

import (
	"context"
	"iter"
	"net/netip"
	"os"

	"github.com/twinkad/twinkad/node"
)

// tracedLookup is a lookup that shows its queries on standard error: with
// --json each event as it happens, and otherwise a waterfall at the end, when
// its scale is known.
func (s *session) tracedLookup(ctx context.Context, infohash node.ID) iter.Seq2[node.Peer, error] {
	return func(yield func(node.Peer, error) bool) {
		record := func(e node.Event) { s.note(jsonLine(newTraceEvent(infohash, e))) }
		if !s.json {
			w := &waterfall{infohash: infohash}
			record = w.add
			defer func() { s.note([]byte(w.draw(painterFor(os.Stderr), widthOf(os.Stderr)))) }()
		}
		for e, err := range s.dht.Trace(ctx, infohash) {
			if err != nil {
				yield(node.Peer{}, err)
				return
			}
			record(e)
			if e.Kind == node.Found && !yield(node.Peer{Addr: e.Peer, Placement: e.Placement, From: e.Contact}, nil) {
				return
			}
		}
	}
}

type traceEvent struct {
	InfoHash   node.ID        `json:"infohash"`
	Event      node.EventKind `json:"event"`
	At         float64        `json:"at_ms"`
	Placement  node.Placement `json:"placement"`
	Node       netip.AddrPort `json:"node"`
	NodeID     node.ID        `json:"node_id,omitzero"`
	SharedBits int            `json:"shared_bits"`
	Aside      bool           `json:"aside,omitzero"`
	RTT        float64        `json:"rtt_ms,omitzero"`
	Nodes      *int           `json:"nodes,omitzero"`
	Peers      *int           `json:"peers,omitzero"`
	Peer       netip.AddrPort `json:"peer,omitzero"`
}

func newTraceEvent(infohash node.ID, e node.Event) traceEvent {
	event := traceEvent{
		InfoHash: infohash, Event: e.Kind, At: milliseconds(e.At), Placement: e.Placement,
		Node: e.Contact.Addr, NodeID: e.Contact.ID, SharedBits: e.SharedBits,
		Aside: e.Aside, RTT: milliseconds(e.RTT), Peer: e.Peer,
	}
	if e.Kind == node.Answered {
		event.Nodes, event.Peers = &e.Nodes, &e.Peers
	}
	return event
}
