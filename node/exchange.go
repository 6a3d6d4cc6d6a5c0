package node

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/pace"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// patience is how long a reply is accepted. Walks move on much sooner.
const patience = 5 * time.Second

// A transaction is a query's random "t". Some clients read no length but 4.
// It is never zero.
type transaction uint32

// An exchange is a query that awaits its reply.
type exchange struct {
	to        kbucket.Contact
	anonymous bool // any ID may answer

	// job is woken, and listener told, by a reply. Upkeep has neither.
	job      *job
	listener listener
	question walk.Question

	from *endpoint
	sent time.Time
	// unsent excuses its silence: it never left this host.
	unsent bool
	// mismatched is set for the listener if a global node answered under an
	// ID that it was not known by, and that BEP 42 does not admit.
	mismatched bool
}

// A listener takes the reply, or the error, that answers an exchange. The
// message is valid only during the call.
type listener interface {
	replied(x *exchange, m *krpc.Message)
}

// exchanges are all that are open.
type exchanges struct {
	open   map[transaction]*exchange
	byAge  []transaction // closed ones too, until they reach the front
	expiry *alarm.Alarm
}

// query sends m if pacing allows. If not, it returns when to try again.
func (e *endpoint) query(x exchange, m *krpc.Message, priority pace.Priority) (retry time.Time) {
	cookie, retry := e.pacer.Take(x.to.Addr, priority, e.now)
	if !retry.IsZero() {
		return retry
	}
	t := transaction(e.rng.Uint32())
	for t == 0 || e.exchanges.open[t] != nil {
		t++
	}
	x.from, x.sent, x.unsent = e, e.now, e.trouble.paused.After(e.now)
	e.exchanges.open[t] = new(x)
	e.exchanges.byAge = append(e.exchanges.byAge, t)
	e.exchanges.expiry.SetBy(e.now.Add(patience))
	e.scheduler.window.sent()
	e.traffic.Queries++

	s := &e.scratch
	m.Kind, m.ReadOnly, m.Cookie = krpc.Query, e.cfg.ReadOnly, nil
	m.Transaction = binary.BigEndian.AppendUint32(s.transaction[:0], uint32(t))
	if cookie != (pace.Cookie{}) {
		s.cookie = cookie
		m.Cookie = s.cookie[:]
	}
	if !x.unsent { // else it counts as lost, and the work above goes on in its usual time
		e.transmit(x.to.Addr, netip.Addr{}, m)
		e.out.datagrams[len(e.out.datagrams)-1].Tag = uint32(t)
	}
	return time.Time{}
}

// find returns the open exchange that m belongs to, or nil.
func (xs *exchanges) find(m *krpc.Message) (transaction, *exchange) {
	if len(m.Transaction) != 4 {
		return 0, nil
	}
	t := transaction(binary.BigEndian.Uint32(m.Transaction))
	return t, xs.open[t]
}

// unsent reports whether an open query of j's never left this host.
func (xs *exchanges) unsent(j *job) bool {
	for _, x := range xs.open {
		if x.job == j && x.unsent {
			return true
		}
	}
	return false
}

func (xs *exchanges) remove(t transaction) {
	x := xs.open[t]
	delete(x.from.upkeep.vetting, x.to.Addr)
	if delete(xs.open, t); len(xs.open) == 0 {
		xs.byAge = xs.byAge[:0]
		xs.expiry.Stop()
	}
}

// settle takes a reply or an error. One that matches no query of ours, by
// transaction and address, changes nothing.
func (e *endpoint) settle(from netip.AddrPort, m *krpc.Message) {
	t, x := e.exchanges.find(m)
	if x == nil || x.from != e || x.to.Addr != from || m.Kind == krpc.Reply && e.isSelf(m.ID) {
		e.traffic.Ignored++
		return
	}
	e.exchanges.remove(t)
	e.traffic.Replies++
	e.scheduler.window.answered(x.sent, e.now)
	e.roundTrips.Add(e.now.Sub(x.sent))
	e.lastReply, e.trouble.failures, e.trouble.paused, e.joining.silences = e.now, 0, time.Time{}, 0

	if m.Kind == krpc.Reply && e.keyed == nil {
		if !e.learn(x, m) {
			m.Kind = krpc.Failure
		}
		e.noteCookie(from, m.Cookie)
	}
	if !x.tell(m) && m.Kind == krpc.Reply {
		e.leads(from, m)
	}
}

// tell hands the outcome to the listener, and reports whether there still is one.
func (x *exchange) tell(m *krpc.Message) bool {
	if x.job == nil || x.job.state != running {
		return false
	}
	x.job.wake()
	x.listener.replied(x, m)
	return true
}

// expireExchanges closes those that have had their time, a second's worth at once.
func (c *core) expireExchanges() {
	xs := &c.exchanges
	for len(xs.byAge) > 0 {
		t := xs.byAge[0]
		x := xs.open[t]
		if x != nil && c.now.Sub(x.sent) < patience {
			xs.expiry.Set(x.sent.Add(patience + time.Second))
			return
		}
		xs.byAge = xs.byAge[1:]
		if x != nil {
			xs.remove(t)
			x.from.unanswered(x)
		}
	}
}
