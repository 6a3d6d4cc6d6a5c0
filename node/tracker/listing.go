package tracker

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/node"
)

const (
	// renewals is how many times a listing is written in its life on the network,
	// so that it outlasts a write that fails.
	renewals = 3
	// The sweep, which renews and expires, comes often enough to be at most a
	// quarter late. BenchmarkMemory times it with the tables full.
	sweepsPerRenewal, longestRest = 4, 5 * time.Second
)

// A listing is a client, by a name that outlasts the registry's lock.
type listing struct {
	swarm *swarm
	who   peer
}

// enrol adds an absent client, for [registry.heard] to go on with.
func (r *registry) enrol(infoHash node.ID, who peer) (*swarm, *client, error) {
	s := r.swarms[infoHash]
	host, port := who.addr()
	if err := cmp.Or(r.admit(host), r.roomFor(who, s)); err != nil {
		return nil, nil, err
	}
	if s == nil {
		s = &swarm{infoHash: infoHash}
		r.swarms[infoHash] = s
	}
	r.clients++
	r.shares[who.account()]++

	// From here on the tracker has a better word on it than the last walk's.
	for _, ip := range r.host.aliases(host) {
		if s.found.remove(netip.AddrPortFrom(ip, port)) {
			r.found--
		}
	}
	return s, s.add(who), nil
}

// roomFor checks the limits. s is nil for a new torrent.
func (r *registry) roomFor(who peer, s *swarm) error {
	switch {
	case who.group() != thisHost && int(r.shares[who.account()]) >= r.limits.perHost:
		return fmt.Errorf("the tracker takes at most %d listings from one host", r.limits.perHost)
	case r.clients >= r.limits.clients:
		return fmt.Errorf("the tracker is full, with %d listings", r.limits.clients)
	case s == nil && len(r.swarms) >= r.limits.swarms:
		return fmt.Errorf("the tracker is full, with %d torrents", r.limits.swarms)
	case s != nil && len(s.clients) >= r.limits.perSwarm:
		return fmt.Errorf("the tracker takes at most %d clients of one torrent", r.limits.perSwarm)
	}
	return nil
}

// heard notes an announce. One that changes nothing costs the network nothing.
func (r *registry) heard(s *swarm, c *client, as role, now time.Time) {
	if c.expires = r.moment(now.Add(r.clientLife)); as != c.role || as == absent {
		s.setRole(c, as)
		r.queueWrite(s, c)
	}
}

// queueWrite gives a client one write at a time, so its changes arrive in order.
func (r *registry) queueWrite(s *swarm, c *client) {
	if c.due != inHand {
		c.due = inHand
		s.writes++
		r.writes.submit(listing{s, c.peer})
	}
}

// write tells the network a client's role.
func (r *registry) write(l listing) {
	s := l.swarm
	r.mu.Lock()
	as, keyed, began := s.client(l.who).role, r.host.Keyed, time.Now()
	r.mu.Unlock()

	a := node.Announcement{InfoHash: s.infoHash, Seed: as == seed}
	a.Host, a.Port = l.who.addr()
	var err error
	if as != absent {
		_, err = r.node.Announce(r.life, a)
	} else if keyed {
		err = r.node.Retract(r.life, a)
	}
	ttl := r.node.Terms().TTL

	r.mu.Lock()
	defer r.mu.Unlock()
	s.writeFailed = r.failed(err)
	switch c, now, period := s.client(l.who), time.Now(), ttl/renewals; {
	case c.role != as:
		r.writes.submit(l)
		return
	case err != nil:
		c.due = r.moment(now.Add(min(period/2, shortInterval)))
	case c.listed():
		c.due = r.moment(began.Add(period))
	case keyed: // a walk under way may yet find it
		c.due, c.expires = never, r.moment(now.Add(patience))
	default: // BEP 5 cannot take a listing back, so the tracker hides it while it lasts
		c.due, c.expires = never, r.moment(now.Add(ttl))
	}
	if s.writes--; s.writes == 0 && s.written != nil {
		close(s.written)
		s.written = nil
	}
}

// keepSweeping stands in for a timer for each client, which would be several times its size.
func (r *registry) keepSweeping() {
	for {
		// A read-only node takes the TTL from the members, and has none until it meets them.
		rest := min(r.node.Terms().TTL/renewals/sweepsPerRenewal, longestRest)
		select {
		case <-time.After(max(rest, tick)):
			r.sweep()
		case <-r.life.Done():
			return
		}
	}
}

func (r *registry) sweep() {
	now := r.moment(time.Now())
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.swarms {
		s.keep(func(c *client) bool { return r.tend(s, c, now) })
		if len(s.clients) == 0 && s.walking == nil && s.next == nil {
			r.dropFound(s)
			delete(r.swarms, s.infoHash)
		}
		r.mu.Unlock() // so that a request waits for one swarm, and not for all
		r.mu.Lock()
	}
}

// tend does what has fallen due for c, and reports whether to keep it. A silent
// client's listing is left to expire on the network: to take it back would wrong
// one that has moved to another node's tracker.
func (r *registry) tend(s *swarm, c *client, now moment) bool {
	if c.expires <= now && c.due != inHand {
		account := c.account()
		if r.shares[account]--; r.shares[account] == 0 {
			delete(r.shares, account)
		}
		r.clients--
		return false
	}
	if c.due <= now {
		r.queueWrite(s, c)
	}
	return true
}
