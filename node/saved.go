package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/state"
)

const (
	// saveInterval is how often the node looks for something to save.
	saveInterval = 10 * time.Second
	// A large cache is saved less often, to spare the disk: it rests for as long
	// as its file takes at saveRate bytes a second, up to longestRest, which is
	// a third of a record's usual life.
	saveRate    = 64 << 10
	longestRest = 10 * time.Minute

	lostCache = "cannot read a cache; going on without it"
)

// saved is a node's use of its state folder. All of it runs outside the node's
// lock, which it takes only to move a slice of records.
type saved struct {
	*state.Folder
	next *alarm.Alarm // the core's

	mu      sync.Mutex // held while saving
	caches  []*savedCache
	failing bool

	dormant string // see [Status]; it is set before the node starts

	restored      []Announcement // until the core starts
	restoredItems []*Item
}

// A savedCache is one file that is written now and then.
type savedCache struct {
	// revision grows when there is something new to save.
	revision func(*core) uint64
	save     func() error
	size     func() int64
	rest     time.Duration // the least

	written uint64 // the revision
	due     time.Time
}

// network is what cfg says about which network it means.
func (cfg Config) network() state.Network {
	if cfg.isKeyed() {
		return keyedNetwork(cfg.NetworkKeys)
	}
	network := state.Network{Kind: state.Public, Allow: cfg.Allow}
	if cfg.Private {
		network.Kind = state.Private
	}
	for _, h := range newSeeds(cfg).hosts {
		if addr, ok := h.literal(); ok {
			h.host = addr.Addr().String()
		}
		network.Marks = append(network.Marks, h.String())
	}
	return network
}

func keyedNetwork(keys []NetworkKey) state.Network {
	network := state.Network{Kind: state.Keyed}
	for _, key := range keys {
		network.Marks = append(network.Marks, key.Fingerprint())
	}
	return network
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

// restore loads the state folder into a core that has not started. Only a
// serving node has anything there to lose, so only it can fail.
func (n *Node) restore() error {
	cfg, open := n.core.cfg, state.Serve
	if cfg.StateDir == "" {
		return nil
	}
	if cfg.ReadOnly {
		open = state.Visit
	}
	folder, err := open(cfg.StateDir, cfg.network())
	if err != nil && cfg.ReadOnly {
		n.warn("cannot use the state folder; going on without it", err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrState, err)
	}
	n.saved = &saved{Folder: folder}
	if !cfg.ReadOnly {
		if err := n.restoreKept(); err != nil {
			return errors.Join(fmt.Errorf("%w: %w", ErrState, err), folder.Close())
		}
		n.restoreIdentities()
		n.restoreHeld()
	}
	n.restoreContacts()
	if cfg.isKeyed() {
		n.followKeys()
	}
	return nil
}

// resume follows the core's start.
func (n *Node) resume(c *core) {
	s := n.saved
	if s == nil {
		return
	}
	for _, a := range s.restored {
		c.keep(a)
	}
	for _, item := range s.restoredItems {
		c.keepItem(item)
	}
	s.restored, s.restoredItems = nil, nil
	s.next = c.alarms.New(func() { c.out.errands = append(c.out.errands, (*Node).saveDue) })
	s.next.Set(c.now)
}

// saveSoon is for a change that should not wait for the interval.
func (n *Node) saveSoon(c *core) {
	if n.saved != nil {
		n.saved.next.Set(c.now)
	}
}

func (n *Node) warn(message string, err error) {
	if err != nil {
		n.step(func(c *core) { c.log(slog.LevelWarn, message, slog.Any("error", err)) })
	}
}

// locked runs f under the node's lock. Unlike in a step, f may only use what
// neither sends nor sets an alarm.
func (n *Node) locked(f func(c *core, now time.Time)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f(n.core, n.platform.Now())
}

func (n *Node) saveDue() {
	s := n.saved
	s.mu.Lock()
	defer s.mu.Unlock()
	tried, err := n.saveChanged(false)
	if tried && s.failing != (err != nil) {
		s.failing = err != nil
		n.warn("cannot save to the state folder; still trying", err)
	}
	n.step(func(c *core) { s.next.Set(c.now.Add(saveInterval)) })
}

// saveChanged saves the caches that have changed, and have rested or are in
// their last chance. Its caller holds saved.mu.
func (n *Node) saveChanged(last bool) (tried bool, err error) {
	for _, cache := range n.saved.caches {
		var revision uint64
		n.locked(func(c *core, _ time.Time) { revision = cache.revision(c) })
		now := n.platform.Now()
		if revision == cache.written || !last && now.Before(cache.due) {
			continue
		}
		tried = true
		if failure := cache.save(); failure != nil {
			err = cmp.Or(err, failure) // they have one disk, and so one cause
			continue
		}
		cache.written = revision
		cache.due = now.Add(min(max(time.Duration(cache.size()/saveRate)*time.Second, cache.rest), longestRest))
	}
	return tried, err
}

// closePlatform closes the platform, saves what the closed core has, and lets
// go of the state folder.
func (n *Node) closePlatform() error {
	s := n.saved
	if s == nil {
		return n.platform.Close()
	}
	// Through the platform, so that a host which simnet has killed saves nothing.
	var saveErr error
	n.platform.Go(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, saveErr = n.saveChanged(true)
	})
	err := n.platform.Close()
	if failure := errors.Join(saveErr, s.Close()); failure != nil {
		err = errors.Join(err, fmt.Errorf("%w: %w", ErrState, failure))
	}
	return err
}
