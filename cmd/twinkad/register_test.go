package main

import (
	"context"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/twinkad/twinkad/internal/target"
	"github.com/twinkad/twinkad/node"
)

// A smallNode keeps announcements as a node does, all or none, up to a limit.
type smallNode struct {
	network
	mu    sync.Mutex
	kept  map[node.ID]bool
	limit int
}

func (n *smallNode) Keep(_ context.Context, announcements ...node.Announcement) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	kept := maps.Clone(n.kept)
	for _, a := range announcements {
		kept[a.InfoHash] = true
	}
	if len(kept) > n.limit {
		return node.ErrLimit
	}
	n.kept = kept
	return nil
}

func TestOnlyWhatIsOverTheLimitIsRefused(t *testing.T) {
	var batch []target.Target
	for i := range 100 {
		batch = append(batch, target.Target{InfoHashes: []node.ID{{byte(i)}}})
	}
	// The last is kept already, and so needs no room.
	small := &smallNode{kept: map[node.ID]bool{{99}: true}, limit: 38}
	a := &announcer{session: &session{console: &console{}, dht: small}}

	kept := a.register(t.Context(), batch)
	if len(kept) != 38 || kept[36].InfoHashes[0] != (node.ID{36}) || kept[37].InfoHashes[0] != (node.ID{99}) {
		t.Errorf("it kept %v", kept)
	}
	for i, each := range batch {
		if named := strings.Contains(string(a.err), each.InfoHashes[0].String()); named != (37 <= i && i < 99) {
			t.Errorf("target %d is reported: %v", i, named)
		}
	}
	if status := exitStatus(a.worst.Load()); status != exitUsage {
		t.Errorf("got %v", status)
	}
}
