package node

import (
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/state"
)

// So many peers, or items of the greatest size, are copied in under 0.1 ms.
const peersPerSlice, itemsPerSlice = 1024, 64

// restoreHeld refills the store. What it declines has expired, or is past a
// memory limit that has been lowered.
func (n *Node) restoreHeld() {
	store := n.core.store
	peers := restoreScanned(n, &n.saved.Peers, store.Scan, peersPerSlice, func(c *core, r *bloomstore.Record) {
		if r.Peer.Addr().IsUnspecified() || c.boundary.scope(r.Peer) != kbucket.Unusable {
			_, _ = store.Add(*r, c.now)
		}
	})
	items := restoreScanned(n, &n.saved.Items, store.ScanItems, itemsPerSlice, func(c *core, it *bloomstore.Item) {
		_ = store.PutItem(*it, c.now)
	})
	peers.revision = func(*core) uint64 { return store.Changes().Records }
	items.revision = func(*core) uint64 { return store.Changes().Items }
	n.step(func(c *core) {
		peers.written, items.written = peers.revision(c), items.revision(c)
		c.sweeping.Set(c.now)
	})
	n.saved.caches = append(n.saved.caches, peers, items)
}

// A scan is [bloomstore.Store.Scan], or its like.
type scan[T any] func(from bloomstore.Cursor, n int, now time.Time, visit func(T)) (bloomstore.Cursor, bool)

// restoreScanned loads file with put, and returns how to save it again.
func restoreScanned[T any](n *Node, file *state.Cache[T], from scan[T], slice int, put func(*core, *T)) *savedCache {
	n.warn(lostCache, file.Load(func(batch []T) {
		n.step(func(c *core) {
			for i := range batch {
				put(c, &batch[i])
			}
		})
	}))
	return &savedCache{size: file.Size, save: func() error {
		var cursor bloomstore.Cursor
		var done bool
		return file.Save(func(add func(T)) bool {
			n.locked(func(_ *core, now time.Time) { cursor, done = from(cursor, slice, now, add) })
			return !done
		})
	}}
}
