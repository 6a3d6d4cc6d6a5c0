package node

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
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
	// nodes it meets. Telling them apart then takes about 150 MB.
	MaxSampled, MaxSwept = 4_000_000, 1_000_000
	// maxFrontier nodes wait to be asked. Others will be named again.
	maxFrontier = 1 << 16
	// maxUnread results wait for a slow caller before the sweep pauses.
	maxUnread = 4096
	// maxResamples of a stranger that allows it show most of 8,000 keys.
	maxResamples = 1000
	// maxStale replies in a row with nothing new leave under 1% of a node's keys unseen.
	maxStale = 64
	// maxInterval is BEP 51's.
	maxInterval = 6 * time.Hour
	sweepPause  = 50 * time.Millisecond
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
	frontier  []*visit
	awaited   []*visit // oldest first
	reached   bool

	own     bloomstore.Cursor // in this node's store
	ownDone bool
}

// A visit is the sampling of one node.
type visit struct {
	crawl   *crawl
	from    *endpoint
	to      kbucket.Contact
	sent    time.Time
	part    branch // what it was asked about
	tries   int
	stale   int // replies since the last that had a new key
	retried bool
}

func (t *crawl) begin() {
	t.priority = background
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
	if mark := t.fingerprint(c.Addr, ID{}); !t.met[mark] && len(t.frontier) < maxFrontier {
		t.met[mark] = true
		t.frontier = append(t.frontier, &visit{crawl: t, from: e, to: c})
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
	case len(t.seen) >= MaxSampled || len(t.met) >= MaxSwept:
		t.finish(fmt.Errorf("%w: a sweep ends at %d infohashes or %d nodes", ErrLimit, MaxSampled, MaxSwept))
	case len(t.awaited) > 0:
		return alarm.Earliest(wake, t.awaited[0].deadline())
	case !walked || !t.ownDone || len(t.frontier) > 0:
	case t.reached || t.keyed == nil && t.searches.reached(t.job):
		t.finish(nil)
	default:
		t.giveUp()
	}
	return wake
}

func (v *visit) deadline() time.Time { return v.sent.Add(v.from.roundTrips.Timing().GiveUp) }

// giveUp asks again only in a small network, where one node may have keys that
// no other has.
func (v *visit) giveUp() {
	const small = 32 * kbucket.K
	t := v.crawl
	delete(t.charted, v.part)
	if !v.retried && len(t.met) < small {
		v.retried = true
		t.frontier = append(t.frontier, v)
	}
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
		if !t.frontier[i].ask() {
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

func (v *visit) ask() bool {
	t := v.crawl
	target, part := t.aim(v.to.ID)
	m := &t.scratch.reply
	*m = krpc.Message{Method: krpc.SampleInfohashes, Body: krpc.Body{Target: krpc.Some(target)}}
	if t.intervals.running(t.fingerprint(v.to.Addr, ID{}), t.uptime()) {
		m.Method = krpc.FindNode // its contacts are still wanted
	}
	if !t.ask(v.from, exchange{to: v.to, listener: v}, m) {
		return false
	}
	v.sent, v.part, t.charted[part] = t.now, part, true
	v.tries++
	t.awaited = append(t.awaited, v)
	return true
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

func (v *visit) replied(_ *exchange, m *krpc.Message) {
	t := v.crawl
	t.awaited = slices.DeleteFunc(t.awaited, func(o *visit) bool { return o == v })
	if m.Kind != krpc.Reply {
		delete(t.charted, v.part)
		return
	}
	t.reached = true
	for _, lead := range v.from.leads(v.to.Addr, m) {
		t.enlist(v.from, lead.Contact)
	}
	count, fresh := 0, false
	for key := range slices.Chunk(m.Samples, len(ID{})) {
		if len(key) == len(ID{}) {
			count++
			fresh = t.offer(Sighting{ID(key), kbucket.Contact{ID: m.ID, Addr: v.to.Addr}}) || fresh
		}
	}
	if seconds := min(m.Interval.Value, int64(maxInterval/time.Second)); seconds > 0 {
		t.intervals.start(t.fingerprint(v.to.Addr, ID{}), t.uptime(), time.Duration(seconds)*time.Second)
	} else if m.Interval.Set && v.hasMore(m.Num.Value, int64(count), fresh) {
		t.frontier = append(t.frontier, v)
	}
}

// hasMore judges a reply that showed some of a node's keys. Draws are random,
// so the more it holds, the less one reply with nothing new proves.
func (v *visit) hasMore(held, shown int64, fresh bool) bool {
	t := v.crawl
	if v.stale++; fresh {
		v.stale, v.retried = 0, false
	}
	trusted := t.cfg.Private || t.keyed != nil
	return 0 < shown && shown < held && int64(v.stale) <= min(held/shown/4, maxStale) && (trusted || v.tries < maxResamples)
}

// intervals say until what uptime each node has asked not to be sampled. They
// outlast a crawl, and are bounded by what the rate allows in maxInterval.
type intervals struct {
	until   map[uint64]time.Duration // by fingerprint
	sweepAt int
}

func (iv *intervals) running(node uint64, uptime time.Duration) bool {
	return iv.until[node] > uptime
}

func (iv *intervals) start(node uint64, uptime, length time.Duration) {
	if iv.until == nil {
		iv.until = map[uint64]time.Duration{}
	}
	if len(iv.until) >= iv.sweepAt {
		maps.DeleteFunc(iv.until, func(_ uint64, until time.Duration) bool { return until <= uptime })
		iv.sweepAt = 2*len(iv.until) + 16
	}
	iv.until[node] = uptime + length
}

// listSamples answers sample_infohashes. Each reply is drawn afresh, so there
// is no interval to wait.
func (e *endpoint) listSamples(r *krpc.Message) {
	const frame = len("8:intervali0e3:numi1000000000e7:samples1000:")
	s := &e.scratch
	s.keys = e.store.Sample(s.keys[:0], max(roomIn(r)-frame, 0)/len(ID{}), e.now)
	s.samples = s.samples[:0]
	for i := range s.keys {
		s.samples = append(s.samples, s.keys[i][:]...)
	}
	r.Samples, r.Num, r.Interval = s.samples, krpc.Some(int64(e.store.Stats().Keys)), krpc.Some[int64](0)
}
