package main

import (
	"context"
	"iter"
	"os"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

// tracedLookup is a lookup that shows its queries on standard error: with
// --json each event as it happens, and otherwise a waterfall at the end, when
// its scale is known.
func (s *session) tracedLookup(ctx context.Context, infohash node.ID) iter.Seq2[node.Peer, error] {
	return func(yield func(node.Peer, error) bool) {
		record := func(e node.Event) { s.note(jsonLine(httpapi.NewEvent(infohash, e))) }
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
