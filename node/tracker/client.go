package tracker

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// renewals is how many times a listing is written in its life on the network,
// so that it outlasts a write that fails.
const renewals = 3

// A peer names a client within a swarm.
type peer struct {
	host netip.Addr // zero for this host
	port uint16
}

type role uint8

const (
	absent role = iota // it has stopped
	leecher
	seed
)

// A client is kept listed on the network by the tracker, at a pace that has
// nothing to do with its own, until it stops or falls silent.
type client struct {
	peer
	swarm   *swarm
	role    role
	expires time.Time

	due     time.Time     // of its next write; zero for none
	writing chan struct{} // closed when the write under way ends; nil without one
	err     error         // of its last write
	timer   *time.Timer
}

func (c *client) listed() bool { return c.role != absent }

// entry is p as the roster of a family has it, or invalid if that has not.
func (p peer) entry(f kbucket.Family) netip.AddrPort {
	switch {
	case !p.host.IsValid() && f == kbucket.IPv4:
		return netip.AddrPortFrom(netip.IPv4Unspecified(), p.port)
	case !p.host.IsValid():
		return netip.AddrPortFrom(netip.IPv6Unspecified(), p.port)
	case kbucket.FamilyOf(p.host) == f:
		return netip.AddrPortFrom(p.host, p.port)
	}
	return netip.AddrPort{}
}

// account is what p is charged to. A host can take any address of its global
// IPv6 subnet.
func (p peer) account() netip.Addr {
	if p.host.Is6() && kbucket.ScopeOf(p.host) == kbucket.Global {
		return kbucket.Subnet(p.host).Addr()
	}
	return p.host
}

// enrol adds an absent client, for [registry.heard] to go on with.
func (r *registry) enrol(infoHash node.ID, who peer) (*client, error) {
	s := r.swarms[infoHash]
	if err := cmp.Or(r.admit(who.host), r.roomFor(who, s)); err != nil {
		return nil, err
	}
	if s == nil {
		s = &swarm{infoHash: infoHash}
		r.swarms[infoHash] = s
	}
	c := &client{peer: who, swarm: s}
	c.timer = time.AfterFunc(r.clientLife, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if s.client(c.peer) == c {
			r.tend(c, time.Now())
		}
	})
	s.add(c)
	r.clients++
	r.shares[who.account()]++

	// From here on the tracker has a better word on it than the last walk's.
	if who.host.IsValid() {
		s.found.remove(netip.AddrPortFrom(who.host, who.port))
		return c, nil
	}
	for _, ip := range r.host.addrs {
		if ip.IsValid() && r.host.listedAs(ip) {
			s.found.remove(netip.AddrPortFrom(ip, who.port))
		}
	}
	return c, nil
}

// roomFor checks the limits. s is nil for a new torrent.
func (r *registry) roomFor(who peer, s *swarm) error {
	switch {
	case who.host.IsValid() && r.shares[who.account()] >= r.limits.perHost:
		return fmt.Errorf("the tracker takes at most %d listings from one host", r.limits.perHost)
	case r.clients >= r.limits.clients:
		return fmt.Errorf("the tracker is full, with %d listings", r.limits.clients)
	case s == nil && len(r.swarms) >= r.limits.swarms:
		return fmt.Errorf("the tracker is full, with %d torrents", r.limits.swarms)
	case s != nil && s.members() >= r.limits.perSwarm:
		return fmt.Errorf("the tracker takes at most %d clients of one torrent", r.limits.perSwarm)
	}
	return nil
}

// heard notes an announce. One that changes nothing costs the network nothing.
func (r *registry) heard(c *client, as role, now time.Time) {
	if c.expires = now.Add(r.clientLife); as == c.role && c.listed() {
		return
	}
	c.swarm.remove(c)
	c.role = as
	c.swarm.add(c)
	if c.due = now; !c.listed() && !r.host.Keyed {
		// BEP 5 cannot take a listing back. The tracker hides it while it lasts.
		c.due, c.expires = time.Time{}, now.Add(r.host.TTL)
	}
	r.tend(c, now)
}

// tend does what has fallen due for c, and sets its timer for the rest.
func (r *registry) tend(c *client, now time.Time) {
	switch {
	case c.writing != nil || r.life.Err() != nil: // the write will call again
	case !now.Before(c.expires):
		r.forget(c)
	case c.due.IsZero() || c.due.After(c.expires):
		c.timer.Reset(c.expires.Sub(now))
	case c.due.After(now):
		c.timer.Reset(c.due.Sub(now))
	default:
		c.writing = make(chan struct{})
		r.writes.submit(func() { r.write(c) })
	}
}

// forget leaves the listing to expire on the network. To take it back would
// wrong a client that has moved to another node's tracker.
func (r *registry) forget(c *client) {
	c.timer.Stop()
	r.clients--
	if r.shares[c.account()]--; r.shares[c.account()] == 0 {
		delete(r.shares, c.account())
	}
	if c.swarm.remove(c); c.swarm.members() == 0 {
		delete(r.swarms, c.swarm.infoHash)
	}
}

// write tells the network c's role. A client has one write at a time, so its
// changes arrive in order.
func (r *registry) write(c *client) {
	r.mu.Lock()
	as, wanted, began := c.role, !c.due.IsZero(), time.Now()
	c.due = time.Time{}
	r.mu.Unlock()

	var err error
	a := node.Announcement{InfoHash: c.swarm.infoHash, Host: c.host, Port: c.port, Seed: as == seed}
	if as != absent {
		_, err = r.node.Announce(r.life, a)
	} else if wanted {
		err = r.node.Retract(r.life, a)
	}
	period := r.node.Terms().TTL / renewals

	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	switch {
	case c.role != as || !c.due.IsZero() || !wanted: // it has changed meanwhile
	case err != nil:
		c.due = now.Add(min(period, shortInterval))
	case c.listed():
		c.due = began.Add(period)
	default:
		c.expires = now.Add(patience) // a walk under way may yet find it
	}
	close(c.writing)
	c.writing, c.err = nil, err
	r.tend(c, now)
}
