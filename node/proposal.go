package node

import (
	"fmt"

	"github.com/twinkad/twinkad/krpc"
)

// A proposal is an item to be written, with what is known of the one that it replaces.
type proposal struct {
	reading
	item Item
	cas  krpc.Optional[int64]
}

// review judges the proposal after the survey. A replay needs no contest: the
// network has that item already.
func (p *proposal) review() (replay bool, err error) {
	switch best := p.best(); {
	case best == nil:
	case p.cas.Set && best.Seq != p.cas.Value:
		return false, fmt.Errorf("%w: the item is at seq %d, not %d", ErrConflict, best.Seq, p.cas.Value)
	case best.Item == p.item:
		return true, nil
	case best.Seq >= p.item.Seq:
		return false, supersededError{best.Item, p.item.Seq}
	}
	return false, nil
}

// A supersededError is the [ErrConflict] of a write whose seq is too low.
type supersededError struct {
	by  Item
	seq int64
}

func (e supersededError) Error() string {
	return fmt.Sprintf("%v: the item is at seq %d, so %d cannot replace it", ErrConflict, e.by.Seq, e.seq)
}

func (supersededError) Unwrap() error { return ErrConflict }

// verdict judges it after the contest, and wants a majority of the places.
// Rivals may not quite agree on which nodes those are, so where some have sided
// with another it wants two thirds. That no node took it is left to the caller.
func (p *proposal) verdict(won, lost, places int, refusal error) error {
	switch {
	case lost > 0 && (won < 2*lost || 2*won <= places):
		return fmt.Errorf("%w: another writer was first at %d of %d nodes", ErrConflict, lost, won+lost)
	case won > 0 && p.cas.Set && 2*won <= places:
		return fmt.Errorf("%w: only %d of %d nodes took it, too few to rule out another writer: %w", ErrNotStored, won, places, refusal)
	}
	return nil
}
