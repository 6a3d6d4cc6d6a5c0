package node

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// MaxKeptItems is how many items a node republishes: 130 MB of the largest.
	MaxKeptItems = 100_000
	// republishPeriod is a quarter of an item's life, since half of a public
	// swarm's nodes are gone within that hour or two.
	republishPeriod = itemTTL / 4
)

// KeptItem is an item that the node republishes.
type KeptItem struct {
	Item
	Last Round
	// Next is when its next round is due; zero while one is running.
	Next time.Time
}

// KeepItem puts item soon, and again every 30 minutes until
// [Node.WithdrawItem]. It needs no signing key, so the item may be anybody's.
// It replaces a kept item of the same hash and a lower seq; any other
// difference is [ErrConflict].
func (n *Node) KeepItem(item Item) (err error) {
	if err := item.Check(); err != nil {
		return err
	}
	n.step(func(c *core) {
		if err = c.mayKeepItem(&item); err == nil {
			c.keepItem(&item)
		}
	})
	return err
}

func (c *core) mayKeepItem(item *Item) error {
	switch old := c.keeper.items[item.Hash()]; {
	case c.closed:
		return ErrClosed
	case old == nil && len(c.keeper.items) >= MaxKeptItems:
		return fmt.Errorf("%w: a node keeps at most %d items", ErrLimit, MaxKeptItems)
	case old != nil && *old.item != *item && old.item.Seq >= item.Seq:
		return fmt.Errorf("%w: this node keeps the item at seq %d, so %d cannot replace it", ErrConflict, old.item.Seq, item.Seq)
	}
	return nil
}

func (c *core) keepItem(item *Item) {
	hash := item.Hash()
	if old := c.keeper.items[hash]; old != nil {
		if *old.item == *item {
			return
		}
		c.release(old)
	}
	c.adopt(&kept{Announcement: Announcement{InfoHash: hash}, item: item})
}

// Items lists what the node republishes, by hash.
func (n *Node) Items() []KeptItem {
	var all []kept
	n.step(func(c *core) {
		for _, k := range c.keeper.items {
			all = append(all, *k)
		}
	})
	slices.SortFunc(all, func(a, b kept) int { return a.InfoHash.Compare(b.InfoHash) })
	items := make([]KeptItem, len(all))
	for i, k := range all {
		items[i] = KeptItem{*k.item, k.last, k.due}
	}
	return items
}

// WithdrawItem stops republishing the item at hash. Its holders serve it until
// it expires, within two hours, unless somebody else republishes it.
func (n *Node) WithdrawItem(_ context.Context, hash ID) (err error) {
	n.step(func(c *core) {
		switch k := c.keeper.items[hash]; {
		case c.closed:
			err = ErrClosed
		case k == nil:
			err = fmt.Errorf("item %s: %w", hash, ErrNotKept)
		default:
			c.release(k)
		}
	})
	return err
}
