package node

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/twinkad/twinkad/node/internal/state"
)

// durable reports whether what the node keeps published outlives it.
func (n *Node) durable() bool { return n.saved != nil && n.saved.Ledger != nil }

// commit is the only way to change what the node keeps published. On a durable
// node it first puts the changes on disk. Then, in the order in which they got
// there, it runs apply as a step, unless the node has closed.
func (n *Node) commit(changes iter.Seq[state.Change], apply func(*core) error) (err error) {
	step := func() {
		n.step(func(c *core) {
			if err = ErrClosed; !c.closed {
				err = apply(c)
			}
		})
	}
	if !n.durable() {
		step()
		return err
	}
	switch failure := n.saved.Ledger.Write(slices.Collect(changes), step); {
	case errors.Is(failure, fs.ErrClosed):
		return ErrClosed
	case failure != nil:
		return fmt.Errorf("%w: %w", ErrState, failure)
	}
	return err
}

func deleting(table state.Table, key ID) iter.Seq[state.Change] {
	return slices.Values([]state.Change{{Table: table, Key: key}})
}

// restoreKept reads the ledger. An announcement for a host that is no longer
// allowed stays there, in case it is again.
func (n *Node) restoreKept() error {
	s := n.saved
	var refusal error
	err := s.Ledger.Each(state.Announcements, func(infohash ID, value []byte) bool {
		a, ok := parseAnnouncement(infohash, value)
		if err := n.core.checkHost(a); err != nil {
			refusal = err
		} else {
			s.restored = append(s.restored, a)
		}
		return ok
	})
	if err == nil {
		err = s.Ledger.Each(state.Items, func(hash ID, value []byte) bool {
			item, ok := parseKeptItem(value)
			s.restoredItems = append(s.restoredItems, &item)
			return ok && item.Hash() == hash
		})
	}
	var reasons []string
	if refusal != nil {
		reasons = append(reasons, "some saved announcements are not being made: "+refusal.Error())
	}
	reasons = append(reasons, s.Stranded()...)
	if s.dormant = strings.Join(reasons, "; and "); s.dormant != "" {
		n.warn("not all that was kept is published", errors.New(s.dormant))
	}
	return err
}

// keeping saves each announcement as its port, a byte that is 1 for a seed,
// and its host if it has one.
func keeping(announcements []Announcement) iter.Seq[state.Change] {
	return func(yield func(state.Change) bool) {
		for _, a := range announcements {
			value := append(binary.BigEndian.AppendUint16(nil, a.Port), 0)
			if a.Seed {
				value[2] = 1
			}
			value, _ = a.Host.AppendBinary(value) // it never fails
			if !yield(state.Change{Table: state.Announcements, Key: a.InfoHash, Value: value}) {
				return
			}
		}
	}
}

func parseAnnouncement(infohash ID, value []byte) (a Announcement, ok bool) {
	if len(value) < 3 || value[2] > 1 {
		return a, false
	}
	a = Announcement{InfoHash: infohash, Port: binary.BigEndian.Uint16(value), Seed: value[2] == 1}
	err := a.Host.UnmarshalBinary(value[3:])
	return a, err == nil && a.Port != 0
}

// keepingItem saves an item as the length of its salt, the salt, and the rest
// as packItem has it.
func keepingItem(item *Item) iter.Seq[state.Change] {
	value := packItem(append([]byte{byte(len(item.Salt))}, item.Salt...), new(item.forStore()))
	return slices.Values([]state.Change{{Table: state.Items, Key: item.Hash(), Value: value}})
}

func parseKeptItem(value []byte) (Item, bool) {
	if len(value) == 0 || len(value) <= int(value[0]) {
		return Item{}, false
	}
	end := 1 + int(value[0])
	held, _, ok := unpackItem(value[end:])
	held.Salt = value[1:end]
	return itemFromStore(&held), ok
}
