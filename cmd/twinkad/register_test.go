package main

import (
	"context"
	"maps"
	"net/netip"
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

func numberedTargets(n int) (targets []target.Target) {
	for i := range n {
		targets = append(targets, target.Target{InfoHashes: []node.ID{{byte(i)}}})
	}
	return targets
}

func TestOnlyWhatIsOverTheLimitIsRefused(t *testing.T) {
	batch := numberedTargets(100)
	// The last is kept already, and so needs no room.
	small := &smallNode{kept: map[node.ID]bool{{99}: true}, limit: 38}
	a := newAnnouncer(&session{console: &console{}, dht: small}, 7000, false)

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

func TestTargetsThatWaitedTheirTurnCountAsNeverStored(t *testing.T) {
	n, err := node.Start(node.Config{Private: true, ReadOnly: true, Listen: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:0")}})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	a := newAnnouncer(&session{console: &console{}, dht: ownNode{n}}, 7000, false)
	ctx, stop := context.WithCancelCause(t.Context())
	a.register(ctx, numberedTargets(100))
	stop(exitInterrupted)

	err = a.keepAll(ctx, ownNode{n}, func(func(target.Target, error) bool) {})
	if statusOf(err) != exitUnreachable || !strings.Contains(string(a.err), "100 infohashes never stored") {
		t.Errorf("got %v, and %q", err, a.err)
	}
}
