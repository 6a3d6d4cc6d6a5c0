package node

import (
	"context"
	"fmt"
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
// half of [Config.PeerTTL], until [Node.Withdraw]. It returns at once;
// [Node.Announced] waits for the outcome. A round that fails is tried again. An
// announcement replaces an earlier one of its infohash, and on a keyed network
// its rounds take back the earlier port or host.
//
// A serving node with a state folder has them on disk first, and goes on
// announcing them after a restart. Calls made together share one write.
func (n *Node) Keep(announcements ...Announcement) error {
	keys := make([]ID, len(announcements))
	for i, a := range announcements {
		if err := n.core.checkAnnouncement(a); err != nil {
			return err
		}
		keys[i] = a.InfoHash
	}
	return n.enrol(&n.core.keeper.announcements, keys, keeping(announcements), func(c *core) {
		for _, a := range announcements {
			c.keep(a)
		}
	})
}

func (c *core) keep(a Announcement) {
	old := c.keeper.announcements.byKey[a.InfoHash]
	if old != nil {
		if old.Announcement == a {
			return
		}
		c.drop(old)
	}
	current := &kept{Announcement: a}
	if c.adopt(current); c.keyed != nil {
		c.keyed.adopted(current, old)
	}
}

// Announced waits until a kept announcement has had a round, and returns the
// latest, with its error.
func (n *Node) Announced(ctx context.Context, infohash ID) (Round, error) {
	for {
		var round Round
		var news chan struct{}
		n.step(func(c *core) {
			switch k := c.keeper.announcements.byKey[infohash]; {
			case c.closed:
				round.Err = ErrClosed
			case k == nil:
				round.Err = fmt.Errorf("%s: %w", infohash, ErrNotKept)
			case k.last.At.IsZero():
				news = k.watch()
			default:
				round = k.last
			}
		})
		if news == nil {
			return round, round.Err
		}
		if err := n.platform.Await(ctx, news); err != nil {
			return Round{}, err
		}
	}
}

// Announcements lists what the node keeps announced, by infohash.
func (n *Node) Announcements() []Kept {
	return listRoll(n, &n.core.keeper.announcements,
		func(k *kept) Kept { return Kept{k.Announcement, k.last, k.turn.Due()} },
		func(k Kept) ID { return k.InfoHash })
}

// Withdraw stops announcing infohash. On a keyed network it also takes the
// announcement back; if no holder could be told it fails, and the announcement
// is still kept, to be withdrawn again. Elsewhere nodes list this host until
// their records expire, since BEP 5 has no way to do that.
func (n *Node) Withdraw(ctx context.Context, infohash ID) error {
	if n.core.keyed != nil {
		return n.withdrawKeyed(ctx, infohash)
	}
	return n.stopKeeping(infohash)
}

func (n *Node) stopKeeping(infohash ID) error {
	return n.commit(deleting(state.Announcements, infohash), func(c *core) error {
		switch k := c.keeper.announcements.byKey[infohash]; {
		case k == nil:
			return fmt.Errorf("%s: %w", infohash, ErrNotKept)
		case c.keyed != nil:
			c.release(k) // the store has its tombstone, which other hosts may yet need
			c.keyed.withdrawals.setFormer(infohash, nil)
		default:
			c.drop(k)
		}
		return nil
	})
}

// drop releases an announcement, and takes it out of this node's own store.
func (c *core) drop(k *kept) {
	c.release(k)
	for _, e := range c.endpoints {
		for _, target := range c.placements(k.InfoHash) {
			c.store.Remove(target, thisHost(e.family, k.Port))
		}
	}
}
