// Package pace limits traffic in both directions: a [Pacer] spaces our
// queries, and a [Limiter] bounds what one source can make us send.
package pace

import (
	"maps"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// What one node is sent. mldht, the strictest client, takes a burst of 9 and
// then 2 a second; libtorrent bans at 50 in 10 seconds.
const (
	nodeInterval = 500 * time.Millisecond
	nodeBurst    = 8
	// nodeReserve is the part of a node's burst that background work leaves.
	nodeReserve = 2
)

const (
	// maxBurst is what a home router's table of connections takes in its stride.
	maxBurst = 1000
	// cookieLife is the least time for which a node honours its cookie.
	cookieLife = 5 * time.Minute
)

// Priority says whether somebody is waiting for a query.
type Priority uint8

// Background work leaves part of every allowance to interactive work.
const (
	Interactive Priority = iota
	Background
)

// A Cookie is a node's leave to query it freely. See [Pacer.Trust].
type Cookie [8]byte

// A Pacer says when a query may be sent. Each allowance is kept as the time at
// which it will be whole again.
type Pacer struct {
	interval time.Duration // between queries overall; zero for no limit
	burst    int
	whole    time.Time
	nodes    map[netip.AddrPort]destination
	sweepAt  int
	trustAll bool
}

type destination struct {
	whole   time.Time // with a cookie: when that expires
	cookie  Cookie
	trusted bool
}

// NewPacer allows rate queries a second overall, or any number if it is zero.
func NewPacer(rate int) *Pacer {
	p := &Pacer{nodes: map[netip.AddrPort]destination{}}
	if rate > 0 {
		p.interval = time.Second / time.Duration(rate)
		p.burst = min(max(rate*20/3, nodeBurst), maxBurst)
	}
	return p
}

// Affords returns when the overall allowance will cover n more queries, which
// is not after now if it already does.
func (p *Pacer) Affords(n int, priority Priority) time.Time {
	spendable := p.burst
	if priority == Background {
		spendable /= 2
	}
	return p.whole.Add(time.Duration(n-spendable) * p.interval)
}

// Take spends one query to a node, and returns the cookie that it should
// carry, if any. If it may not be sent yet, retry is when to try again.
func (p *Pacer) Take(to netip.AddrPort, priority Priority, now time.Time) (cookie Cookie, retry time.Time) {
	if p.interval > 0 {
		if at := p.Affords(1, priority); at.After(now) {
			return cookie, at
		}
	}
	if d := p.nodes[to]; d.trusted && d.whole.After(now) {
		cookie = d.cookie
	} else if retry = p.takeNode(to, priority, now); !retry.IsZero() {
		return cookie, retry
	}
	p.whole = later(p.whole, now).Add(p.interval)
	return cookie, time.Time{}
}

func (p *Pacer) takeNode(to netip.AddrPort, priority Priority, now time.Time) (retry time.Time) {
	if p.trustAll {
		return time.Time{}
	}
	// Clients count by IP, and one global address is one client.
	if kbucket.ScopeOf(to.Addr()) == kbucket.Global {
		to = netip.AddrPortFrom(to.Addr(), 0)
	}
	burst := nodeBurst
	if priority == Background {
		burst -= nodeReserve
	}
	whole := p.nodes[to].whole
	if at := whole.Add(time.Duration(1-burst) * nodeInterval); at.After(now) {
		return at
	}
	p.put(to, destination{whole: later(whole, now).Add(nodeInterval)}, now)
	return time.Time{}
}

// Trust lifts the limit on a node that has handed us a cookie, and reports
// whether that is news.
func (p *Pacer) Trust(node netip.AddrPort, cookie Cookie, now time.Time) bool {
	d := p.nodes[node]
	p.put(node, destination{whole: now.Add(cookieLife), cookie: cookie, trusted: true}, now)
	return !d.trusted || !d.whole.After(now)
}

// TrustAll lifts the limit on every node, for a network that no stock client can join.
func (p *Pacer) TrustAll() { p.trustAll = true }

// Distrust restores the limit on a node that has answered without a cookie:
// another client has taken its address.
func (p *Pacer) Distrust(node netip.AddrPort) {
	if p.nodes[node].trusted {
		delete(p.nodes, node)
	}
}

// put keeps the table in proportion to the nodes that were asked lately.
func (p *Pacer) put(node netip.AddrPort, d destination, now time.Time) {
	if len(p.nodes) >= p.sweepAt {
		maps.DeleteFunc(p.nodes, func(_ netip.AddrPort, d destination) bool { return !d.whole.After(now) })
		p.sweepAt = 2*len(p.nodes) + 16
	}
	p.nodes[node] = d
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
