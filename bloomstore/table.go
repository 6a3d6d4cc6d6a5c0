package bloomstore

import (
	"math/bits"
	"unsafe"

	"github.com/dchest/siphash"

	"github.com/twinkad/twinkad/kbucket"
)

const (
	// bucketLoad is the mean number of keys to a bucket and its Bloom block.
	// With maxStale, it keeps false positives under 0.5% at their worst, which
	// is when about half of the buckets have split.
	bucketLoad = 28
	// maxStale is how many departed keys make it worth rebuilding a Bloom block.
	maxStale = 8
	// chainsPerBucket makes a bucket two cache lines, with chains of about one.
	chainsPerBucket = 31

	entryBytes  = int64(unsafe.Sizeof(entry{}))
	bucketBytes = int64(unsafe.Sizeof(bucket{}) + unsafe.Sizeof(bloomBlock{}))
	// keyBytes is the most that one more key adds to a table.
	keyBytes = entryBytes + bucketBytes
)

// An entry is a key and either its one record or the place of what it holds.
type entry struct {
	key  kbucket.ID
	next link

	lease lease  // of a lone record or an item
	word  uint32 // a lone record's IPv4 address; else a position in Store.swarms or Store.items
	port  uint16 // of a lone record
	flags flags  // of a lone record
	kind  kind
}

type kind uint8

const (
	loneEntry kind = iota
	swarmEntry
	itemEntry
)

// A space is a set of keys. An infohash and an item's target may be equal, and
// are different keys all the same.
type space bool

const (
	peerSpace space = false
	itemSpace space = true
)

func (e *entry) space() space { return e.kind == itemEntry }

// A link is an entry's position plus one. Zero ends a chain.
type link uint32

func linkTo(i int) link      { return link(i + 1) }
func (l link) position() int { return int(l) - 1 }

// A bucket holds the keys that one Bloom block stands for.
type bucket struct {
	chains [chainsPerBucket]link
	stale  uint32 // keys that have left, but whose bits are still in the block
}

// A hash chooses a key's bucket with its low half, and its chain with the high.
type hash uint64

func (h hash) chain() int { return int(h >> 32 * chainsPerBucket >> 32) }

type hashKey [2]uint64

func (k hashKey) sum(b []byte) hash { return hash(siphash.Hash(k[0], k[1], b)) }

// A table finds entries by key, with linear hashing: it gains or loses one
// bucket at a time, so its memory follows the number of keys with no steps.
//
// The entries are dense, and one only ever moves from the last position to a
// lower one. So a walk from the top down misses none, whatever changes meanwhile.
type table struct {
	key     hashKey
	entries chunked[entry]
	buckets chunked[bucket]
	blocks  chunked[bloomBlock] // apart from the buckets, so that they stay in cache
}

func newTable(key hashKey) table {
	t := table{key: key}
	t.buckets.push()
	t.blocks.push()
	return t
}

func (t *table) bytes() int64 {
	return int64(t.entries.len)*entryBytes + int64(t.buckets.len)*bucketBytes
}

func (t *table) hash(key *kbucket.ID) hash { return t.key.sum(key[:]) }

// bucketOf takes as many low bits of h as name a bucket that exists.
func (t *table) bucketOf(h hash) int {
	mask := uint32(1)<<bits.Len32(uint32(t.buckets.len)) - 1
	b := uint32(h) & mask
	if b >= uint32(t.buckets.len) {
		b &= mask >> 1
	}
	return int(b)
}

// find returns key's position and entry, or a nil entry. An entry is valid
// until the next insert or remove.
func (t *table) find(key *kbucket.ID, in space) (int, *entry) {
	return t.findHashed(t.hash(key), key, in)
}

func (t *table) findHashed(h hash, key *kbucket.ID, in space) (int, *entry) {
	b := t.bucketOf(h)
	if !t.blocks.at(b).mayHave(h) {
		return 0, nil
	}
	return t.search(b, h, key, in)
}

// search is the part of find that the Bloom index saves.
func (t *table) search(b int, h hash, key *kbucket.ID, in space) (int, *entry) {
	for l := t.buckets.at(b).chains[h.chain()]; l != 0; {
		e := t.entries.at(l.position())
		if e.key == *key && e.space() == in {
			return l.position(), e
		}
		l = e.next
	}
	return 0, nil
}

// insert adds an entry for key, which has hash h, for the caller to fill in.
func (t *table) insert(h hash, key *kbucket.ID) *entry {
	if t.entries.len >= t.buckets.len*bucketLoad {
		t.split()
	}
	e := t.entries.push()
	e.key = *key
	t.attach(h, t.entries.len-1)
	return e
}

// remove drops the entry at position i. The last entry takes its place.
func (t *table) remove(i int) {
	b, from := t.linkOf(i)
	*from = t.entries.at(i).next
	if last := t.entries.len - 1; i != last {
		_, from = t.linkOf(last)
		*from = linkTo(i)
	}
	t.entries.remove(i)

	home := t.buckets.at(b)
	if home.stale++; home.stale == maxStale {
		t.reattach(t.detach(b))
	}
	if t.buckets.len > 1 && t.entries.len < t.buckets.len*bucketLoad/2 {
		t.merge()
	}
}

// linkOf returns the bucket of the entry at position i, and the link that
// leads to it.
func (t *table) linkOf(i int) (b int, from *link) {
	h := t.hash(&t.entries.at(i).key)
	b = t.bucketOf(h)
	from = &t.buckets.at(b).chains[h.chain()]
	for *from != linkTo(i) {
		from = &t.entries.at(from.position()).next
	}
	return b, from
}

// split adds a bucket, which takes half the keys of an earlier one.
func (t *table) split() {
	n := t.buckets.len
	parent := t.detach(n &^ (1 << (bits.Len(uint(n)) - 1)))
	t.buckets.push()
	t.blocks.push()
	t.reattach(parent)
}

// merge undoes the latest split.
func (t *table) merge() {
	last := t.detach(t.buckets.len - 1)
	t.buckets.pop()
	t.blocks.pop()
	t.reattach(last)
}

// detach empties bucket b and its Bloom block, and returns what it held.
func (t *table) detach(b int) bucket {
	held := *t.buckets.at(b)
	*t.buckets.at(b), *t.blocks.at(b) = bucket{}, bloomBlock{}
	return held
}

// reattach puts each entry of a detached bucket where it now belongs.
func (t *table) reattach(held bucket) {
	for _, l := range held.chains {
		for l != 0 {
			i := l.position()
			e := t.entries.at(i)
			l = e.next
			t.attach(t.hash(&e.key), i)
		}
	}
}

func (t *table) attach(h hash, i int) {
	b := t.bucketOf(h)
	t.blocks.at(b).add(h)
	head := &t.buckets.at(b).chains[h.chain()]
	t.entries.at(i).next, *head = *head, linkTo(i)
}
