package kbucket

import (
	"encoding/binary"
	"hash/crc32"
	"net/netip"
)

// BEP 42 ties the top 21 bits of an ID to the node's address, so that a host
// cannot choose its place in the key space. The masks keep fewer bits of the
// wider networks, which limits what the owner of a large block can reach.
const (
	boundBits = 0xfffff800
	ipv4Mask  = 0x030f3fff
	ipv6Mask  = 0x0103070f1f3f7fff
)

// BoundTo returns a with its top 21 bits set as BEP 42 asks of a node at ip.
// The low three bits of a choose among the eight prefixes that ip may have.
func (a ID) BoundTo(ip netip.Addr) ID {
	high, _ := halves(ip)
	input, size := high&ipv6Mask, 8
	if ip.Is4() {
		input, size = uint64(number(ip)&ipv4Mask)<<32, 4
	}
	input |= uint64(a[idSize-1]&7) << 61

	// crc32.Checksum would move its input to the heap.
	table, crc := crc32.MakeTable(crc32.Castagnoli), ^uint32(0)
	for range size {
		crc = table[byte(crc)^byte(input>>56)] ^ crc>>8
		input <<= 8
	}
	binary.BigEndian.PutUint32(a[:], ^crc&boundBits|binary.BigEndian.Uint32(a[:])&^boundBits)
	return a
}

// ValidFor reports whether BEP 42 lets a node at ip use this ID. An address
// that is not [Global] may use any.
func (a ID) ValidFor(ip netip.Addr) bool {
	return ScopeOf(ip) != Global || a.BoundTo(ip) == a
}
