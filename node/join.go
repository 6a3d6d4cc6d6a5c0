package node

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// An endpoint joins by walking to its own ID, and does so again at growing
// intervals: soon while the network is new or out of reach, and rarely for
// good, which is what merges the halves of a partition.
const (
	firstJoinWait = time.Second
	// lonelyJoinWait caps the wait while the endpoint is not joined, or has
	// too few contacts to fill a reply.
	lonelyJoinWait  = 30 * time.Second
	settledJoinWait = 15 * time.Minute
	// silencesToLeave, with no reply between, mean that we are cut off: at
	// half of all contacts dead, chance gives as many once in 65,000.
	silencesToLeave = 16
	// recalled is how many remembered contacts, picked at random and silent
	// or not, each join asks.
	recalled = 4
)

type joining struct {
	joined   bool
	running  bool
	spread   bool // the far buckets have been visited under this ID
	silences int
	wait     time.Duration
	next     *alarm.Alarm
	warned   bool
}

// Ready waits until the node has joined its network. Operations need not wait
// for it: they start from the bootstrap nodes.
func (n *Node) Ready(ctx context.Context) (err error) {
	var ready chan struct{}
	n.step(func(c *core) { ready = c.ready })
	if err := n.platform.Await(ctx, ready); err != nil {
		return err
	}
	n.step(func(c *core) {
		if c.closed {
			err = ErrClosed
		}
	})
	return err
}

func (c *core) joined() bool {
	return slices.ContainsFunc(c.endpoints, func(e *endpoint) bool { return e.joining.joined })
}

func (e *endpoint) setJoined(joined bool) {
	if e.joining.joined == joined || e.closed {
		return
	}
	before := e.joined()
	e.joining.joined = joined
	switch {
	case joined && !before:
		close(e.ready)
	case before && !e.joined():
		e.ready = make(chan struct{})
	}
	if joined {
		e.joining.warned = false
		e.hasten(func(k *kept) bool { return k.last.Err != nil })
	}
	if joined && e.keyed == nil {
		e.log(slog.LevelInfo, "joined", e.attr(), slog.String("id", e.id.String()), slog.Int("contacts", e.table.Len()))
	}
}

// rejoin starts over, after a change of ID or a loss of contact.
func (e *endpoint) rejoin() {
	e.joining.wait, e.joining.spread = 0, false
	e.joining.next.SetBy(e.now)
}

// foundCompany follows a reply to an endpoint that had no contact, or is not joined.
func (e *endpoint) foundCompany(wasAlone bool) {
	if wasAlone {
		e.hasten(func(k *kept) bool { return !k.last.At.IsZero() && k.last.Copies <= len(e.endpoints) })
		e.joining.wait = 0
	}
	if !e.joining.running {
		e.joining.next.SetBy(e.now.Add(firstJoinWait))
	}
}

func (e *endpoint) noteSilence() {
	if e.joining.silences++; e.joining.joined && (e.joining.silences == silencesToLeave || e.table.Len() == 0) {
		e.rejoin()
	}
}

func (e *endpoint) join() {
	if e.joining.running {
		return
	}
	e.joining.running = true
	if !e.seeds.routers || !e.joining.joined {
		e.resolveSeeds()
	}
	j := e.newJob(background, func(error) { e.joining.running = false })
	j.run(&join{job: j, from: e, id: e.id})
}

// A join walks to the endpoint's own ID, then to each farther bucket, so that
// it knows, and is known in, every part of the key space.
type join struct {
	*job
	from *endpoint
	id   ID
	home *search
	far  searches
}

func (t *join) begin() {
	e := t.from
	t.home = t.newSearch(e, krpc.FindNode, t.id, kbucket.K, effort{walk.Policy{Width: 3, Tries: 1, Thorough: true}, 0})
	if slices.ContainsFunc(t.endpoints, func(o *endpoint) bool { return o.family != e.family && !o.joining.joined }) {
		t.home.request.Want = krpc.WantOf(kbucket.IPv4) | krpc.WantOf(kbucket.IPv6)
	}
	if !t.seeds.routers || !e.joining.joined {
		t.home.addSeeds()
	}
	// An address that led back here may be a load balancer's, and lead elsewhere next time.
	for _, addr := range t.seeds.own {
		if t.seeds.lists(addr) && e.reaches(addr) {
			t.home.Add(walk.Lead{Contact: kbucket.Contact{Addr: addr}, Anonymous: true, Urgent: true})
		}
	}
	for range recalled {
		if known, ok := e.cache.Any(t.rng); ok && e.isOther(known.Addr) {
			t.home.Add(walk.Lead{Contact: known.Contact, Urgent: true, Doubtful: true})
		}
	}
}

func (t *join) advance() time.Time {
	wake := t.home.step()
	if !t.home.Done() {
		return wake
	}
	if e := t.from; t.home.Complete() && !e.joining.spread && !t.cfg.ReadOnly && t.id == e.id {
		e.joining.spread = true
		// A few nodes in each bucket are enough to route by; upkeep finds the rest.
		const size, deepest = 3, 32
		for depth := range min(e.census.near(kbucket.K)+1, deepest) {
			t.far = append(t.far, t.newSearch(e, krpc.FindNode, e.id.RandomAt(depth, t.rng), size, frugal))
		}
	}
	wake, done := t.far.step(t.job)
	if done {
		t.finish(nil)
		t.conclude()
	}
	return wake
}

func (t *join) conclude() {
	e, state, answers := t.from, &t.from.joining, t.home.members()
	// On the public network, a few answers among many silences are a walk
	// that has stuck, not a small swarm. The routers' swarm is never small.
	met := answers >= kbucket.K || answers > 0 && !t.seeds.routers && (t.cfg.Private || 2*answers >= t.home.Heard())
	e.setJoined(met || t.founder())
	if !t.joined() && t.sent > 0 && answers == 0 && !state.warned && (t.home.routers > 0 || !t.heardSince(t.began)) {
		state.warned = true
		t.log(slog.LevelWarn, "not joined; still trying", e.attr(), slog.Any("error", t.unreachable()))
	}
	if met {
		e.startExploring()
	}

	limit, longer := settledJoinWait, 4*state.wait
	if !met || !t.home.Complete() {
		limit, longer = lonelyJoinWait, 2*state.wait
	} else if t.cfg.ReadOnly {
		longer = limit // nobody needs to find it
	}
	state.wait = min(max(longer, firstJoinWait), limit)
	state.next.Set(t.now.Add(t.jitter(state.wait)))
	if t.id != e.id || !met && t.seeds.changed.After(t.began) {
		e.rejoin()
	}
}
