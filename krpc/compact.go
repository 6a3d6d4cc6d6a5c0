package krpc

import (
	"iter"
	"net/netip"

	"github.com/twinkad/twinkad/kbucket"
)

// Nodes is compact contacts of one family, end to end.
type Nodes []byte

// All yields the contacts, whether or not their addresses are usable. A
// partial last entry is ignored.
func (n Nodes) All(f kbucket.Family) iter.Seq[kbucket.Contact] {
	return func(yield func(kbucket.Contact) bool) {
		size := f.ContactSize()
		for rest := n; len(rest) >= size; rest = rest[size:] {
			contact, _ := kbucket.ParseContact(rest[:size])
			if !yield(contact) {
				return
			}
		}
	}
}

// Values is a list of peers in wire form: the inside of the bencoded list.
type Values []byte

// All yields the peers of both families, whether or not their addresses are
// usable. It skips any element that is not a compact address.
func (v Values) All() iter.Seq[netip.AddrPort] {
	return func(yield func(netip.AddrPort) bool) {
		for r := (reader{data: v}); r.pos < len(v); {
			if peer, ok := kbucket.ParseAddr(r.bytes()); ok && !yield(peer) {
				return
			}
		}
	}
}

// Append adds a peer, and returns the extended list.
func (v Values) Append(peer netip.AddrPort) Values { return appendAddr(v, peer) }
