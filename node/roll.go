package node

import (
	"fmt"
	"iter"
	"runtime"
	"slices"

	"github.com/twinkad/twinkad/node/internal/state"
)

// A roll is the announcements that a node keeps, or the items.
type roll struct {
	byKey    map[ID]*kept
	promised int // places held for those on their way to the disk

	limit int
	noun  string
}

func (r *roll) len() int { return len(r.byKey) }

// enrol commits changes whose apply puts keys on a roll. It holds their places
// meanwhile, since once they are on disk it is too late to refuse them.
func (n *Node) enrol(r *roll, keys []ID, changes iter.Seq[state.Change], apply func(*core)) (err error) {
	places := 0
	n.step(func(c *core) {
		if err = ErrClosed; !c.closed {
			places, err = r.promise(keys)
		}
	})
	if err != nil {
		return err
	}
	err = n.commit(changes, func(c *core) error {
		r.promised -= places
		apply(c)
		return nil
	})
	if err != nil {
		n.step(func(*core) { r.promised -= places })
	}
	return err
}

func (r *roll) promise(keys []ID) (places int, err error) {
	for _, key := range keys {
		if r.byKey[key] == nil {
			places++
		}
	}
	if places > 0 && r.len()+r.promised+places > r.limit {
		return 0, fmt.Errorf("%w: a node keeps at most %d %s", ErrLimit, r.limit, r.noun)
	}
	r.promised += places
	return places, nil
}

// listRoll copies a roll, in order of key. It lets go of the lock every so
// often, since a million entries take a good part of a second.
func listRoll[T any](n *Node, r *roll, view func(*kept) T, key func(T) ID) []T {
	const perHold = 2048
	n.mu.Lock()
	size := r.len()
	n.mu.Unlock()
	list := make([]T, 0, size+perHold)

	n.mu.Lock()
	for _, k := range r.byKey {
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
