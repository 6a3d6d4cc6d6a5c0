package tracker

import (
	"bytes"
	"net/netip"
	"slices"

	"github.com/twinkad/twinkad/kbucket"
)

// A roster is a few hundred peers at most, in compact form, by family.
type roster [2][]byte

func (r *roster) len() int {
	return len(r[kbucket.IPv4])/kbucket.IPv4.AddrSize() + len(r[kbucket.IPv6])/kbucket.IPv6.AddrSize()
}

// add takes a peer that is not in r.
func (r *roster) add(peer netip.AddrPort) {
	f := kbucket.FamilyOf(peer.Addr())
	r[f] = kbucket.AppendAddr(r[f], peer)
}

// remove reports whether peer was there.
func (r *roster) remove(peer netip.AddrPort) bool {
	f, entry := kbucket.FamilyOf(peer.Addr()), kbucket.AppendAddr(make([]byte, 0, 18), peer)
	for at := 0; at < len(r[f]); at += len(entry) {
		if bytes.HasPrefix(r[f][at:], entry) {
			r[f] = slices.Delete(r[f], at, at+len(entry))
			return true
		}
	}
	return false
}
