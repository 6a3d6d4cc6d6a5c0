package tracker

import (
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// A swarm is a torrent that has clients here.
type swarm struct {
	// clients are those listed here, and found are the last walk's other peers.
	clients, found roster
	// owners has the client at each place of clients. One on this host is in both families.
	owners [2][]*client
	// listed counts the clients; seeds and fromHere, those of them that are so.
	listed, seeds, fromHere int
	// scrapedSeeds is the last scrape's count. A lookup cannot tell a seed.
	scrapedSeeds int

	walked time.Time // when a walk last succeeded
	err    error     // of the last walk
	// walking is under way, and next begins when that has ended.
	walking, next *walk

	infoHash node.ID
	// stopped are remembered while the network may still list them.
	stopped map[peer]*client
}

func (s *swarm) members() int { return s.listed + len(s.stopped) }

// others counts the peers that a listed client can be told of.
func (s *swarm) others() int { return s.listed - 1 + s.found.len() }

// size counts as a leecher every peer that is not known to be a seed.
func (s *swarm) size() (seeds, leechers int) {
	elsewhere := s.found.len()
	seeds = min(max(s.seeds, s.scrapedSeeds), s.seeds+elsewhere)
	return seeds, s.listed + elsewhere - seeds
}

// place returns where who is among a family's clients, or -1.
func (s *swarm) place(who peer, f kbucket.Family) int {
	if entry := who.entry(f); entry.IsValid() {
		if place, found := s.clients.search(entry); found {
			return place
		}
	}
	return -1
}

// client returns nil for a stranger, and for anyone if s is nil.
func (s *swarm) client(who peer) *client {
	if s == nil {
		return nil
	}
	for f, owners := range &s.owners {
		if place := s.place(who, kbucket.Family(f)); place >= 0 {
			return owners[place]
		}
	}
	return s.stopped[who]
}

// add files c by its role, which must not change until it is removed.
func (s *swarm) add(c *client) {
	if !c.listed() {
		if s.stopped == nil {
			s.stopped = map[peer]*client{}
		}
		s.stopped[c.peer] = c
		return
	}
	for f := range s.owners {
		if entry := c.entry(kbucket.Family(f)); entry.IsValid() {
			s.owners[f] = slices.Insert(s.owners[f], s.clients.add(entry), c)
		}
	}
	s.tally(c, 1)
}

func (s *swarm) remove(c *client) {
	if !c.listed() {
		if delete(s.stopped, c.peer); len(s.stopped) == 0 {
			s.stopped = nil // an empty map is larger than the rest of a small swarm
		}
		return
	}
	for f := range s.owners {
		if entry := c.entry(kbucket.Family(f)); entry.IsValid() {
			place := s.clients.remove(entry)
			s.owners[f] = slices.Delete(s.owners[f], place, place+1)
		}
	}
	s.tally(c, -1)
}

func (s *swarm) tally(c *client, step int) {
	if s.listed += step; c.role == seed {
		s.seeds += step
	}
	if !c.host.IsValid() {
		s.fromHere += step
	}
}
