package cluster

import (
	"bytes"
	"slices"
	"time"

	"github.com/twinkad/twinkad/node/internal/alarm"
)

const (
	// settleFor gathers changes that come together into one hand-off.
	settleFor = 250 * time.Millisecond
	// While any member is suspect more changes are likely, and a hand-off waits
	// for them, though no longer than it takes to find a suspect dead.
	maxSettle = 10 * time.Second

	// A host that starts with saved entries may be one of a whole cluster that is
	// coming back. Acting on each arrival would copy everything to the first few,
	// so it waits for a lull.
	restartLull, maxRestartWait = 10 * time.Second, time.Minute

	// While all of a key's holders are newer than lingerFor, the old ones keep
	// their copies. By then every reader has probed, and heard of the new ones.
	lingerFor = 2 * probeEvery

	// farewell is how long a leaving host waits for members to hear of it, when
	// it has nothing more to hand on. It allows one loss.
	farewell = 3 * minTimeout / 2

	// MaxLeave bounds the hand-off of a host that leaves. It is within the ten
	// seconds that Docker allows between SIGTERM and SIGKILL.
	MaxLeave = 8 * time.Second
)

// handoff moves entries when the ring changes.
type handoff struct {
	// from is the ring by which our entries were last placed. It is nil while
	// that is unknown, as when they were loaded from disk.
	from *ring
	// restored lists those that were, until we act.
	restored inventory
	since    time.Time // of the first change not yet acted on
	due      time.Time
	leftAt   time.Time
	refused  bool // in leaving, some entry found no home
	// restUntil holds back entries that a full holder has left with us.
	restUntil time.Time
}

func (h *handoff) pending() bool { return !h.due.IsZero() }

func (c *Cluster) scheduleHandoff() {
	h := &c.handoff
	if c.held() == 0 {
		h.from = nil
	}
	if !h.pending() {
		h.since = c.now
	}
	switch {
	case c.leaving():
		h.due = c.now
	case h.restored != nil:
		h.due = alarm.Earliest(c.now.Add(restartLull), h.since.Add(maxRestartWait))
	default:
		h.due = alarm.Earliest(h.due, c.now.Add(settleFor))
	}
}

func (c *Cluster) tickHandoff() {
	h := &c.handoff
	if c.sweep != nil || !c.due(h.due) {
		return
	}
	if !c.leaving() && c.now.Sub(h.since) < maxSettle && c.count(func(m *member) bool { return m.State == Suspect }) > 0 {
		h.due = c.now.Add(settleFor)
		return
	}
	h.due, h.refused, h.restored = time.Time{}, false, nil
	to := c.currentRing()
	if len(to.hosts) == 0 || c.held() == 0 {
		return
	}
	if h.from == nil {
		h.from = to
	}
	move := move{cluster: c, before: locator{cluster: c, ring: h.from}, after: locator{cluster: c, ring: to}}
	c.startSweep(sweep{visit: move.visit, fragile: c.leaving(), done: func() {
		// A host that leaves must see each entry safely to its last holders, so
		// if they change it starts again from the same ring.
		if !c.leaving() {
			h.from = to
		}
		if move.lingered && !h.pending() {
			h.since, h.due = c.now, c.now.Add(lingerFor)
		}
	}})
}

// A move is one hand-off, from one ring to another.
type move struct {
	cluster         *Cluster
	before, after   locator
	gained, senders []*member // scratch
	lingered        bool      // some copy is kept for lingerFor
}

func (v *move) visit(e *Entry) {
	c := v.cluster
	before, after := v.before.locate(e), v.after.locate(e)
	stays := slices.Contains(after, c.self)
	recipients := v.recipients(e, before, after, stays)
	if len(recipients) == 0 {
		return
	}
	done := ignoreReceipt
	switch {
	case c.leaving():
		// We keep our copy. If the whole cluster is stopping, it may be the last.
		done = v.noteRefusal
	case stays:
	case slices.ContainsFunc(after, func(m *member) bool { return c.now.Sub(m.met) >= lingerFor }):
		done = v.dropWhenStored(*e)
	default:
		v.lingered = true
	}
	for _, m := range recipients {
		switch {
		case !m.live():
		case c.justReturned(m):
			c.inquire(m, *e, done)
		default:
			c.handOn(m, e, done)
		}
	}
}

