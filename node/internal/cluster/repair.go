package cluster

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/twinkad/twinkad/node/internal/alarm"
)

const (
	// A round of repair starts at each multiple of roundEvery on the clock, so
	// that hosts survey their entries together. They compare halfway through.
	roundEvery = 10 * time.Second
	// maxSurveyRate is in entries a second, and about 3% of a core. A host with
	// more entries than that allows sits out every other round, or three in four.
	maxSurveyRate = 25_000
	// partnersPerRound keeps the cost of a settled cluster the same at any size.
	partnersPerRound = 16

	// inFlightFor is the age below which an entry may still be on its way to
	// some of its holders.
	inFlightFor = 2 * time.Second
	// gatherFor is the wait for others' replies or summaries, so that one sweep
	// serves them all.
	gatherFor = 500 * time.Millisecond
	// restWhenFull spaces the comparisons of a full host, which is sent again all
	// that it declined. It cannot do without them: it may have missed a withdrawal.
	restWhenFull = time.Minute

	// Entries are divided by stamp into slots of slotWidth. What a host missed
	// in an outage, and what is renewed between two hosts' surveys, then falls
	// into a few slots, and only those need summaries.
	slotCount = 128
	slotWidth = 4 * time.Second

	// manyMissing is the shortfall at which it is worth a round to have each
	// entry sent by one holder, where otherwise it is sent by all that have it.
	manyMissing = 64
)

// The answers to a comparison.
const (
	noOpinion = iota // we have no survey of the same view
	same
	different
)

func slotOf(e *Entry) int {
	return int(uint64(e.Stamp.UnixMilli()/slotWidth.Milliseconds()) % slotCount)
}

// A tally describes the entries that we hold and one other member should too.
type tally struct {
	sums, counts [slotCount]uint32
}

func total(slots *[slotCount]uint32) (sum uint32) {
	for _, n := range slots {
		sum += n
	}
	return sum
}

// partner is the state of repair with one member.
type partner struct {
	tally    *tally
	agreed   bool     // at our last comparison; if not, we compare every round
	frugal   bool     // our last summary asked for one holder's copies only
	wanted   *summary // ours, to be filled and sent
	received *summary // theirs, to be answered
}

// repair finds and sends the entries that holders lack.
type repair struct {
	surveyAt, compareAt, summariseAt, supplyAt time.Time

	surveyed   bool      // the tallies are of the current ring
	dirty      bool      // entries have changed since
	held       int       // how many there were
	validUntil time.Time // when the first of them expires or comes of age
	turn       int       // the member at which the next comparisons start

	comparedAt, restUntil time.Time
}

func (r *repair) next() time.Time {
	return alarm.Earliest(alarm.Earliest(r.surveyAt, r.compareAt), alarm.Earliest(r.summariseAt, r.supplyAt))
}

// lastMultiple is Truncate, but keeps the monotonic reading, so that setting the
// clock back cannot hold repair up. The two readings drift, so a multiple that
// is all but here counts.
func (c *Cluster) lastMultiple(period time.Duration) time.Time {
	const drift = 50 * time.Millisecond
	return c.now.Add(c.now.Add(drift).Truncate(period).Sub(c.now))
}

// resetRepair abandons a round, whose findings were about another ring.
func (c *Cluster) resetRepair() {
	if c.sweep != nil && c.sweep.fragile {
		c.sweep = nil
	}
	c.repair = repair{turn: c.repair.turn, comparedAt: c.repair.comparedAt, restUntil: c.repair.restUntil}
	if !c.leaving() {
		c.repair.surveyAt = c.lastMultiple(roundEvery).Add(roundEvery)
	}
	for _, m := range c.members {
		m.partner = partner{}
	}
}

func (c *Cluster) tickRepair() {
	if c.sweep != nil || c.handoff.pending() {
		return
	}
	switch r := &c.repair; {
	case c.due(r.supplyAt):
		r.supplyAt = time.Time{}
		c.supply()
	case c.due(r.summariseAt):
		r.summariseAt = time.Time{}
		c.summarise()
	case c.due(r.compareAt):
		r.compareAt = time.Time{}
		c.compare()
	case c.due(r.surveyAt):
		c.survey()
	}
}

