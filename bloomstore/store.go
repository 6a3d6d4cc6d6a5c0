// Package bloomstore holds what a DHT node stores for others: the peers of
// each infohash, and BEP 44 items.
//
// Every key has one 40-byte entry in a dense table, behind a Bloom index that
// answers most reads, which are misses, from one cache line. A key with a
// single IPv4 peer, the usual case, fits in its entry. Any other entry refers
// to an item, or to a swarm: a sorted array of 32-byte records. Neither entries
// nor records hold pointers. The table grows and shrinks a bucket at a time, so
// no call is slow, however much is stored.
//
// A Store has no clock, goroutine or lock. The caller passes the time, calls
// [Store.Maintain] when asked to, and makes one call at a time.
package bloomstore

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math/rand/v2"
)

const (
	defaultMemoryLimit = 256 << 20
	// MaxMemoryLimit keeps every position in the table within 31 bits.
	MaxMemoryLimit = 64 << 30
)

// The reasons for which a Store declines a record or an item. What it already
// holds is unaffected.
var (
	ErrFull      = errors.New("the store has reached its memory limit")
	ErrShare     = errors.New("this source already has its share of the store")
	ErrSwarmFull = errors.New("this key already has as many peers as are kept")
	ErrInvalid   = errors.New("cannot be stored")
)

// Config sets up a Store.
type Config struct {
	// MemoryLimit bounds [Stats.Bytes]. The default is 256 MiB, the most 64 GiB.
	MemoryLimit int64
	// Seed keys the hashing and drives the sampling: the same seed gives the
	// same run. Whoever knows it can choose keys that collide, so a store that
	// faces a network needs a random one.
	Seed [32]byte
}

// A Store holds records and items until they expire.
type Store struct {
	table  table
	swarms chunked[swarm]
	items  chunked[storedItem]

	records int   // in entries and in swarms
	outside int64 // bytes of swarms and items
	limit   int64
	shares  shares
	sweep   sweep
	random  *rand.Rand
	changes Changes
}

// New returns an empty Store, which takes under a kilobyte.
func New(c Config) *Store {
	if c.MemoryLimit <= 0 {
		c.MemoryLimit = defaultMemoryLimit
	}
	secret := sha256.Sum256(c.Seed[:])
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(secret[8*i:]) }
	key := hashKey{word(0), word(1)}
	return &Store{
		table:  newTable(key),
		limit:  min(c.MemoryLimit, MaxMemoryLimit),
		shares: shares{key: key},
		sweep:  sweep{due: never},
		random: rand.New(rand.NewPCG(word(2), word(3))),
	}
}

// Stats says how much a Store holds. What has expired counts until
// [Store.Maintain] has swept it.
type Stats struct {
	Keys    int // that have records
	Records int // tombstones included
	Items   int
	Bytes   int64 // in use; partly filled chunks add up to a megabyte or so
	Limit   int64
}

// Stats reports the store's size, in constant time.
func (s *Store) Stats() Stats {
	return Stats{
		Keys:    s.table.entries.len - s.items.len,
		Records: s.records,
		Items:   s.items.len,
		Bytes:   s.bytes(),
		Limit:   s.limit,
	}
}

// Changes counts the calls that may have changed a Store. Expiry is no change.
type Changes struct{ Records, Items uint64 }

// Changes tells whoever keeps a copy of the store whether it is out of date.
func (s *Store) Changes() Changes { return s.changes }

func (s *Store) bytes() int64 { return s.table.bytes() + s.outside }
