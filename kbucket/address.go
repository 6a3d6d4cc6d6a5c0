package kbucket

import (
	"encoding/binary"
	"net/netip"
)

// A Family is a version of IP. Each has a DHT of its own (BEP 32).
type Family uint8

// The families, numbered to index an array of two.
const (
	IPv4 Family = iota
	IPv6
)

// Sizes of a compact address: the IP, then the port.
const (
	addrSize4 = 4 + 2
	addrSize6 = 16 + 2
)

// FamilyOf returns the family of ip. A v4-mapped address counts as IPv6.
func FamilyOf(ip netip.Addr) Family {
	if ip.Is4() {
		return IPv4
	}
	return IPv6
}

// String returns "IPv4" or "IPv6".
func (f Family) String() string {
	if f == IPv4 {
		return "IPv4"
	}
	return "IPv6"
}

// AddrSize returns the size of a compact address: 6 or 18 bytes.
func (f Family) AddrSize() int {
	if f == IPv4 {
		return addrSize4
	}
	return addrSize6
}

// ContactSize returns the size of a compact contact: 26 or 38 bytes.
func (f Family) ContactSize() int { return idSize + f.AddrSize() }

// A Scope says how far away an address keeps its meaning. A wider scope
// compares greater.
type Scope uint8

// The scopes, from narrowest to widest.
const (
	Unusable Scope = iota // names no single host that a compact address can reach
	Loopback              // this host
	Local                 // a private network
	Global                // the internet, documentation ranges included
)

// ScopeOf returns the scope of ip. IPv6 link-local addresses are Unusable
// because the wire has no room for their zone, and v4-mapped ones because they
// would carry one family into the other's DHT.
func ScopeOf(ip netip.Addr) Scope {
	if ip.Is4() {
		return scopeOf4(number(ip))
	}
	high, low := halves(ip)
	switch {
	case high == 0 && low == 1:
		return Loopback
	case high == 0, high>>56 == 0xff, high>>54 == 0xfe80>>6:
		return Unusable
	case high>>57 == 0xfc>>1, high>>54 == 0xfec0>>6:
		return Local
	}
	return Global
}

func scopeOf4(ip uint32) Scope {
	first, second := byte(ip>>24), byte(ip>>16)
	switch {
	case first == 0, first >= 224:
		return Unusable
	case first == 127:
		return Loopback
	case first == 10,
		first == 100 && second&0xc0 == 64,
		first == 169 && second == 254,
		first == 172 && second&0xf0 == 16,
		first == 192 && second == 168:
		return Local
	}
	return Global
}

// number returns an IPv4 address as a number.
func number(ip netip.Addr) uint32 {
	b := ip.As4()
	return binary.BigEndian.Uint32(b[:])
}

// halves returns an IPv6 address as two numbers.
func halves(ip netip.Addr) (high, low uint64) {
	b := ip.As16()
	return binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])
}

// subnetBits is the smallest block that is commonly routed to one owner.
func (f Family) subnetBits() int {
	if f == IPv4 {
		return 24
	}
	return 64
}

// Subnet returns the /24 or /64 that holds ip.
func Subnet(ip netip.Addr) netip.Prefix {
	return netip.PrefixFrom(ip, FamilyOf(ip).subnetBits()).Masked()
}

// AppendAddr appends the compact form of addr: 6 bytes for IPv4, else 18.
func AppendAddr(dst []byte, addr netip.AddrPort) []byte {
	if ip := addr.Addr(); ip.Is4() {
		dst = binary.BigEndian.AppendUint32(dst, number(ip))
	} else {
		high, low := halves(ip)
		dst = binary.BigEndian.AppendUint64(dst, high)
		dst = binary.BigEndian.AppendUint64(dst, low)
	}
	return binary.BigEndian.AppendUint16(dst, addr.Port())
}

// ParseAddr reads a compact address, and reports whether it had 6 or 18 bytes.
// A v4-mapped address stays mapped.
func ParseAddr(compact []byte) (netip.AddrPort, bool) {
	var ip netip.Addr
	switch len(compact) {
	case addrSize4:
		ip = netip.AddrFrom4([4]byte(compact))
	case addrSize6:
		ip = netip.AddrFrom16([16]byte(compact))
	default:
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(compact[len(compact)-2:])), true
}

// A Contact is a node's ID and the address at which it listens.
type Contact struct {
	ID   ID
	Addr netip.AddrPort
}

// AppendCompact appends the compact form of c: its ID, then its address.
func (c Contact) AppendCompact(dst []byte) []byte {
	return AppendAddr(append(dst, c.ID[:]...), c.Addr)
}

// ParseContact reads a compact contact, and reports whether it had 26 or 38 bytes.
func ParseContact(compact []byte) (Contact, bool) {
	if len(compact) < idSize {
		return Contact{}, false
	}
	addr, ok := ParseAddr(compact[idSize:])
	if !ok {
		return Contact{}, false
	}
	return Contact{ID: ID(compact), Addr: addr}, true
}
