package bloomstore

import (
	"fmt"
	"net/netip"
	"time"
	"unsafe"

	"github.com/twinkad/twinkad/kbucket"
)

// BEP 44's limits.
const (
	maxValueLen = 1000
	maxSaltLen  = 64
)

// An Item is a BEP 44 value. The store verifies nothing about it but its size.
type Item struct {
	Target    kbucket.ID
	Value     []byte // bencoded
	Mutable   bool
	PublicKey [32]byte
	Signature [64]byte
	Salt      []byte
	Seq       int64
	Stamp     time.Time     // as in a Record
	TTL       time.Duration // as in a Record
	Source    netip.Addr    // who put it
}

// A storedItem owns its Value and Salt.
type storedItem struct {
	Item
	account *int64 // where its size is charged, if it is
}

// bytes allows an eighth for the allocator's rounding.
func (it *Item) bytes() int64 {
	return int64(unsafe.Sizeof(storedItem{})) + int64(len(it.Value)+len(it.Salt))*9/8
}

// PutItem stores a copy of it, in place of any item with the same target. The
// caller has checked its signature, seq and cas. An item that has expired is
// ignored. One that is new, or larger than the one it replaces, can get
// [ErrFull] or [ErrShare], as in [Store.Add].
func (s *Store) PutItem(it Item, now time.Time) error {
	if len(it.Value) > maxValueLen || len(it.Salt) > maxSaltLen {
		return fmt.Errorf("%w: the item has a value of %d bytes and a salt of %d; the limits are %d and %d",
			ErrInvalid, len(it.Value), len(it.Salt), maxValueLen, maxSaltLen)
	}
	l, err := newLease(it.Stamp, it.TTL)
	if err != nil || l.expired(instantOf(now)) {
		return err
	}
	h := s.table.hash(&it.Target)
	_, e := s.table.findHashed(h, &it.Target, itemSpace)
	account, err := s.admitItem(e, &it)
	if err != nil {
		return err
	}
	if e == nil {
		e = s.table.insert(h, &it.Target)
		e.kind, e.word = itemEntry, uint32(s.items.len)
		s.items.push()
	} else {
		s.countItem(s.itemOf(e), -1)
	}
	stored := s.itemOf(e)
	it.Value, it.Salt = copyOver(stored.Value, it.Value), copyOver(stored.Salt, it.Salt)
	it.Stamp, it.TTL = l.stamp(), l.ttl()
	*stored = storedItem{it, account}
	s.countItem(stored, +1)
	e.lease = l
	s.changes.Items++
	s.sweep.expect(l.end())
	return nil
}

// admitItem is admit for an item that takes the place of e's, if e is not nil.
func (s *Store) admitItem(e *entry, it *Item) (account *int64, err error) {
	if e == nil {
		return s.admit(it.Source, keyBytes+it.bytes())
	}
	old := s.itemOf(e)
	if growth := it.bytes() - old.bytes(); growth > 0 {
		return s.admit(it.Source, growth)
	}
	return old.account, nil
}

// countItem adds the size of it to the totals, or with a sign of -1 takes it off.
func (s *Store) countItem(it *storedItem, sign int64) {
	s.outside += sign * it.bytes()
	if it.account != nil {
		*it.account += sign * it.bytes()
	}
}

// copyOver returns a copy of src, in old if that fits exactly, as it does when
// an item is renewed.
func copyOver(old, src []byte) []byte {
	switch len(src) {
	case 0:
		return nil
	case len(old):
	default:
		old = make([]byte, len(src))
	}
	copy(old, src)
	return old
}

func (s *Store) itemOf(e *entry) *storedItem { return s.items.at(int(e.word)) }

// Item returns the unexpired item at target. Its slices are the store's: they
// are read-only, and valid until the store next changes.
func (s *Store) Item(target kbucket.ID, now time.Time) (Item, bool) {
	_, e := s.table.find(&target, itemSpace)
	if e == nil || e.lease.expired(instantOf(now)) {
		return Item{}, false
	}
	return s.itemOf(e).Item, true
}

// RemoveItem forgets the item at target, if there is one.
func (s *Store) RemoveItem(target kbucket.ID) {
	if i, e := s.table.find(&target, itemSpace); e != nil {
		s.removeItem(i)
		s.changes.Items++
	}
}

func (s *Store) removeItem(i int) {
	e := s.table.entries.at(i)
	s.countItem(s.itemOf(e), -1)
	if moved := s.items.remove(int(e.word)); moved != nil {
		_, owner := s.table.find(&moved.Target, itemSpace)
		owner.word = e.word
	}
	s.table.remove(i)
}

// ScanItems is [Store.Scan] for items. It looks at n of them at most.
func (s *Store) ScanItems(from Cursor, n int, now time.Time, visit func(Item)) (next Cursor, done bool) {
	return from.advance(s.items.len, n, func(i int) int {
		if it := s.items.at(i); now.Before(it.Stamp.Add(it.TTL)) {
			visit(it.Item)
		}
		return 1
	})
}
