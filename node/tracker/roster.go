package tracker

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sort"

	"github.com/twinkad/twinkad/kbucket"
)

// A roster is a set of peers in compact form, by family and in order, so that
// answering is a search and a copy. A client on this host has an IP of zeros,
// which puts it first.
type roster [2][]byte

func (r *roster) len() int {
	return len(r[kbucket.IPv4])/kbucket.IPv4.AddrSize() + len(r[kbucket.IPv6])/kbucket.IPv6.AddrSize()
}

// search returns peer's place in its family.
func (r *roster) search(peer netip.AddrPort) (place int, found bool) {
	var buffer [18]byte
	list, entry := r[kbucket.FamilyOf(peer.Addr())], kbucket.AppendAddr(buffer[:0], peer)
	size := len(entry)
	return sort.Find(len(list)/size, func(i int) int { return bytes.Compare(entry, list[i*size:][:size]) })
}

// add takes a peer that is not in r.
func (r *roster) add(peer netip.AddrPort) (place int) {
	f := kbucket.FamilyOf(peer.Addr())
	place, _ = r.search(peer)
	r[f] = slices.Insert(r[f], place*f.AddrSize(), kbucket.AppendAddr(nil, peer)...)
	return place
}

func (r *roster) remove(peer netip.AddrPort) (place int) {
	f := kbucket.FamilyOf(peer.Addr())
	place, found := r.search(peer)
	if found {
		r[f] = slices.Delete(r[f], place*f.AddrSize(), (place+1)*f.AddrSize())
	}
	return place
}

// A draw picks the peers of one family for one answer.
type draw struct {
	family         kbucket.Family
	clients, found []byte
	// self is the asker's place among the clients, or -1. It is left out.
	self int
	// The first fromHere clients are given with the IP here, or without one left out.
	fromHere int
	here     netip.Addr
}

// appendTo appends up to want peers. It reads the clients and the found as one
// ring from a random place, so that every peer is as likely as any other.
func (d *draw) appendTo(dst []byte, want int) []byte {
	size := d.family.AddrSize()
	clients := len(d.clients) / size
	total := clients + len(d.found)/size
	if total == 0 {
		return dst
	}
	end := len(dst) + want*size
	for at, unread := rand.N(total), total; unread > 0 && len(dst) < end; {
		run := min(unread, (end-len(dst))/size, total-at)
		switch {
		case at >= clients:
			dst = append(dst, d.found[(at-clients)*size:][:run*size]...)
		case at == d.self || at < d.fromHere && !d.here.IsValid():
			run = 1
		case at < d.fromHere:
			peer, _ := kbucket.ParseAddr(d.clients[at*size:][:size])
			dst, run = kbucket.AppendAddr(dst, netip.AddrPortFrom(d.here, peer.Port())), 1
		default:
			if run = min(run, clients-at); at < d.self {
				run = min(run, d.self-at)
			}
			dst = append(dst, d.clients[at*size:][:run*size]...)
		}
		at, unread = (at+run)%total, unread-run
	}
	return dst
}
