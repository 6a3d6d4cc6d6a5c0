package tracker

import (
	"cmp"
	"context"
	"errors"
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
	client *client
	walk   *walk
}

// announce takes q in. It fills in a, with no allocation for a known client,
// unless it returns a pending for [registry.await] or [registry.answerNow].
func (r *registry) announce(q *announce, now time.Time, a *answer) (*pending, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	who := peer{r.identify(q.origin, now), q.port}
	c := r.swarms[q.infoHash].client(who)
	if c == nil {
		var err error
		if c, err = r.enrol(q.infoHash, who); err != nil {
			return nil, err
		}
	}
	s, newcomer := c.swarm, !c.listed()
	r.heard(c, q.role(), now)
	switch {
	case q.stopped:
		a.interval = r.interval
		a.seeds, a.leechers = s.size()
		return nil, nil
	case newcomer && (s.others() < fewPeers || now.Sub(s.walked) > r.fresh):
		return &pending{c, r.walkAfter(c)}, nil
	case now.Sub(s.walked) > r.fresh:
		return &pending{c, r.anyWalk(s)}, nil
	}
	return nil, r.answer(q, c, a)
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
	tick := time.NewTicker(gather)
	defer tick.Stop()
waiting:
	for range patience / gather {
		select {
		case <-p.walk.done:
			break waiting
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick.C:
			if r.hasCompany(p.client) {
				break waiting
			}
		}
	}
	return r.answerNow(q, p, a)
}

func (r *registry) hasCompany(c *client) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return c.swarm.others() > 0
}

func (r *registry) answerNow(q *announce, p *pending, a *answer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.answer(q, p.client, a)
}

// answer fails only if there is nobody to tell of, and the network is to blame.
func (r *registry) answer(q *announce, c *client, a *answer) error {
	s := c.swarm
	alone := s.others() <= 0
	if err := cmp.Or(s.err, c.err); err != nil && alone {
		return err
	}
	if a.interval = r.interval; alone && !q.seed || s.walked.IsZero() {
		a.interval = shortInterval
	}
	a.seeds, a.leechers = s.size()
	for f, want := range q.want {
		if want == 0 {
			continue
		}
		d := draw{family: kbucket.Family(f), clients: s.clients[f], found: s.found[f], self: s.place(c.peer, kbucket.Family(f))}
		if d.fromHere = s.fromHere; d.fromHere > 0 {
			d.here = r.host.addrFor(q.origin, d.family)
		}
		a.peers[f] = d.appendTo(a.peers[f], want)
	}
	return nil
}
