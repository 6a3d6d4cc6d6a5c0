package bloomstore

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// A Record says that a peer has a torrent, or no longer has it.
type Record struct {
	Key kbucket.ID
	// Peer is kept without a zone, and as IPv4 if it is IPv4-mapped. An
	// unspecified IP means this host, whose address the caller fills in.
	Peer netip.AddrPort
	Seed bool
	// Stamp is when it was announced, kept to the millisecond. Of two records
	// for one key and peer the later wins; on a tie, a withdrawal, then the
	// longer TTL, then a fixed order. So replicas agree in any order of arrival.
	Stamp time.Time
	// TTL is how long after Stamp it expires, rounded up to a second. Zero
	// means DefaultTTL.
	TTL time.Duration
	// Withdrawn makes it a tombstone, which is never listed or counted as a
	// peer, and beats older records until it expires.
	Withdrawn bool
	// Single marks a key that is announced without its twin. The store only
	// keeps it.
	Single bool
}

type flags uint8

const (
	seedFlag flags = 1 << iota
	singleFlag
	withdrawnFlag
	chargedFlag // it counts towards its source's share
)

func flagIf(set bool, f flags) flags {
	if set {
		return f
	}
	return 0
}

type role uint8

const (
	leecher role = iota
	seed
	tombstone
	roleCount
)

func (f flags) role() role {
	switch {
	case f&withdrawnFlag != 0:
		return tombstone
	case f&seedFlag != 0:
		return seed
	}
	return leecher
}

// A rank sorts members by family, then role, then scope, so that the leechers
// or the seeds that a query may be given lie side by side.
type rank uint8

func rankOf(f kbucket.Family, r role, s kbucket.Scope) rank {
	return rank(f)<<4 | rank(r)<<2 | rank(s)
}

func (r rank) family() kbucket.Family { return kbucket.Family(r >> 4) }
func (r rank) scope() kbucket.Scope   { return kbucket.Scope(r & 3) }
func (r rank) as(other role) rank     { return rankOf(r.family(), other, r.scope()) }

// reach is the widest scope in which ip may be listed.
func reach(ip netip.Addr) kbucket.Scope {
	if ip.IsUnspecified() {
		return kbucket.Global
	}
	return kbucket.ScopeOf(ip)
}

// A member is a record without its key, in 32 bytes.
type member struct {
	lease  lease
	hi, lo uint64     // the IP; IPv4 is the low half of lo
	bits   scrapeBits // set once it is in a swarm
	port   uint16
	flags  flags
	rank   rank
}

func (r *Record) member() (member, error) {
	if !r.Peer.IsValid() {
		return member{}, fmt.Errorf("%w: the record has no peer address", ErrInvalid)
	}
	l, err := newLease(r.Stamp, r.TTL)
	f := flagIf(r.Seed, seedFlag) | flagIf(r.Single, singleFlag) | flagIf(r.Withdrawn, withdrawnFlag)
	return newMember(r.Peer, l, f), err
}

func newMember(peer netip.AddrPort, l lease, f flags) member {
	ip := peer.Addr().Unmap().WithZone("")
	m := member{lease: l, port: peer.Port(), flags: f, rank: rankOf(kbucket.FamilyOf(ip), f.role(), reach(ip))}
	if ip.Is4() {
		b := ip.As4()
		m.lo = uint64(binary.BigEndian.Uint32(b[:]))
	} else {
		b := ip.As16()
		m.hi, m.lo = binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])
	}
	return m
}

func ipv4(word uint32) netip.Addr {
	var b [4]byte
	binary.BigEndian.PutUint32(b[:], word)
	return netip.AddrFrom4(b)
}

func (m *member) ip() netip.Addr {
	if m.rank.family() == kbucket.IPv4 {
		return ipv4(uint32(m.lo))
	}
	var b [16]byte
	binary.BigEndian.PutUint64(b[:8], m.hi)
	binary.BigEndian.PutUint64(b[8:], m.lo)
	return netip.AddrFrom16(b)
}

func (m *member) peer() netip.AddrPort { return netip.AddrPortFrom(m.ip(), m.port) }

func (m *member) record(key kbucket.ID) Record {
	return Record{
		Key:       key,
		Peer:      m.peer(),
		Seed:      m.flags&seedFlag != 0,
		Stamp:     m.lease.stamp(),
		TTL:       m.lease.ttl(),
		Withdrawn: m.flags&withdrawnFlag != 0,
		Single:    m.flags&singleFlag != 0,
	}
}

// before is the order of a swarm.
func (m *member) before(o *member) bool {
	switch {
	case m.rank != o.rank:
		return m.rank < o.rank
	case m.hi != o.hi:
		return m.hi < o.hi
	case m.lo != o.lo:
		return m.lo < o.lo
	}
	return m.port < o.port
}

func (m *member) samePeer(o *member) bool {
	return m.lo == o.lo && m.hi == o.hi && m.port == o.port && m.rank.family() == o.rank.family()
}

// beats reports whether m wins over a record of the same peer that has lease l
// and flags f.
func (m *member) beats(l lease, f flags) bool {
	switch {
	case m.lease.start() != l.start():
		return m.lease.start() > l.start()
	case (m.flags^f)&withdrawnFlag != 0:
		return m.flags&withdrawnFlag != 0
	case m.lease != l:
		return m.lease > l
	}
	return m.flags > f&^chargedFlag
}

// lonePeer is the peer of an entry that holds its own record.
func (e *entry) lonePeer() netip.AddrPort { return netip.AddrPortFrom(ipv4(e.word), e.port) }

func (e *entry) lone() member { return newMember(e.lonePeer(), e.lease, e.flags) }

func (e *entry) loneIs(m *member) bool {
	return m.rank.family() == kbucket.IPv4 && uint32(m.lo) == e.word && m.port == e.port
}

// setLone makes m, which is IPv4, the entry's only record.
func (e *entry) setLone(m *member) {
	e.kind, e.lease, e.word, e.port, e.flags = loneEntry, m.lease, uint32(m.lo), m.port, m.flags
}
