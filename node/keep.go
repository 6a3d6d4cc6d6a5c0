package node

import (
	"context"
	"fmt"
	"slices"
	"time"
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
func (n *Node) Keep(announcements ...Announcement) (err error) {
	for _, a := range announcements {
		if err := n.core.checkAnnouncement(a); err != nil {
			return err
		}
	}
	n.step(func(c *core) {
		if err = c.roomToKeep(announcements); err == nil {
			for _, a := range announcements {
				c.keep(a)
			}
		}
	})
	return err
}

func (c *core) roomToKeep(announcements []Announcement) error {
	count := len(c.keeper.kept)
	for _, a := range announcements {
		if c.keeper.kept[a.InfoHash] == nil {
			count++
		}
	}
	switch {
	case c.closed:
		return ErrClosed
	case count > MaxKept:
		return fmt.Errorf("%w: a node keeps at most %d announcements", ErrLimit, MaxKept)
	}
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
	var all []Kept
	n.step(func(c *core) {
		all = make([]Kept, 0, len(c.keeper.kept))
		for _, k := range c.keeper.kept {
			all = append(all, Kept{k.Announcement, k.last, k.due})
		}
	})
	slices.SortFunc(all, func(a, b Kept) int { return a.InfoHash.Compare(b.InfoHash) })
	return all
}

// Withdraw stops announcing infohash. On a keyed network it also takes the
// announcement back, and fails if no holder could be told. Elsewhere nodes list
// this host until their records expire, since BEP 5 has no way to do that.
func (n *Node) Withdraw(ctx context.Context, infohash ID) (err error) {
	var dropped Announcement
	n.step(func(c *core) {
		switch k := c.keeper.kept[infohash]; {
		case c.closed:
			err = ErrClosed
		case k == nil:
			err = fmt.Errorf("%s: %w", infohash, ErrNotKept)
		default:
			dropped = k.Announcement
			c.drop(k)
		}
	})
	if err == nil && n.core.keyed != nil {
		return n.Retract(ctx, dropped)
	}
	return err
}
