// Package kbucket is the geometry of the Mainline DHT: IDs and their XOR
// distance, contacts in their compact wire form, and the routing table.
//
// It has no sockets, clocks or goroutines. Callers supply the time and the
// randomness, so a run can be replayed.
package kbucket

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"math/rand/v2"
)

const (
	idSize = 20
	idBits = 8 * idSize
)

// An ID is a point in the 160-bit key space: a node's ID, an infohash or an
// item's target. Bit 0 is the top bit of the first byte.
type ID [idSize]byte

// ParseID reads 40 hexadecimal digits, in either case.
func ParseID(digits string) (ID, error) {
	var id ID
	if len(digits) != hex.EncodedLen(idSize) {
		return ID{}, fmt.Errorf("an ID is 40 hex digits, not %d characters", len(digits))
	}
	if _, err := hex.Decode(id[:], []byte(digits)); err != nil {
		return ID{}, fmt.Errorf("an ID is 40 hex digits, not %q", digits)
	}
	return id, nil
}

// RandomID draws an ID uniformly from the key space.
func RandomID(rng *rand.Rand) ID {
	var id ID
	binary.BigEndian.PutUint64(id[0:], rng.Uint64())
	binary.BigEndian.PutUint64(id[8:], rng.Uint64())
	binary.BigEndian.PutUint32(id[16:], rng.Uint32())
	return id
}

// String returns the ID in lower-case hexadecimal.
func (a ID) String() string { return hex.EncodeToString(a[:]) }

// MarshalText returns the ID in lower-case hexadecimal.
func (a ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, a[:]), nil }

// UnmarshalText reads what [ParseID] does, and leaves a unchanged on error.
func (a *ID) UnmarshalText(text []byte) error {
	id, err := ParseID(string(text))
	if err != nil {
		return err
	}
	*a = id
	return nil
}

// Xor returns the distance between a and b.
func (a ID) Xor(b ID) ID {
	order := binary.NativeEndian
	order.PutUint64(a[0:], order.Uint64(a[0:])^order.Uint64(b[0:]))
	order.PutUint64(a[8:], order.Uint64(a[8:])^order.Uint64(b[8:]))
	order.PutUint32(a[16:], order.Uint32(a[16:])^order.Uint32(b[16:]))
	return a
}

// Compare orders IDs as big-endian numbers, returning -1, 0 or +1.
func (a ID) Compare(b ID) int { return bytes.Compare(a[:], b[:]) }

// CompareDistance is negative if x is nearer to a than y is, positive if it
// is farther, and zero only if x and y are the same ID.
func (a ID) CompareDistance(x, y ID) int {
	if order := cmp.Compare(a.Prefix()^x.Prefix(), a.Prefix()^y.Prefix()); order != 0 {
		return order
	}
	return a.Xor(x).Compare(a.Xor(y))
}

// SharedBits returns the length of the common prefix of a and b, from 0 to 160.
func (a ID) SharedBits(b ID) int {
	if differ := a.Prefix() ^ b.Prefix(); differ != 0 {
		return bits.LeadingZeros64(differ)
	}
	for i := 8; i < idSize; i++ {
		if differ := a[i] ^ b[i]; differ != 0 {
			return 8*i + bits.LeadingZeros8(differ)
		}
	}
	return idBits
}

// Prefix returns the first 64 bits, which tell apart all IDs but those that
// were chosen to collide.
func (a ID) Prefix() uint64 { return binary.BigEndian.Uint64(a[:]) }

// Flip returns a with one bit, from 0 to 159, inverted.
func (a ID) Flip(bit int) ID {
	a[bit/8] ^= 0x80 >> (bit % 8)
	return a
}

// RandomAt draws an ID that shares exactly depth bits with a. From depth 160
// on, that is a itself.
func (a ID) RandomAt(depth int, rng *rand.Rand) ID {
	if depth >= idBits {
		return a
	}
	distance := RandomID(rng)
	clear(distance[:depth/8])
	first := byte(0x80) >> (depth % 8)
	distance[depth/8] = first | distance[depth/8]&(first-1)
	return a.Xor(distance)
}
