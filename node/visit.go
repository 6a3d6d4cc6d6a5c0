package node

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

const (
	// maxResamples of a stranger that allows it show most of 8,000 keys.
	maxResamples = 1000
	// maxStale replies in a row with nothing new leave under 1% of a node's keys unseen.
	maxStale = 64
	// maxInterval is BEP 51's.
	maxInterval = 6 * time.Hour
	// maxResting is more nodes than the default rate can ask in maxInterval.
	maxResting = 4_000_000
)

// A stop is a node that a crawl is yet to ask, or to ask again.
type stop struct {
	from    *endpoint
	to      kbucket.Contact
	tries   int32
	stale   uint8 // replies since the last that had a new key
	retried bool
}

// A visit is one query of a crawl.
type visit struct {
	stop
	crawl *crawl
	sent  time.Time
	part  branch // what it asks about
}

// visit reports whether pacing let the query go.
func (t *crawl) visit(s stop) bool {
	target, part := t.aim(s.to.ID)
	m := &t.scratch.draft
	*m = krpc.Message{Method: krpc.SampleInfohashes, Body: krpc.Body{Target: krpc.Some(target)}}
	if t.intervals[t.fingerprint(s.to.Addr, ID{})] > t.uptime() {
		m.Method = krpc.FindNode // its contacts are still wanted
	}
	s.tries++
	v := &visit{s, t, t.now, part}
	if !t.ask(s.from, exchange{to: s.to, listener: v}, m) {
		return false
	}
	t.charted[part] = true
	t.awaited = append(t.awaited, v)
	return true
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
		t.frontier = append(t.frontier, v.stop)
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
		t.intervals[t.fingerprint(v.to.Addr, ID{})] = t.uptime() + time.Duration(seconds)*time.Second
	} else if m.Interval.Set && v.hasMore(m.Num.Value, int64(count), fresh) {
		t.frontier = append(t.frontier, v.stop)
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

// intervals say until what uptime each node, by its fingerprint, has asked not
// to be sampled. They outlast a crawl.
type intervals map[uint64]time.Duration

// makeRoom forgets those that have passed, and fails if too many are left for
// another crawl to begin.
func (iv intervals) makeRoom(uptime time.Duration) error {
	maps.DeleteFunc(iv, func(_ uint64, until time.Duration) bool { return until <= uptime })
	if len(iv) >= maxResting {
		return fmt.Errorf("%w: %d nodes have asked not to be sampled again yet; wait up to %v", ErrLimit, maxResting, maxInterval)
	}
	return nil
}
