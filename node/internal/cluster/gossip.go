package cluster

import (
	"encoding/binary"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

const (
	// probeEvery is how often a host greets one other. Each member is then
	// greeted about once a second, whatever the cluster's size.
	probeEvery = time.Second
	// maxStrikes is how many failed greetings turn a suspect dead. With the
	// request that raised the suspicion, that is nine seconds of silence.
	maxStrikes = 2
	// One probe in reviveEvery also tries a dead member, which is how a
	// partition heals.
	reviveEvery = 4

	// A departure is passed on for newsFor, and remembered for rememberFor.
	newsFor     = 10 * time.Minute
	rememberFor = 24 * time.Hour

	// maxGreetings bounds those in flight to addresses that are not members'.
	maxGreetings = MaxMembers
	// turnedAwayFor is how long a refusal stands: several of the greetings with
	// which a host that has not joined tries again.
	turnedAwayFor = 30 * time.Second
	// keepAddrFor is how long our address stands when nobody confirms it.
	keepAddrFor = 2 * time.Minute
)

// gossip is the state that keeps the roster the same on every host.
type gossip struct {
	joined    bool
	nextProbe time.Time
	probes    int
	toProbe   []*member // the rest of this pass, shuffled
	greeting  map[netip.AddrPort]bool
	pulling   bool
	nextPull  time.Time
	pulledAt  time.Time   // when a page of a list last came
	refusedAt time.Time   // when a full network last turned us away
	seenAt    [2]sighting // by family
}

// A sighting is an address at which another machine reaches this one.
type sighting struct {
	ip   netip.Addr
	rank int
	when time.Time
}

// Joined reports whether we have had the member list from another host, and
// still know a live member.
func (c *Cluster) Joined() bool { return c.joined && c.size > 0 && !c.TurnedAway() }

// TurnedAway reports whether the network has no room for this host. Those that
// are refused may know each other, but that does not make them a network.
func (c *Cluster) TurnedAway() bool {
	return c.size < MaxMembers/2 && c.now.Sub(c.refusedAt) < turnedAwayFor
}

// OwnIP returns the address at which other machines reach this one, or the
// zero address while none has.
func (c *Cluster) OwnIP(f kbucket.Family) netip.Addr { return c.seenAt[f].ip }

// Greet introduces us to whoever is at addr, unless that is a known member.
func (c *Cluster) Greet(addr netip.AddrPort, now time.Time) {
	c.now = now
	var known *member
	for _, m := range c.members {
		if m.Addr == addr && (known == nil || m.State == Alive) {
			known = m
		}
	}
	if !c.joined || known == nil || known.State != Alive {
		c.greetAddr(addr, known)
	}
}

// Beacon returns a payload that asks those who do not know us to greet us at
// addr. If its IP is unspecified, they use the one that the beacon came from.
func (c *Cluster) Beacon(addr netip.AddrPort) []byte {
	return c.self.append(header{kind: kindBeacon}.append(nil), addr)
}

func (c *Cluster) heardBeacon(from netip.AddrPort, r *reader) {
	news := r.member(from)
	if r.failed || c.config.Observer {
		return
	}
	if m := c.find(news.ID); m == nil || m.State != Alive || m.version != news.version {
		c.greetAddr(news.Addr, m)
	}
}

// greetAddr greets an address, at which we may expect a member.
func (c *Cluster) greetAddr(addr netip.AddrPort, expected *member) {
	if c.greeting[addr] || len(c.greeting) >= maxGreetings || c.leaving() {
		return
	}
	c.greeting[addr] = true
	c.ask(&link{addr: addr}, &request{kind: kindGossip, body: c.appendGossip(nil, addr, expected), done: func(reply *reader) {
		delete(c.greeting, addr)
		if reply != nil {
			c.hear(addr, reply)
		}
	}})
}

func (c *Cluster) greet(m *member) {
	if m.greeted {
		return
	}
	m.greeted = true
	q := &request{kind: kindGossip, body: c.appendGossip(nil, m.addr, m)}
	q.done = func(reply *reader) {
		m.greeted = false
		if reply != nil && c.hear(q.to, reply) == nil && m.live() {
			c.setState(m, Dead) // what answers there is no member
		}
	}
	c.ask(&m.link, q)
}

// appendGossip writes a greeting or its reply. If we doubt the recipient it
// says so, for the recipient to deny. A nil recipient is a stranger.
func (c *Cluster) appendGossip(dst []byte, to netip.AddrPort, recipient *member) []byte {
	dst = appendBool(binary.BigEndian.AppendUint64(dst, c.digest), recipient == nil && c.full())
	dst = appendAddr(dst, to)
	if c.config.Observer {
		return dst
	}
	dst = c.self.append(dst, netip.AddrPort{})
	if recipient != nil && recipient.State != Alive {
		dst = recipient.append(dst, to)
	}
	return dst
}

func (c *Cluster) answerGossip(reply []byte, from netip.AddrPort, r *reader) []byte {
	sender := c.hear(from, r)
	if r.failed {
		return nil
	}
	return c.appendGossip(reply, from, sender)
}

// hear takes in a greeting or its reply, and returns the member that sent it.
func (c *Cluster) hear(from netip.AddrPort, r *reader) (sender *member) {
	digest, refused, ownAddr := r.uint64(), r.bool(), r.addr()
	var reports []Member
	for r.more() {
		reports = append(reports, r.member(from))
	}
	if r.failed {
		return nil
	}
	if refused && !c.config.Observer && len(reports) > 0 && c.find(reports[0].ID) == nil {
		c.refusedAt = c.now
		return nil
	}
	c.sighted(ownAddr.Addr(), len(reports) > 0)
	c.occupy(c.self, ownAddr)
	for i, news := range reports {
		switch {
		case i > 0:
			c.learn(news, false)
		case news.ID == c.self.ID && !c.config.Observer && !c.leaving():
			c.yieldID(from)
			fallthrough
		default:
			sender = c.learn(news, true)
		}
	}
	switch {
	case sender == nil || !sender.live() || c.leaving():
	case digest == c.digest:
		c.joined = true
	case !c.pulling && (!c.joined || !c.now.Before(c.nextPull)):
		c.pulling, c.nextPull = true, c.now.Add(probeEvery/2)
		c.pull(sender, kbucket.ID{}, nil)
	}
	return sender
}

// yieldID takes a new ID, because another running host has ours. The envelope
// keeps our own datagrams from coming this far.
func (c *Cluster) yieldID(clone netip.AddrPort) {
	self := c.self.Member
	self.ID = kbucket.RandomID(c.random)
	c.config.Log(slog.LevelWarn, "another host has this one's ID, so it takes a new one; was its state folder copied?", slog.Any("other", clone), slog.Any("id", self.ID))
	c.become(self)
	c.greetAll()
}

func (c *Cluster) greetAll() {
	for _, m := range c.members {
		if m != c.self && m.live() {
			m.greeted = false // one in flight is out of date
			c.greet(m)
		}
	}
}

// sighted keeps the widest address at which we are reached, and does not waver
// between equals. A member's word goes before an observer's, which may have come
// through a tunnel or a forwarded port that no member can use.
func (c *Cluster) sighted(ip netip.Addr, byMember bool) {
	scope := kbucket.ScopeOf(ip)
	if scope <= kbucket.Loopback {
		return
	}
	s, rank := &c.seenAt[kbucket.FamilyOf(ip)], int(scope)
	if byMember {
		rank += int(kbucket.Global)
	}
	if ip == s.ip {
		rank = max(rank, s.rank)
	} else if rank <= s.rank && c.now.Sub(s.when) < keepAddrFor {
		return
	}
	if !s.ip.IsValid() {
		c.scheduleHandoff() // a sweep gives entries about this machine its address
	}
	*s = sighting{ip, rank, c.now}
}

// probe greets the next member. Taking them in turn bounds how long a death
// can go unnoticed.
func (c *Cluster) probe() {
	if c.now.Before(c.nextProbe) {
		return
	}
	c.nextProbe = c.now.Add(probeEvery)
	if c.leaving() {
		return
	}
	c.toProbe = slices.DeleteFunc(c.toProbe, func(m *member) bool { return !m.live() })
	if len(c.toProbe) == 0 {
		c.toProbe = c.shuffled((*member).live)
	}
	if len(c.toProbe) > 0 {
		c.greet(c.toProbe[0])
		c.toProbe = c.toProbe[1:]
	}
	if c.probes++; c.probes%reviveEvery == 0 {
		c.forget()
		if dead := c.shuffled(func(m *member) bool { return m.State == Dead }); len(dead) > 0 {
			c.greet(dead[0])
		}
	}
}

// shuffled returns the other members that match, in random order.
func (c *Cluster) shuffled(matches func(*member) bool) (list []*member) {
	for _, m := range c.members {
		if m != c.self && matches(m) {
			list = append(list, m)
		}
	}
	c.random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// forget drops the members that are long gone, and the longest gone when there
// are too many.
func (c *Cluster) forget() {
	horizon := c.now.Add(-rememberFor)
	if gone := c.shuffled(func(m *member) bool { return !m.live() }); len(gone) > MaxMembers {
		slices.SortFunc(gone, func(a, b *member) int { return b.since.Compare(a.since) })
		horizon = gone[MaxMembers].since
	}
	c.members = slices.DeleteFunc(c.members, func(m *member) bool { return !m.live() && !m.since.After(horizon) })
}
