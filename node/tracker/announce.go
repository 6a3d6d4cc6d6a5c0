package tracker

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

const (
	// defaultWant is the customary number of peers in an answer, and maxWant
	// the most that libtorrent asks for.
	defaultWant, maxWant = 50, 200
	// fewPeers is how many others a newcomer must find here to do without a
	// walk of its own. With that many, it reaches the rest through them.
	fewPeers = 4
	// gather is how long a request that has peers waits for more. A client
	// lives with its answer for minutes, so the very first peer would be a poor one.
	gather = 200 * time.Millisecond
)

var errNoPort = errors.New("port must be from 1 to 65535")

// An announce is a client's request, by either protocol. It has no address but
// its origin, so a client can enrol nobody else.
type announce struct {
	origin
	infoHash      node.ID
	port          uint16
	seed, stopped bool
	want          [2]int // by family
}

// peersWanted reads a client's wish, of which a negative one is none.
func peersWanted(n int64) int {
	if n < 0 {
		return defaultWant
	}
	return int(min(n, maxWant))
}

// An answer is what a client is told. Peers are appended to what it holds.
type answer struct {
	interval        time.Duration
	seeds, leechers int
	peers           roster
}

// A pending announce has been taken in, and would do well to wait for a walk.
type pending struct {
	listing
	walk walk
}

// announce takes q in. It fills in a, with no allocation for a known client,
// unless it returns a pending for [registry.await] or [registry.answerNow].
func (r *registry) announce(q *announce, now time.Time, a *answer) (_ *pending, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	who, s := newPeer(r.identify(q.origin, now), q.port), r.swarms[q.infoHash]
	c := s.client(who)
	if c == nil {
		if s, c, err = r.enrol(q.infoHash, who); err != nil {
			return nil, err
		}
	}
	newcomer, stale := !c.listed(), r.moment(now) >= s.stale
	r.heard(s, c, q.role(), now)
	switch {
	case q.stopped:
		a.interval = r.interval
		a.seeds, a.leechers = s.size()
		return nil, nil
	case newcomer && (stale || s.others(c) < fewPeers):
		return &pending{listing{s, who}, r.nextWalk(s)}, nil
	case stale:
		return &pending{listing{s, who}, r.anyWalk(s)}, nil
	}
	return nil, r.answer(q, s, c, a)
}

func (q *announce) role() role {
	switch {
	case q.stopped:
		return absent
	case q.seed:
		return seed
	}
	return leecher
}

// await answers q when its walk ends, or sooner if there are peers.
func (r *registry) await(ctx context.Context, q *announce, p *pending, a *answer) error {
	ticker := time.NewTicker(gather)
	defer ticker.Stop()
waiting:
	for range patience / gather {
		select {
		case <-p.walk:
			break waiting
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
			if r.hasCompany(p.listing) {
				break waiting
			}
		}
	}
	return r.answerNow(q, p, a)
}

func (r *registry) hasCompany(l listing) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return l.swarm.others(l.swarm.client(l.who)) > 0
}

func (r *registry) answerNow(q *announce, p *pending, a *answer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.answer(q, p.swarm, p.swarm.client(p.who), a)
}

// answer fails only if there is nobody to tell of, and the network is to blame.
// The asker is nil if it has stopped while it waited, and been forgotten.
func (r *registry) answer(q *announce, s *swarm, asker *client, a *answer) error {
	alone := s.others(asker) == 0
	if alone && (s.walkFailed || s.writeFailed) {
		return r.failure
	}
	if a.interval = r.interval; alone && !q.seed || s.stale == 0 {
		a.interval = shortInterval
	}
	a.seeds, a.leechers = s.size()
	for f, want := range q.want {
		if want == 0 {
			continue
		}
		var here netip.Addr
		if s.inGroup[thisHost] > 0 {
			here = r.host.addrFor(q.origin, kbucket.Family(f))
		}
		a.peers[f] = s.draw(a.peers[f], want, kbucket.Family(f), asker, here)
	}
	return nil
}
