package node

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/twinkad/twinkad/node/internal/state"
)

// MaxKept is how many announcements a node keeps.
const MaxKept = 1_000_000

// A Round is the outcome of announcing once.
type Round struct {
	// At is when it ended; zero if there has been none.
	At time.Time
	// Copies is how many hosts stored it.
	Copies int
	Err    error
}

// Kept is an announcement that the node renews.
type Kept struct {
	Announcement
	Last Round
	// Next is when its next round is due; zero while one is running.
	Next time.Time
}

// Keep announces soon, and again every 15 minutes, or on a keyed network every
// half of [Config.PeerTTL], until [Node.Withdraw]. It
// returns at once; [Node.Announced] waits for the outcome. A round that fails
// is tried again. An announcement replaces an earlier one of its infohash.
//
// A serving node with a state folder has them on disk first, and goes on
// announcing them after a restart. Calls made together share one write.
func (n *Node) Keep(announcements ...Announcement) (err error) {
	for _, a := range announcements {
		if err := n.core.checkAnnouncement(a); err != nil {
			return err
		}
	}
	n.step(func(c *core) { err = c.promiseRoom(announcements) })
	if err != nil {
		return err
	}
	promised := len(announcements)
	release := func(c *core) { c.keeper.promised, promised = c.keeper.promised-promised, 0 }
	err = n.commit(keeping(announcements), func(c *core) error {
		release(c)
		for _, a := range announcements {
			c.keep(a)
		}
		return nil
	})
	if err != nil {
		n.step(release)
	}
	return err
}

// promiseRoom holds places for announcements while they go to the disk, after
// which it is too late to refuse them.
func (c *core) promiseRoom(announcements []Announcement) error {
	added := 0
	for _, a := range announcements {
		if c.keeper.kept[a.InfoHash] == nil {
			added++
		}
	}
	switch {
	case c.closed:
		return ErrClosed
	case added > 0 && len(c.keeper.kept)+c.keeper.promised+added > MaxKept:
		return fmt.Errorf("%w: a node keeps at most %d announcements", ErrLimit, MaxKept)
	}
	c.keeper.promised += len(announcements)
	return nil
}

// Announced waits until a kept announcement has had a round, and returns the
// latest, with its error.
func (n *Node) Announced(ctx context.Context, infohash ID) (Round, error) {
	for {
		var round Round
		var first chan struct{}
		n.step(func(c *core) {
			switch k := c.keeper.kept[infohash]; {
			case c.closed:
				round.Err = ErrClosed
			case k == nil:
				round.Err = fmt.Errorf("%s: %w", infohash, ErrNotKept)
			case k.last.At.IsZero():
				first = k.watch()
			default:
				round = k.last
			}
		})
		if first == nil {
			return round, round.Err
		}
		if err := n.platform.Await(ctx, first); err != nil {
			return Round{}, err
		}
	}
}

// Announcements lists what the node keeps announced, by infohash.
func (n *Node) Announcements() []Kept {
	return listKept(n, n.core.keeper.kept,
		func(k *kept) Kept { return Kept{k.Announcement, k.last, k.due} },
		func(k Kept) ID { return k.InfoHash })
}

// listKept copies one of the keeper's maps, in order of key. It lets go of the
// lock every so often, since a million entries take a good part of a second.
func listKept[T any](n *Node, all map[ID]*kept, view func(*kept) T, key func(T) ID) []T {
	const perHold = 2048
	n.mu.Lock()
	size := len(all)
	n.mu.Unlock()
	list := make([]T, 0, size+perHold)

	n.mu.Lock()
	for _, k := range all {
		if list = append(list, view(k)); len(list)%perHold == 0 {
			n.mu.Unlock()
			runtime.Gosched()
			n.mu.Lock()
		}
	}
	n.mu.Unlock()
	slices.SortFunc(list, func(a, b T) int { return key(a).Compare(key(b)) })
	// One that was replaced meanwhile may have been met twice.
	return slices.CompactFunc(list, func(a, b T) bool { return key(a) == key(b) })
}

// Withdraw stops announcing infohash. On a keyed network it also takes the
// announcement back, and fails if no holder could be told. Elsewhere nodes list
// this host until their records expire, since BEP 5 has no way to do that.
func (n *Node) Withdraw(ctx context.Context, infohash ID) error {
	var dropped Announcement
	err := n.commit(deleting(state.Announcements, infohash), func(c *core) error {
		k := c.keeper.kept[infohash]
		if k == nil {
			return fmt.Errorf("%s: %w", infohash, ErrNotKept)
		}
		dropped = k.Announcement
		c.drop(k)
		return nil
	})
	if err == nil && n.core.keyed != nil {
		return n.Retract(ctx, dropped)
	}
	return err
}
