package cluster

import (
	"errors"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
)

// peerKind is the kind of an entry that lists a peer, or withdraws one.
const peerKind EntryKind = 1

const (
	peerSeed = 1 << iota
	peerWithdrawn
)

// PeerEntry returns a record as an entry, whose body it appends to buffer.
func PeerEntry(r bloomstore.Record, buffer []byte) Entry {
	var flags byte
	if r.Seed {
		flags |= peerSeed
	}
	if r.Withdrawn {
		flags |= peerWithdrawn
	}
	return Entry{Kind: peerKind, Single: r.Single, Key: r.Key, Stamp: r.Stamp, TTL: r.TTL, Body: kbucket.AppendAddr(append(buffer, flags), r.Peer)}
}

func peerRecord(e Entry) (bloomstore.Record, bool) {
	r := reader{rest: e.Body}
	flags := r.uint8()
	peer, ok := kbucket.ParseAddr(r.rest)
	return bloomstore.Record{
		Key: e.Key, Peer: peer, Stamp: e.Stamp, TTL: e.TTL, Single: e.Single,
		Seed: flags&peerSeed != 0, Withdrawn: flags&peerWithdrawn != 0,
	}, ok && peer.Port() != 0
}

// Peers is the [Shelf] of peers.
//
// A host that listens on a wildcard does not know its address until another
// machine has reached it, and until then lists its peers under the unspecified
// address. That always means the machine on which the entry is, so it is
// replaced by the real one before the entry can go anywhere else.
type Peers struct {
	Store *bloomstore.Store
	// OwnIP is [Cluster.OwnIP].
	OwnIP func(kbucket.Family) netip.Addr
}

// Kind returns peerKind.
func (Peers) Kind() EntryKind { return peerKind }

// Len counts the records.
func (p Peers) Len() int { return p.Store.Stats().Records }

// Merge adds a record to the store. A listing that loses to a withdrawal, or a
// withdrawal that loses to a listing, is [ErrOutbid]: its writer must not be told
// the opposite of what lookups will find.
func (p Peers) Merge(e Entry, from netip.Addr, now time.Time) (changed bool, err error) {
	r, ok := peerRecord(e)
	if !ok {
		return false, ErrInvalid
	}
	r.Peer = p.locate(r.Peer, from)
	winner := r
	if held, ok := p.Store.Record(r.Key, r.Peer, now); ok && (held.Withdrawn || r.Withdrawn) {
		winner = prevailing(held, r)
	}
	changed, err = p.Store.Add(winner, now)
	switch {
	case errors.Is(err, bloomstore.ErrInvalid):
		err = ErrInvalid
	case winner.Withdrawn != r.Withdrawn:
		err = ErrOutbid
	}
	return changed, err
}

// prevailing picks between two records, of which one at least is a withdrawal.
// A withdrawal is made to outlast what it replaces, whose TTL its writer may not
// have known, or a copy of that could come back when it ends.
func prevailing(a, b bloomstore.Record) bloomstore.Record {
	if b.Stamp.After(a.Stamp) || b.Stamp.Equal(a.Stamp) && b.Withdrawn {
		a, b = b, a
	}
	if a.Withdrawn {
		a.TTL = max(a.TTL, b.TTL-a.Stamp.Sub(b.Stamp).Truncate(time.Second))
	}
	return a
}

// Drop removes a record from the store.
func (p Peers) Drop(e Entry, now time.Time) {
	r, _ := peerRecord(e)
	if held, ok := p.Store.Record(r.Key, r.Peer, now); ok && held.Stamp.Equal(r.Stamp) && held.Withdrawn == r.Withdrawn {
		p.Store.Remove(r.Key, r.Peer)
	}
}

// Scan visits the records, and gives those of this machine its address.
func (p Peers) Scan(from bloomstore.Cursor, n int, now time.Time, visit func(Entry)) (bloomstore.Cursor, bool) {
	var unlocated []bloomstore.Record
	buffer := make([]byte, 0, 1+kbucket.IPv6.AddrSize())
	next, done := p.Store.Scan(from, n, now, func(r bloomstore.Record) {
		if peer := p.locate(r.Peer, netip.Addr{}); peer != r.Peer {
			unlocated = append(unlocated, r)
			r.Peer = peer
		}
		visit(PeerEntry(r, buffer))
	})
	for _, r := range unlocated {
		old := r.Peer
		r.Peer = p.locate(old, netip.Addr{})
		if _, err := p.Store.Add(r, now); err == nil {
			p.Store.Remove(r.Key, old)
		}
	}
	return next, done
}

// locate replaces an unspecified address with that of the machine it means.
func (p Peers) locate(peer netip.AddrPort, from netip.Addr) netip.AddrPort {
	if !peer.Addr().IsUnspecified() {
		return peer
	}
	for _, ip := range [...]netip.Addr{from, p.OwnIP(kbucket.IPv4), p.OwnIP(kbucket.IPv6)} {
		if kbucket.ScopeOf(ip) > kbucket.Loopback {
			return netip.AddrPortFrom(ip, peer.Port())
		}
	}
	return peer
}