// survey tallies our entries for each member that shares them. It leaves out
// those that are very new or about to expire, on which hosts may rightly differ.
func (c *Cluster) survey() {
	r, held := &c.repair, c.held()
	period := roundEvery
	for held > maxSurveyRate*int(period/time.Second) {
		period *= 2
	}
	start := c.lastMultiple(roundEvery)
	r.surveyAt, r.compareAt = c.lastMultiple(period).Add(period), start.Add(period/2)
	if r.surveyAt.Before(r.compareAt) { // the first round after a change, out of step
		r.surveyAt = r.surveyAt.Add(period)
	}
	newest, horizon := start.Add(-inFlightFor), start.Add(roundEvery)
	if r.surveyed && !r.dirty && r.held == held && (r.validUntil.IsZero() || horizon.Before(r.validUntil)) {
		return
	}
	r.surveyed, r.dirty, r.held, r.validUntil = false, false, held, time.Time{}
	for _, m := range c.members {
		if m.live() {
			m.tally = new(tally)
		}
	}
	where := locator{cluster: c, ring: c.currentRing()}
	var strays bool
	c.startSweep(sweep{fragile: true, visit: func(e *Entry) {
		if e.Stamp.After(newest) {
			r.validUntil = start
			return
		}
		if !e.expiry().After(horizon) {
			return
		}
		r.validUntil = alarm.Earliest(r.validUntil, e.expiry())
		holders := where.locate(e)
		if !slices.Contains(holders, c.self) {
			strays, r.dirty = true, true
			return
		}
		slot, hash := slotOf(e), uint32(e.hash())
		for _, m := range holders {
			m.tally.sums[slot] += hash
			m.tally.counts[slot]++
		}
	}, done: func() {
		r.surveyed = true
		if strays && !c.handoff.pending() && c.now.After(c.handoff.restUntil) {
			c.handoff.due = c.now
		}
	}})
}

// compare sends our digest to the next few members in turn, and to all with
// whom we have yet to agree.
func (c *Cluster) compare() {
	r, hosts := &c.repair, c.currentRing().hosts
	if !r.surveyed || c.now.Before(r.restUntil) {
		return
	}
	for i := range hosts {
		if m := hosts[(r.turn+i)%len(hosts)].member; m != c.self && m.State == Alive && (i < partnersPerRound || !m.agreed) {
			c.compareWith(m)
		}
	}
	r.turn, r.comparedAt = (r.turn+partnersPerRound)%len(hosts), c.now
}

func (c *Cluster) compareWith(m *member) {
	ours := m.tally
	body := binary.BigEndian.AppendUint32(c.appendView(nil), total(&ours.sums))
	c.ask(&m.link, &request{kind: kindCompare, body: body, done: func(r *reader) {
		if r == nil || m.tally != ours {
			return
		}
		answer := r.uint8()
		if m.agreed = answer == same; answer != different {
			m.frugal = false
			return
		}
		theirCount := r.uint32()
		var slots slotSet
		var ourCount int
		for slot, ourSum := range ours.sums {
			if theirSum := r.uint32(); theirSum != ourSum && theirSum != 0 {
				slots.add(slot)
				ourCount += int(ours.counts[slot])
			}
		}
		if r.failed || slots == (slotSet{}) {
			return
		}
		m.frugal = !m.frugal && theirCount > total(&ours.counts)+manyMissing
		m.wanted = newSummary(c.random.Uint64(), slots, m.frugal, ourCount)
		c.repair.summariseAt = alarm.Earliest(c.repair.summariseAt, c.now.Add(gatherFor))
	}})
}

// appendView says who we are and which ring we mean.
func (c *Cluster) appendView(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(append(dst, c.self.ID[:]...), c.View())
}

// sameView reads what appendView wrote, and returns the member if it means our ring.
func (c *Cluster) sameView(r *reader) *member {
	m, view := c.find(r.id()), r.uint64()
	if m == nil || m == c.self || !m.live() || c.leaving() || view != c.View() {
		return nil
	}
	return m
}

func (c *Cluster) answerCompare(reply []byte, r *reader) []byte {
	m, digest := c.sameView(r), r.uint32()
	switch {
	case r.failed:
		return nil
	case m == nil || !c.repair.surveyed:
		return append(reply, noOpinion)
	case digest == total(&m.tally.sums):
		return append(reply, same)
	}
	m.agreed = false
	reply = binary.BigEndian.AppendUint32(append(reply, different), total(&m.tally.counts))
	for _, sum := range m.tally.sums {
		reply = binary.BigEndian.AppendUint32(reply, sum)
	}
	return reply
}
