package node

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/contacts"
	"github.com/twinkad/twinkad/node/internal/state"
)

const (
	// maxContactAge outlasts a holiday, after which a private network's hosts
	// are still where they were.
	maxContactAge = 14 * 24 * time.Hour
	// contactsRest is long, since contacts a few minutes old are as good as new.
	contactsRest = 5 * time.Minute
	// mergeTries bounds the chase after other commands that are saving too.
	mergeTries = 4
	// maxIdentities leaves room for addresses that come and go.
	maxIdentities = 2 * maxListen
	// So many peers, or items of the greatest size, are copied in under 0.1 ms.
	peersPerSlice, itemsPerSlice = 1024, 64

	lostCache = "cannot read a cache; going on without it"
)

func (n *Node) restoreContacts() {
	n.warn(lostCache, n.loadContacts())
	n.saved.caches = append(n.saved.caches, &savedCache{
		save: n.saveContacts, size: n.saved.Contacts.Size, rest: contactsRest,
		// A run that reaches nobody has learnt nothing but that it is cut off.
		revision: func(c *core) (revision uint64) {
			for _, e := range c.endpoints {
				if !e.lastReply.IsZero() {
					revision += 1 + uint64(e.lastReply.Sub(c.started))
				}
			}
			return revision
		},
	})
}

// loadContacts merges the file into the caches. It reads it twice, since a
// cache must know how many are coming, or it would turn most of them away.
func (n *Node) loadContacts() error {
	file, bounds, now := &n.saved.Contacts, n.core.boundary, n.platform.Now()
	oldest := now.Add(-maxContactAge)
	usable := func(e *contacts.Entry) bool { return e.Seen.After(oldest) && bounds.scope(e.Addr) != kbucket.Unusable }
	var counts [2]int
	err := file.Load(func(batch []contacts.Entry) {
		for i := range batch {
			if e := &batch[i]; usable(e) {
				counts[kbucket.FamilyOf(e.Addr.Addr())]++
			}
		}
	})
	if err != nil {
		return err
	}
	n.locked(func(c *core, _ time.Time) {
		for family, count := range counts {
			c.caches[family].Reserve(count)
		}
	})
	return file.Load(func(batch []contacts.Entry) {
		n.locked(func(c *core, _ time.Time) {
			for i := range batch {
				if e := &batch[i]; usable(e) {
					if e.Seen.After(now) { // the clock was wrong
						e.Seen = now
					}
					c.caches[kbucket.FamilyOf(e.Addr.Addr())].Merge(*e)
				}
			}
		})
	})
}

// saveContacts first takes in what other commands have saved meanwhile, so the
// file never gets poorer.
func (n *Node) saveContacts() error {
	file := &n.saved.Contacts
	if err := n.saved.Claim(); err != nil {
		return err
	}
	n.step(func(c *core) {
		if c.keyed != nil {
			c.keyed.remember()
		}
	})
	for range mergeTries {
		if file.Overtaken() {
			_ = n.loadContacts() // what cannot be read is about to be replaced
		}
		part := 0
		err := file.Save(func(add func(contacts.Entry)) bool {
			n.locked(func(c *core, _ time.Time) {
				for family := range c.caches {
					for e := range c.caches[family].Part(byte(part)) {
						add(e)
					}
				}
			})
			part++
			return part < contacts.Parts
		})
		if !errors.Is(err, state.ErrOvertaken) {
			return err
		}
	}
	return nil // the others' file is as fresh as ours would be
}

// restoreIdentities gives each endpoint the ID that its address had. At a new
// address it keeps its new ID, since other nodes do not let a known one move.
// A member of a keyed network has one ID wherever it is: its share depends on it.
func (n *Node) restoreIdentities() {
	file := &n.saved.Identities
	var known []state.Identity // the latest first
	n.warn(lostCache, file.Load(func(batch []state.Identity) {
		known = append(known, batch[:min(len(batch), maxIdentities-len(known))]...)
	}))
	n.step(func(c *core) {
		for _, e := range c.endpoints {
			if i := slices.IndexFunc(known, e.listensAs); i >= 0 {
				e.setID(known[i].ID, e.addr.Addr())
			}
			if c.keyed != nil && len(known) > 0 {
				e.id = known[0].ID
			}
		}
	})
	var changes uint64
	revision := func(c *core) uint64 {
		for _, e := range c.endpoints {
			if own := (state.Identity{ID: e.id, Addr: e.plainAddr()}); !slices.Contains(known, own) {
				known = slices.DeleteFunc(known, e.listensAs)
				known = slices.Insert(known[:min(len(known), maxIdentities-1)], 0, own)
				changes++
			}
		}
		return changes
	}
	save := func() error {
		return file.Save(func(add func(state.Identity)) bool {
			for _, identity := range known {
				add(identity)
			}
			return false
		})
	}
	n.saved.caches = append(n.saved.caches, &savedCache{revision: revision, save: save, size: file.Size})
}

func (e *endpoint) listensAs(identity state.Identity) bool { return identity.Addr == e.plainAddr() }

// plainAddr is the listen address without its zone, which is not saved.
func (e *endpoint) plainAddr() netip.AddrPort {
	return netip.AddrPortFrom(e.addr.Addr().WithZone(""), e.addr.Port())
}

// followKeys lets the folder be found by the keys that the node rotates to.
func (n *Node) followKeys() {
	keys, changes := n.core.cfg.NetworkKeys, uint64(0)
	n.saved.caches = append(n.saved.caches, &savedCache{
		revision: func(c *core) uint64 {
			if !slices.Equal(keys, c.keyed.keys) {
				keys, changes = c.keyed.keys, changes+1
			}
			return changes
		},
		save: func() error { return n.saved.Follow(keyedNetwork(keys)) },
		size: func() int64 { return 0 },
	})
}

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
