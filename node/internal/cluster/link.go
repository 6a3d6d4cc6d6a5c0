package cluster

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/dchest/siphash"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/seal"
)

const (
	// window is how many requests may await one host. Sixteen writers at this
	// depth fit the default socket buffer of Linux.
	window = 4

	// A request is sent maxTries times, with waits that double from at least
	// minTimeout: three seconds in all. With 5% loss, one in 10,000 fails.
	maxTries   = 4
	minTimeout = 200 * time.Millisecond

	// resendGrain spaces the passes over the requests in flight.
	resendGrain = 20 * time.Millisecond
)

// A link carries requests to one address, in order and a window at a time.
type link struct {
	addr   netip.AddrPort
	member *member // nil for an address at which we know of nobody
	pass   uint64
	rtt    time.Duration
	flying []*request
	queue  []*request
}

type request struct {
	kind kind
	body []byte
	// done is given the reply, or nil if there will be none.
	done func(reply *reader)
	// receipts has an element for each entry of a store request or an inquiry.
	receipts []receipt

	link        *link
	transaction uint32
	to          netip.AddrPort
	sent        time.Time
	tries       int
	retried     bool // since the last timeout
}

func (q *request) deadline() time.Time {
	return q.sent.Add(max(minTimeout, 2*q.link.rtt) << (q.tries - 1))
}

// exchange is the state of requests in both directions.
type exchange struct {
	secret     [2]uint64
	inFlight   map[uint32]*request
	busy       []*link // those with requests in flight, in a repeatable order
	nextResend time.Time
	parcels    int // store requests and inquiries, queued or in flight

	// Two buffers, because answering one request may send another.
	out, reply [seal.MaxPayload]byte
}

func newExchange(random *rand.Rand) exchange {
	return exchange{secret: [2]uint64{random.Uint64(), random.Uint64()}, inFlight: make(map[uint32]*request)}
}

// passFor returns what a request from addr must carry. Only this run of this
// host gives it out, and only to that address, so a recorded request has no
// effect on another host, after a restart, or from another address.
func (x *exchange) passFor(addr netip.AddrPort) uint64 {
	var compact [18]byte
	return siphash.Hash(x.secret[0], x.secret[1], kbucket.AppendAddr(compact[:0], addr))
}

func (c *Cluster) ask(l *link, q *request) {
	q.link = l
	l.queue = append(l.queue, q)
	c.pump(l)
}

// pump sends as much of a link's queue as its window allows.
func (c *Cluster) pump(l *link) {
	for len(l.queue) > 0 && len(l.flying) < window {
		q := l.queue[0]
		l.queue[0], l.queue = nil, l.queue[1:]
		for q.transaction == 0 || c.inFlight[q.transaction] != nil {
			q.transaction = c.random.Uint32()
		}
		if len(l.flying) == 0 {
			c.busy = append(c.busy, l)
		}
		c.inFlight[q.transaction] = q
		l.flying = append(l.flying, q)
		q.tries = 1
		c.transmit(q)
	}
}

func (c *Cluster) transmit(q *request) {
	q.to, q.sent = q.link.addr, c.now
	c.nextResend = alarm.Earliest(c.nextResend, q.deadline())
	h := header{kind: q.kind, transaction: q.transaction, pass: q.link.pass}
	c.config.Send(q.to, append(h.append(c.out[:0]), q.body...))
}

func (c *Cluster) answered(from netip.AddrPort, h header, r *reader) {
	q := c.inFlight[h.transaction]
	if q == nil || q.to != from {
		return
	}
	l := q.link
	l.pass = h.pass
	if q.tries == 1 {
		l.rtt = c.now.Sub(q.sent)
	}
	if h.kind == kindRetry {
		if !q.retried {
			q.retried = true
			c.transmit(q)
		}
		return
	}
	c.land(q)
	q.done(r)
	c.pump(l)
}

// land takes a request out of flight.
func (c *Cluster) land(q *request) {
	delete(c.inFlight, q.transaction)
	l := q.link
	if l.flying = without(l.flying, q); len(l.flying) == 0 {
		c.busy = without(c.busy, l)
	}
}

func without[T comparable](list []T, element T) []T {
	i := slices.Index(list, element)
	return slices.Delete(list, i, i+1)
}

func (c *Cluster) resend() {
	if !c.due(c.nextResend) {
		return
	}
	c.nextResend = time.Time{}
	var silent []*link
	for _, l := range c.busy {
		if !c.resendOn(l) {
			silent = append(silent, l)
		}
	}
	for _, l := range silent {
		c.abandon(l)
		if l.member != nil {
			c.missed(l.member)
		}
	}
	if soonest := c.now.Add(resendGrain); !c.nextResend.IsZero() && c.nextResend.Before(soonest) {
		c.nextResend = soonest
	}
}

// resendOn repeats a link's overdue requests, unless one has run out of tries.
func (c *Cluster) resendOn(l *link) (hope bool) {
	for _, q := range l.flying {
		switch {
		case !c.due(q.deadline()):
			c.nextResend = alarm.Earliest(c.nextResend, q.deadline())
		case q.tries == maxTries:
			return false
		default:
			q.tries++
			q.retried = false
			c.transmit(q)
		}
	}
	return true
}

// abandon fails everything that awaits a link.
func (c *Cluster) abandon(l *link) {
	failed := slices.Concat(l.flying, l.queue)
	for len(l.flying) > 0 {
		c.land(l.flying[0])
	}
	l.queue = nil
	for _, q := range failed {
		q.done(nil)
	}
}
