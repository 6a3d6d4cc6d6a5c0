// Package cluster is what the hosts of a keyed network agree on: who the
// members are, which of them hold a key, and how entries move when either
// changes.
//
// Every host knows every member, so it computes a key's holders for itself and
// reaches them in one hop. Entries carry their own stamp and expiry and merge
// by last writer, so they can be sent any number of times in any order. Hand-off
// moves them promptly when the members change, and repair finds what it missed.
//
// A [Cluster] is a state machine with no sockets, clocks or goroutines, and is
// not safe for concurrent use. Its wire format is in docs/protocol.md.
package cluster

import (
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/alarm"
)

const (
	// MaxMembers is the size at which a cluster turns strangers away. Its member
	// list is then 45 KB, which each host fetches after a change.
	MaxMembers = 1024
	// Whom one member has let in, all must, or they would never agree on holders.
	// So hosts that join at once can overshoot, though not past rosterLimit.
	rosterLimit = 2 * MaxMembers
	// MaxVNodes bounds the positions of one host.
	MaxVNodes = 1024
)

// Config is what a [Cluster] is made from.
type Config struct {
	// Self describes this host. Its Addr is only reported back.
	Self Member
	// Observer makes a host that follows the member list and writes, but is no
	// member and holds nothing.
	Observer bool
	// Shelves hold the entries, one for each kind.
	Shelves []Shelf
	// Twin gives a key's second placement.
	Twin func(kbucket.ID) kbucket.ID
	// Seed is the root of all randomness, and must be secret.
	Seed [32]byte
	// Send transmits a payload, and must not keep it.
	Send func(to netip.AddrPort, payload []byte)
	// Log reports to the operator, in the manner of [slog.Logger.LogAttrs].
	Log func(level slog.Level, message string, attrs ...slog.Attr)
}

// A Cluster is one host's part in a keyed network.
type Cluster struct {
	config Config
	random *rand.Rand
	now    time.Time // of the call in progress

	roster
	exchange
	sweep   *sweep // the one in progress, if any
	handoff handoff
	repair  repair
	traffic Traffic
}

// Traffic counts what a host has sent to keep entries where they belong.
type Traffic struct {
	HandedOn int64 // entries sent because their holders changed
	Repaired int64 // entries sent because a holder's summary lacked them
}

// New returns a host that knows only itself.
func New(config Config, now time.Time) *Cluster {
	c := &Cluster{config: config, random: rand.New(rand.NewChaCha8(config.Seed)), now: now}
	c.exchange = newExchange(c.random)
	c.gossip = gossip{nextProbe: now, greeting: make(map[netip.AddrPort]bool)}
	c.handoff.restored = c.takeInventory()
	c.become(config.Self)
	return c
}

// Traffic returns the counts so far.
func (c *Cluster) Traffic() Traffic { return c.traffic }

// Receive handles a payload for which [Speaks] is true. The reply, if there is
// one, is valid until the next call, and belongs to the address that was asked.
func (c *Cluster) Receive(from netip.AddrPort, payload []byte, now time.Time) (reply []byte) {
	c.now = now
	r := reader{rest: payload}
	h := r.header()
	switch {
	case r.failed:
		return nil
	case h.kind == kindBeacon:
		c.heardBeacon(from, &r)
		return nil
	case h.kind == kindReply || h.kind == kindRetry:
		c.answered(from, h, &r)
		return nil
	case c.config.Observer && h.kind != kindGossip:
		return nil
	}
	answer := header{kind: kindReply, transaction: h.transaction, pass: c.passFor(from)}
	if h.pass != answer.pass {
		answer.kind = kindRetry
		return answer.append(c.reply[:0])
	}
	reply = answer.append(c.reply[:0])
	switch h.kind {
	case kindGossip:
		return c.answerGossip(reply, from, &r)
	case kindList:
		return c.answerList(reply, &r)
	case kindStore:
		return c.answerStore(reply, from, &r)
	case kindInquire:
		return c.answerInquire(reply, &r)
	case kindCompare:
		return c.answerCompare(reply, &r)
	case kindSummary:
		return c.answerSummary(reply, &r)
	}
	return nil
}

// Tick does whatever has fallen due. Calling it early is harmless.
func (c *Cluster) Tick(now time.Time) {
	c.now = now
	c.resend()
	c.probe()
	if !c.config.Observer {
		c.tickHandoff()
		c.tickRepair()
		c.tickSweep()
	}
}

// Next returns when to call Tick. Any other call may bring it forward.
func (c *Cluster) Next() time.Time {
	next := alarm.Earliest(c.nextProbe, c.nextResend)
	switch {
	case c.config.Observer:
		return next
	case c.sweep != nil:
		return alarm.Earliest(next, c.sweep.next)
	case c.handoff.pending():
		return alarm.Earliest(next, c.handoff.due)
	}
	return alarm.Earliest(next, c.repair.next())
}

// due reports whether a deadline is set and has come.
func (c *Cluster) due(deadline time.Time) bool {
	return !deadline.IsZero() && !c.now.Before(deadline)
}
