package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twinkad/twinkad/node/internal/state"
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
// difference is [ErrConflict]. If the network turns out to have a higher seq,
// the node keeps that instead, and so never brings an old value back.
//
// A serving node with a state folder has it on disk first, and goes on
// republishing it after a restart.
func (n *Node) KeepItem(item Item) error {
	if err := item.Check(); err != nil {
		return err
	}
	return n.changeKeptItem(&item, func(old *kept) error { return mayReplace(old, &item) })
}

// changeKeptItem keeps item, unless allowed objects to what is kept now.
func (n *Node) changeKeptItem(item *Item, allowed func(old *kept) error) (err error) {
	hash, items := item.Hash(), &n.core.keeper.items
	turn := n.itemTurn(hash)
	turn.Lock()
	defer turn.Unlock()
	if n.step(func(*core) { err = allowed(items.byKey[hash]) }); err != nil {
		return err
	}
	return n.enrol(items, []ID{hash}, keepingItem(item), func(c *core) { c.keepItem(item) })
}

func mayReplace(old *kept, item *Item) error {
	if old != nil && *old.item != *item && old.item.Seq >= item.Seq {
		return fmt.Errorf("%w: this node keeps the item at seq %d, so %d cannot replace it", ErrConflict, old.item.Seq, item.Seq)
	}
	return nil
}

// itemTurn is held from the check of a change to a kept item until it is made,
// so that a lower seq cannot overtake a higher on the way to the disk.
func (n *Node) itemTurn(hash ID) *sync.Mutex { return &n.itemTurns[int(hash[0])%len(n.itemTurns)] }

// followUpdate takes the outcome of an item's round.
func (c *core) followUpdate(outcome error) {
	if update, ok := errors.AsType[supersededError](outcome); ok {
		c.out.errands = append(c.out.errands, func(n *Node) {
			// If this fails, the next round finds the update again.
			_ = n.changeKeptItem(&update.by, func(old *kept) error {
				if old == nil { // it has been withdrawn meanwhile
					return ErrNotKept
				}
				return mayReplace(old, &update.by)
			})
		})
	}
}

func (c *core) keepItem(item *Item) {
	hash := item.Hash()
	if old := c.keeper.items.byKey[hash]; old != nil {
		if *old.item == *item {
			return
		}
		c.release(old)
	}
	c.adopt(&kept{Announcement: Announcement{InfoHash: hash}, item: item})
}

// Items lists what the node republishes, by hash.
func (n *Node) Items() []KeptItem {
	all := listRoll(n, &n.core.keeper.items, func(k *kept) kept { return *k }, func(k kept) ID { return k.InfoHash })
	items := make([]KeptItem, len(all))
	for i, k := range all {
		items[i] = KeptItem{*k.item, k.last, k.turn.Due()}
	}
	return items
}

// WithdrawItem stops republishing the item at hash. Its holders serve it until
// it expires, within two hours, unless somebody else republishes it.
func (n *Node) WithdrawItem(_ context.Context, hash ID) error {
	turn := n.itemTurn(hash)
	turn.Lock()
	defer turn.Unlock()
	return n.commit(deleting(state.Items, hash), func(c *core) error {
		k := c.keeper.items.byKey[hash]
		if k == nil {
			return fmt.Errorf("item %s: %w", hash, ErrNotKept)
		}
		c.release(k)
		return nil
	})
}
