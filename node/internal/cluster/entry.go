package cluster

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"time"

	"github.com/dchest/siphash"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
)

// An EntryKind says which [Shelf] an entry belongs on.
type EntryKind uint8

// An Entry is the unit that is placed, handed on and repaired. The cluster does
// not look inside its body.
type Entry struct {
	Kind   EntryKind
	Single bool // it has no twin placement
	Key    kbucket.ID
	Stamp  time.Time     // kept to the millisecond
	TTL    time.Duration // kept to the second
	Body   []byte        // at most maxEntryBody
}

const (
	entryHeaderSize = 1 + 1 + 20 + 8 + 4 + 2
	// maxEntryBody is the most that an entry can carry in one datagram.
	maxEntryBody = maxBody - entryHeaderSize
)

// ErrInvalid is what a [Shelf] returns for a body that it cannot accept.
var ErrInvalid = errors.New("the entry is not valid")

// ErrOutbid is what a [Shelf] returns for a conditional write that came too late,
// or for one that is contradicted by a later entry.
var ErrOutbid = errors.New("a write with a later stamp stands; if none was made since, check that the hosts' clocks agree")

// A Shelf keeps the entries of one kind. Whatever order it is given a set of
// entries in, it must end up with the same ones, or repair will never rest.
type Shelf interface {
	Kind() EntryKind
	// Len counts the entries, expired or not.
	Len() int
	// Merge stores an entry unless it has one that supersedes it. From is the
	// machine that sent it, and is zero for this one. The body is not kept.
	Merge(e Entry, from netip.Addr, now time.Time) (changed bool, err error)
	// Drop removes an entry, unless another has superseded it.
	Drop(e Entry, now time.Time)
	// Scan visits about n entries, as [bloomstore.Store.Scan] does. A body is
	// valid only during its visit.
	Scan(from bloomstore.Cursor, n int, now time.Time, visit func(Entry)) (next bloomstore.Cursor, done bool)
}

func (e *Entry) expiry() time.Time { return e.Stamp.Add(e.TTL) }

func (e *Entry) append(dst []byte) []byte {
	dst = append(appendBool(append(dst, byte(e.Kind)), e.Single), e.Key[:]...)
	dst = appendSeconds(binary.BigEndian.AppendUint64(dst, uint64(e.Stamp.UnixMilli())), e.TTL)
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(e.Body))), e.Body...)
}

// hash stands for this version of the entry in tallies and inquiries.
func (e *Entry) hash() uint64 {
	var buffer [64]byte // enough for a peer
	return siphash.Hash(0, 0, e.append(buffer[:0]))
}

func (r *reader) entry() Entry {
	return Entry{
		Kind: EntryKind(r.uint8()), Single: r.bool(), Key: r.id(),
		Stamp: time.UnixMilli(int64(r.uint64())), TTL: r.seconds(), Body: r.bytes(int(r.uint16())),
	}
}

func (c *Cluster) shelf(kind EntryKind) Shelf {
	for _, s := range c.config.Shelves {
		if s.Kind() == kind {
			return s
		}
	}
	return nil
}

// held counts the entries on all shelves.
func (c *Cluster) held() (n int) {
	for _, s := range c.config.Shelves {
		n += s.Len()
	}
	return n
}
