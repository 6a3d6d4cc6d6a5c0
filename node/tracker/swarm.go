package tracker

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"sort"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// A swarm is a torrent that has clients here.
type swarm struct {
	// clients are in order, and so by group. A pointer to one is good only until
	// the registry's lock is let go.
	clients []client
	inGroup [thisHost + 1]int32
	inRole  [seed + 1]int32
	// found are the last walk's other peers.
	found roster
	// scrapedSeeds is the last scrape's count. A lookup cannot tell a seed.
	scrapedSeeds int32
	// stale is when the last walk that succeeded is too old, or zero without one.
	stale moment

	infoHash node.ID
	// writes counts those in hand. written, if a walk waits, is closed when there are none.
	writes  int32
	written chan struct{}
	// walking is under way, and next begins when that has ended.
	walking, next           walk
	walkFailed, writeFailed bool // the last of each
}

func (s *swarm) search(who peer) (place int, found bool) {
	return sort.Find(len(s.clients), func(i int) int { return who.compare(&s.clients[i].peer) })
}

// client returns nil for a stranger, and for anyone if s is nil.
func (s *swarm) client(who peer) *client {
	if s != nil {
		if place, found := s.search(who); found {
			return &s.clients[place]
		}
	}
	return nil
}

// add takes a stranger, as absent.
func (s *swarm) add(who peer) *client {
	place, _ := s.search(who)
	s.clients = slices.Insert(s.clients, place, client{peer: who})
	s.inGroup[who.group()]++
	s.inRole[absent]++
	return &s.clients[place]
}

func (s *swarm) setRole(c *client, as role) {
	s.inRole[c.role]--
	c.role = as
	s.inRole[as]++
}

// keep drops the clients that wanted does not want, and gives their memory back.
func (s *swarm) keep(wanted func(*client) bool) {
	kept := s.clients[:0]
	for i := range s.clients {
		if c := &s.clients[i]; wanted(c) {
			kept = append(kept, *c)
		} else {
			s.inGroup[c.group()]--
			s.inRole[c.role]--
		}
	}
	if s.clients = kept; len(kept) < cap(kept)/2 {
		s.clients = append([]client(nil), kept...)
	}
}

func (s *swarm) group(g group) []client {
	var start int32
	for _, n := range s.inGroup[:g] {
		start += n
	}
	return s.clients[start:][:s.inGroup[g]]
}

// others counts the peers that c, which may be nil, can be told of.
func (s *swarm) others(c *client) int {
	all := int(s.inRole[leecher]+s.inRole[seed]) + s.found.len()
	if c != nil && c.listed() {
		return all - 1
	}
	return all
}

// size counts as a leecher every peer that is not known to be a seed.
func (s *swarm) size() (seeds, leechers int) {
	here := int(s.inRole[seed])
	seeds = min(max(here, int(s.scrapedSeeds)), here+s.found.len())
	return seeds, s.others(nil) - seeds
}

// draw appends up to want peers of a family, other than asker. Clients on this
// host are given with the IP here, or without one left out. It reads them all
// as one ring from a random place.
func (s *swarm) draw(dst []byte, want int, f kbucket.Family, asker *client, here netip.Addr) []byte {
	remote, local, size := s.group(group(f)), s.group(thisHost), f.AddrSize()
	if !here.IsValid() {
		local = nil
	}
	clients := len(remote) + len(local)
	total, end := clients+len(s.found[f])/size, len(dst)+want*size
	if total == 0 {
		return dst
	}
	for at, unread := rand.N(total), total; unread > 0 && len(dst) < end; unread-- {
		switch {
		case at < len(remote):
			if c := &remote[at]; c != asker && c.listed() {
				dst = append(dst, c.peer[1:][:size]...)
			}
		case at < clients:
			if c := &local[at-len(remote)]; c != asker && c.listed() {
				_, port := c.addr()
				dst = kbucket.AppendAddr(dst, netip.AddrPortFrom(here, port))
			}
		default:
			dst = append(dst, s.found[f][(at-clients)*size:][:size]...)
		}
		if at++; at == total {
			at = 0
		}
	}
	return dst
}
