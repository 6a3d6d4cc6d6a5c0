package node

import (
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
)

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

func (v *visit) ask() bool {
	t := v.crawl
	target, part := t.aim(v.to.ID)
	m := &t.scratch.draft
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
