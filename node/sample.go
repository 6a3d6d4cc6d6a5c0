package node

import (
	"context"
	"fmt"
	"iter"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/cluster"
	"github.com/twinkad/twinkad/node/internal/walk"
)

const (
	// MaxSampled is how many infohashes one sweep yields, and MaxSwept how many
	// nodes it asks. Keeping track of them then takes about 230 MB.
	MaxSampled, MaxSwept = 4_000_000, 1_000_000
	// maxUnread results wait for a slow caller before the sweep pauses.
	maxUnread = 4096
	// sweepPause is how long a sweep that must wait rests before it looks again.
	sweepPause = 50 * time.Millisecond
)

// A Sighting is an infohash, and the first node that said that it has peers for it.
type Sighting struct {
	InfoHash ID
	From     kbucket.Contact
}

// Sample sweeps the network, and yields each infohash that nodes report once
// (BEP 51). Twins are among them, and look like any other. It gives way to the
// node's other work, and does not sample a node again within the interval that
// it asked for. It ends when it has asked every node that it has heard of, or
// with [ErrLimit] at [MaxSampled] or [MaxSwept].
func (n *Node) Sample(ctx context.Context) iter.Seq2[Sighting, error] {
	return stream(ctx, n, func(j *job, out *feed[Sighting]) task {
		return &crawl{job: j, results: out, met: map[uint64]bool{}, seen: map[uint64]bool{}, charted: map[branch]bool{}}
	})
}

// A crawl walks once, to meet its first nodes. From there it asks each
// node that it hears of once, in random order since neighbours hold the same
// keys, and aims each query so that the reply names more nodes.
type crawl struct {
	*job
	results  *feed[Sighting]
	searches searches

	met, seen map[uint64]bool // fingerprints of nodes; of infohashes
	charted   map[branch]bool
	frontier  []stop
	awaited   []*visit // oldest first
	reached   bool
	partial   bool // it has heard of more nodes than it may ask

	own     bloomstore.Cursor // in this node's store
	ownDone bool
}

func (t *crawl) begin() {
	t.priority = background
	if err := t.intervals.makeRoom(t.uptime()); err != nil {
		t.finish(err)
		return
	}
	if t.keyed != nil {
		return
	}
	for _, e := range t.readers() {
		s := t.newSearch(e, krpc.FindNode, kbucket.RandomID(t.rng), kbucket.K, frugal)
		s.took = func(_ *search, from *walk.Candidate, _ *krpc.Message) { t.enlist(e, from.Contact) }
		t.searches = append(t.searches, s)
	}
}

// fingerprint stands for a node or a key in less memory. It is keyed, so that
// nobody can make two collide.
func (c *core) fingerprint(node netip.AddrPort, key ID) uint64 {
	return c.secrets.sign(claim{node, key}, 0)
}

func (t *crawl) enlist(e *endpoint, c kbucket.Contact) {
	switch mark := t.fingerprint(c.Addr, ID{}); {
	case t.met[mark]:
	case len(t.met) >= MaxSwept:
		t.partial = true
	default:
		t.met[mark] = true
		t.frontier = append(t.frontier, stop{from: e, to: c})
	}
}

func (t *crawl) offer(s Sighting) (isNew bool) {
	mark := t.fingerprint(netip.AddrPort{}, s.InfoHash)
	if isNew = !t.seen[mark] && len(t.seen) < MaxSampled; isNew {
		t.seen[mark] = true
		t.results.push(s)
	}
	return isNew
}

// readOwn offers more of this node's own keys, and returns when to go on.
func (t *crawl) readOwn() time.Time {
	switch {
	case t.ownDone:
		return time.Time{}
	case len(t.results.queued) >= maxUnread:
		return t.now.Add(sweepPause)
	}
	self := t.endpoints[0].contact()
	t.own, t.ownDone = t.store.Scan(t.own, maxUnread/2, t.now, func(r bloomstore.Record) {
		if !r.Withdrawn {
			t.offer(Sighting{r.Key, self})
		}
	})
	return t.now.Add(time.Millisecond) // about as long as that has held the lock
}

// enlistMembers stands in for the walk on a keyed network.
func (t *crawl) enlistMembers() {
	for _, m := range t.keyed.cluster.Members() {
		e := t.endpointFor(m.Addr)
		if m.ID == t.keyed.cluster.Self() {
			t.reached = true
		} else if m.State == cluster.Alive && e != nil && t.boundary.scope(m.Addr) != kbucket.Unusable {
			t.enlist(e, kbucket.Contact{ID: m.ID, Addr: m.Addr})
		}
	}
}

func (t *crawl) advance() time.Time {
	if t.keyed != nil && len(t.met) == 0 {
		if wake, known := t.awaitMembers(); !known {
			return wake
		}
		t.enlistMembers()
	}
	wake, walked := t.searches.step(t.job)
	for len(t.awaited) > 0 && !t.awaited[0].deadline().After(t.now) {
		t.awaited[0].giveUp()
		t.awaited = t.awaited[1:]
	}
	wake = alarm.Earliest(wake, t.readOwn())
	wake = alarm.Earliest(wake, t.visitMore())
	switch {
	case len(t.seen) >= MaxSampled:
		t.finish(fmt.Errorf("%w: a sweep ends at %d infohashes", ErrLimit, MaxSampled))
	case len(t.awaited) > 0:
		return alarm.Earliest(wake, t.awaited[0].deadline())
	case !walked || !t.ownDone || len(t.frontier) > 0:
	case t.partial:
		t.finish(fmt.Errorf("%w: a sweep ends at %d nodes", ErrLimit, MaxSwept))
	case t.reached || t.keyed == nil && t.searches.reached(t.job):
		t.finish(nil)
	default:
		t.giveUp()
	}
	return wake
}

// visitMore asks as many nodes as it may, and returns when to try again.
func (t *crawl) visitMore() time.Time {
	// Enough for 1,000 queries a second on the internet, dead nodes and all.
	const maxAwaited = 1024
	for len(t.frontier) > 0 {
		if len(t.awaited) >= maxAwaited || len(t.results.queued) >= maxUnread || t.scheduler.window.full(t.core) || t.othersWait() {
			return t.now.Add(sweepPause)
		}
		i, last := t.rng.IntN(len(t.frontier)), len(t.frontier)-1
		if !t.visit(t.frontier[i]) {
			break
		}
		t.frontier[i] = t.frontier[last]
		t.frontier = t.frontier[:last]
	}
	return time.Time{}
}

// othersWait reports whether other work is waiting for its share of the rate.
func (t *crawl) othersWait() bool {
	return t.cfg.Rate > 0 && (t.scheduler.queue.Len() > 0 || t.keeper.agenda.HasDue(t.now))
}

// A branch is the IDs that begin with certain bits. It is those bits behind a 1.
type branch uint64

// aim picks the widest of a node's buckets that nobody has been asked about.
// So the first queries span the key space, and later ones ever smaller parts of
// it, each put to a neighbour of that part.
func (t *crawl) aim(node ID) (target ID, b branch) {
	const deepest = 48
	for depth := 0; ; depth++ {
		b = branch((1<<63 | node.Flip(depth).Prefix()>>1) >> (62 - depth))
		if !t.charted[b] || depth == deepest {
			return node.RandomAt(depth, t.rng), b
		}
	}
}
