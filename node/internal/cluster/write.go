package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// maxParcels is how many store requests may wait before background work holds
// back. It is about a megabyte, or 27,000 peers.
const maxParcels = 1024

// An outcome is what became of an entry that was sent to a host.
type outcome uint8

const (
	stored outcome = iota // or superseded by one that is
	full
	expired
	invalid
	departing
	outbid
	wanted     // in answer to an inquiry
	unanswered // never on the wire
)

// Some of the reasons why none of its holders takes a write.
var (
	ErrUnanswered = errors.New("no holder answered")
	ErrFull       = errors.New("the holders' stores are full, or have all the peers that they keep of one key or one host")
	// ErrPartly is beside the reason if it is only that of some holders.
	ErrPartly = errors.New("the other holders did not answer")
)

func (o outcome) err() error {
	switch o {
	case full:
		return ErrFull
	case expired:
		return errors.New("it had already expired by the holders' clocks; check that the hosts' clocks agree")
	case invalid:
		return ErrInvalid
	case departing:
		return errors.New("the holders are shutting down")
	}
	return ErrUnanswered
}

// A receipt is told what became of an entry at one host, and that host's view.
type receipt func(from *member, o outcome, view uint64)

// Write stores an entry on its holders, and calls done with those that took it,
// or with the reason why none did. It may call done before it returns, and keeps
// the body until then. Entries that are written while earlier ones are in flight
// share datagrams.
func (c *Cluster) Write(e Entry, now time.Time, done func([]Holder, error)) {
	view := c.View()
	c.Offer(e, now, func(r Result) {
		switch {
		case len(r.Took) > 0:
			done(r.Took, nil)
		case r.Outbid > 0:
			done(nil, ErrOutbid)
		case c.View() != view && len(c.ring.hosts) > 0:
			c.Write(e, c.now, done) // its holders may have gone, and others have their place
		default:
			done(nil, r.Err)
		}
	})
}

// A Result is what an entry's holders made of it.
type Result struct {
	Took []Holder
	// Outbid of all the Holders refused it with [ErrOutbid].
	Outbid, Holders int
	// Err is why the rest did not take it, if there are any.
	Err error
}

// Offer is Write for a caller that counts the refusals too.
func (c *Cluster) Offer(e Entry, now time.Time, done func(Result)) {
	c.now = now
	r := c.currentRing()
	members := r.holders(make([]*member, 0, 2*r.replicas), e.Key, e.Single, c.config.Twin)
	result := Result{Took: make([]Holder, 0, len(members)), Holders: len(members)}
	waiting, replies, failure := 1, 0, unanswered
	settle := func(from *member, o outcome, _ uint64) {
		switch o {
		case stored:
			result.Took = append(result.Took, c.holder(from, slices.Index(members, from) >= r.replicas))
		case outbid:
			result.Outbid++
		default:
			failure = min(failure, o)
		}
		if o != unanswered {
			replies++
		}
		if waiting--; waiting == 0 {
			if result.Err = failure.err(); failure != unanswered && replies < len(members) {
				result.Err = fmt.Errorf("%w; %w", result.Err, ErrPartly)
			}
			done(result)
		}
	}
	// A suspect would keep the caller waiting. If it lives, repair will supply it.
	anyAlive := slices.ContainsFunc(members, func(m *member) bool { return m.State == Alive })
	for _, m := range members {
		switch {
		case m == c.self:
			waiting++
			settle(m, c.store(e, netip.Addr{}), r.view)
		case m.State == Alive || !anyAlive:
			waiting++
			c.deliver(m, &e, settle)
			c.pump(&m.link)
		}
	}
	settle(nil, unanswered, 0)
}

// congested reports whether enough is waiting to be sent that work which can
// wait should.
func (c *Cluster) congested() bool { return c.parcels >= maxParcels }

// deliver queues an entry for m. The caller pumps the link.
func (c *Cluster) deliver(m *member, e *Entry, r receipt) {
	q := c.parcel(m, kindStore, entryHeaderSize+len(e.Body))
	q.body, q.receipts = e.append(q.body), append(q.receipts, r)
}

// parcel returns a request in m's queue that has room for size more bytes.
func (c *Cluster) parcel(m *member, k kind, size int) *request {
	if n := len(m.queue); n > 0 && m.queue[n-1].kind == k && len(m.queue[n-1].body)+size <= maxBody {
		return m.queue[n-1]
	}
	q := &request{kind: k, link: &m.link}
	q.done = func(reply *reader) { c.delivered(m, q.receipts, reply) }
	m.queue = append(m.queue, q)
	c.parcels++
	return q
}

func (c *Cluster) delivered(m *member, receipts []receipt, reply *reader) {
	c.parcels--
	if reply == nil {
		reply = new(reader)
	}
	view, outcomes := reply.uint64(), reply.bytes(len(receipts))
	if outcome(outcomes[0]) == departing && m.live() {
		c.setState(m, Left)
	}
	for i, r := range receipts {
		if reply.failed {
			r(m, unanswered, 0)
		} else {
			r(m, outcome(outcomes[i]), view)
		}
	}
}

func (c *Cluster) answerStore(reply []byte, from netip.AddrPort, r *reader) []byte {
	reply = binary.BigEndian.AppendUint64(reply, c.View())
	for r.more() {
		e := r.entry()
		if r.failed {
			return nil
		}
		reply = append(reply, byte(c.store(e, from.Addr())))
	}
	return reply
}

func (c *Cluster) store(e Entry, from netip.Addr) outcome {
	shelf := c.shelf(e.Kind)
	switch {
	case c.leaving():
		return departing
	case shelf == nil || len(e.Body) > maxEntryBody:
		return invalid
	case !e.expiry().After(c.now):
		return expired
	}
	changed, err := shelf.Merge(e, from, c.now)
	if changed {
		c.repair.dirty = true
		if c.handoff.from == nil && c.handoff.restored == nil {
			c.handoff.from = c.currentRing()
		}
	}
	switch {
	case errors.Is(err, ErrInvalid):
		return invalid
	case errors.Is(err, ErrOutbid):
		return outbid
	case err != nil:
		c.repair.restUntil = c.repair.comparedAt.Add(restWhenFull)
		return full
	}
	return stored
}