func (c *Cluster) handOn(m *member, e *Entry, done receipt) {
	c.traffic.HandedOn++
	c.deliver(m, e, done)
}

// recipients returns the holders that it falls to us to supply. Every old holder
// reckons alike, so each new holder is sent one copy: by a host that it
// displaced, or in place of the dead, by one that remains.
func (v *move) recipients(e *Entry, before, after []*member, stays bool) []*member {
	self := v.cluster.self
	v.gained, v.senders = v.gained[:0], v.senders[:0]
	for _, m := range after {
		if !slices.Contains(before, m) && m != self {
			v.gained = append(v.gained, m)
		}
	}
	for _, m := range before {
		if (m.State == Alive || m.State == Left) && !slices.Contains(after, m) {
			v.senders = append(v.senders, m)
		}
	}
	if len(v.senders) == 0 {
		v.senders = append(v.senders, choose(e, before, func(m *member) bool { return m.State == Alive })...)
	}

	mine := v.gained
	if turn := slices.Index(v.senders, self); turn >= 0 && self.live() {
		mine = mine[:0]
		for ; turn < len(v.gained); turn += len(v.senders) {
			mine = append(mine, v.gained[turn])
		}
	} else if stays {
		return nil
	}
	if len(mine) == 0 && !stays {
		// We part with an entry only when a holder confirms it. One that is just
		// back may well be where we had it from.
		if back := choose(e, after, v.cluster.justReturned); back != nil {
			return back
		}
		return choose(e, after, func(*member) bool { return true })
	}
	return mine
}

// choose returns one holder that matches, if any does. A small cluster lists
// every key's holders in the same order, so the key says where to start, or one
// link would carry a whole hand-off.
func choose(e *Entry, holders []*member, matches func(*member) bool) []*member {
	for i := range holders {
		if at := (int(e.Key[len(e.Key)-1]) + i) % len(holders); matches(holders[at]) {
			return holders[at : at+1]
		}
	}
	return nil
}

func ignoreReceipt(*member, outcome, uint64) {}

func (v *move) noteRefusal(_ *member, o outcome, _ uint64) {
	if o == full || o == invalid {
		v.cluster.handoff.refused = true
	}
}

// dropWhenStored gives up our copy once a holder has one. The holder must share
// our view, or each of us might drop it in favour of the other.
func (v *move) dropWhenStored(e Entry) receipt {
	c, view := v.cluster, v.after.ring.view
	e.Body = bytes.Clone(e.Body)
	return func(_ *member, o outcome, theirs uint64) {
		if (o == stored || o == outbid) && theirs == view && c.View() == view {
			c.shelf(e.Kind).Drop(e, c.now)
			c.repair.dirty = true
		} else if o == full {
			c.handoff.restUntil = c.now.Add(restWhenFull)
		}
	}
}

// Leave tells the members that this host is going, and starts to hand its
// entries on. The caller carries on as before until Gone, or for [MaxLeave].
func (c *Cluster) Leave(now time.Time) {
	c.now = now
	if c.config.Observer || c.leaving() {
		return
	}
	if c.handoff.from == nil {
		c.handoff.from = c.currentRing()
	}
	c.handoff.leftAt, c.sweep = now, nil
	c.setState(c.self, Left)
	for _, m := range c.members {
		if m.State == Suspect {
			c.setState(m, Dead) // there is no time to find out
		}
	}
	c.greetAll()
	c.nextProbe = now.Add(farewell) // so that Gone is asked then
}

func (c *Cluster) leaving() bool { return c.self.State == Left }

// Gone reports whether a host that is leaving has finished, and if so whether
// the others took everything that they were offered.
func (c *Cluster) Gone() (gone, complete bool) {
	if c.config.Observer {
		return true, true
	}
	unheard := c.count(func(m *member) bool { return m.greeted && m.live() }) > 0 && !c.due(c.handoff.leftAt.Add(farewell))
	gone = c.leaving() && !c.handoff.pending() && c.sweep == nil && c.parcels == 0 && !unheard
	return gone, gone && !c.handoff.refused
}
