package kbucket

import (
	"iter"
	"slices"
	"sort"
)

// A tree holds slots with distinct IDs, and lists them by distance from any
// target without comparing distances.
//
// It is a crit-bit tree over a sorted array. Each fork divides the IDs below
// it at the first bit where they differ, so all those on the target's side of
// that bit are nearer than all those on the other. A change rebuilds the forks
// in one pass; a table is read thousands of times for each change.
type tree struct {
	slots []slot // in order of ID
	forks []fork // forks[i] parts slots[i] from slots[i+1]
	root  branch
}

type fork struct {
	side [2]branch // where the IDs with 0, and with 1, at bit are
	bit  uint8
}

// A branch is the index of a fork or, if negative, the complement of the index
// of a slot. A table has at most 1,368 slots.
type branch int16

// sides returns the branch that is nearer to target, and the other one.
func (f *fork) sides(target *ID) (near, far branch) {
	bit := target[f.bit/8] >> (7 - f.bit%8) & 1
	return f.side[bit], f.side[bit^1]
}

// find returns the slot that has id, or nil. Any change invalidates it.
func (t *tree) find(id *ID) *slot {
	if len(t.slots) == 0 {
		return nil
	}
	at := t.root
	for at >= 0 {
		at, _ = t.forks[at].sides(id)
	}
	if s := &t.slots[^at]; *s.id() == *id {
		return s
	}
	return nil
}

// nearest yields every slot, the nearest to target first.
func (t *tree) nearest(target *ID) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		// Forks on one path have distinct bits, which bounds the stack.
		var pending [idBits]branch
		pending[0] = t.root
		for n := min(1, len(t.slots)); n > 0; {
			n--
			at := pending[n]
			for ; at >= 0; n++ {
				at, pending[n] = t.forks[at].sides(target)
			}
			if !yield(&t.slots[^at]) {
				return
			}
		}
	}
}

// search returns the index at which id is, or belongs.
func (t *tree) search(id *ID) int {
	return sort.Search(len(t.slots), func(i int) bool { return t.slots[i].id().Compare(*id) >= 0 })
}

func (t *tree) insert(s *slot) {
	t.slots = slices.Insert(t.slots, t.search(s.id()), *s)
	t.rebuild()
}

func (t *tree) delete(id *ID) {
	i := t.search(id)
	t.slots = slices.Delete(t.slots, i, i+1)
	t.rebuild()
}

// rebuild adds the slots from left to right. Each new fork belongs on the
// tree's right edge, above every fork there that has a later bit.
func (t *tree) rebuild() {
	t.forks, t.root = t.forks[:0], ^0
	edge := make([]branch, 0, idBits)
	for i := range len(t.slots) - 1 {
		at := branch(i)
		f := fork{
			side: [2]branch{^at, ^(at + 1)},
			bit:  uint8(t.slots[i].id().SharedBits(*t.slots[i+1].id())),
		}
		for len(edge) > 0 && t.forks[edge[len(edge)-1]].bit > f.bit {
			f.side[0], edge = edge[len(edge)-1], edge[:len(edge)-1]
		}
		if len(edge) == 0 {
			t.root = at
		} else {
			t.forks[edge[len(edge)-1]].side[1] = at
		}
		t.forks, edge = append(t.forks, f), append(edge, at)
	}
}
