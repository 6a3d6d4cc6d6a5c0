package cluster

import (
	"encoding/binary"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/dchest/siphash"

	"github.com/twinkad/twinkad/kbucket"
)

// A State is what a host believes of a member. Of two reports about one version
// of a member, the later state stands.
type State uint8

// The states. A member holds keys while it is Alive or Suspect.
const (
	Alive   State = iota
	Suspect       // somebody's request to it went unanswered
	Dead          // ours then did too
	Left          // it said so
)

func (s State) String() string { return [...]string{"alive", "suspect", "dead", "left"}[s] }

// MarshalText returns the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// A Member is a host that holds a share of the keys.
type Member struct {
	ID kbucket.ID
	// Addr is where we reach it. Other hosts may know it by another.
	Addr  netip.AddrPort
	State State
	// VNodes is its number of positions in the key space.
	VNodes int
	// Replicas and PeerTTL are its settings. The cluster goes by the greatest.
	Replicas int
	PeerTTL  time.Duration

	// version is raised only by the member: at each start, and to deny a rumour
	// of its death.
	version uint64
}

const maxMemberSize = 20 + 8 + 1 + 2 + 1 + 4 + 1 + 18

func (m *Member) live() bool { return m.State <= Suspect }

func (m *Member) supersedes(old *Member) bool {
	return m.version > old.version || m.version == old.version && m.State > old.State
}

// append writes the member with the given address, which is empty when a member
// describes itself.
func (m *Member) append(dst []byte, addr netip.AddrPort) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, m.ID[:]...), m.version)
	dst = binary.BigEndian.AppendUint16(append(dst, byte(m.State)), uint16(m.VNodes))
	dst = appendSeconds(append(dst, byte(m.Replicas)), m.PeerTTL)
	return appendAddr(dst, addr)
}

// member reads one that was described by the host at from.
func (r *reader) member(from netip.AddrPort) Member {
	m := Member{
		ID: r.id(), version: r.uint64(), State: State(r.uint8()), VNodes: int(r.uint16()),
		Replicas: int(r.uint8()), PeerTTL: r.seconds(), Addr: r.addr(),
	}
	if m.State > Left || m.VNodes < 1 || m.VNodes > MaxVNodes || m.Replicas < 1 {
		r.fail()
	}
	switch ip := m.Addr.Addr(); {
	case !ip.IsValid():
		m.Addr = from
	case ip.IsUnspecified(), ip.IsLoopback() && !from.Addr().IsLoopback():
		// It is on the machine that told us.
		m.Addr = netip.AddrPortFrom(from.Addr(), m.Addr.Port())
	}
	return m
}

// A member is a [Member] with what we keep about it.
type member struct {
	Member
	link
	since    time.Time // when it took its present state
	met      time.Time // when it last became live
	returned bool      // it had been live before that
	strikes  int       // our requests that failed while it was suspect
	greeted  bool      // a greeting is on its way
	partner
}

// The roster is the membership as this host sees it.
type roster struct {
	self    *member
	members []*member // by ID; the gone too, and self unless we only observe
	ring    *ring     // nil after a change, until it is needed
	rebuilt *ring     // the last one built
	size    int       // how many are live
	digest  uint64    // of the live members
	lastMet time.Time // the latest of the members' met
	changed time.Time // when a member last came, went, restarted or denied a rumour
	warned  bool      // that hosts are being turned away
	gossip
}

// Members lists the members that we know of by ID, the recently gone included.
func (c *Cluster) Members() []Member {
	list := make([]Member, 0, len(c.members))
	for _, m := range c.members {
		if c.newsworthy(m) {
			list = append(list, m.Member)
		}
	}
	return list
}

// Self returns this host's ID.
func (c *Cluster) Self() kbucket.ID { return c.self.ID }

// become takes an identity, in place of any that we had.
func (c *Cluster) become(self Member) {
	if c.self != nil {
		c.setState(c.self, Dead)
		c.members = without(c.members, c.self)
	}
	self.version = uint64(c.now.UnixMilli())
	c.self = &member{Member: Member{ID: self.ID, State: Dead}}
	if !c.config.Observer {
		c.insert(c.self)
		c.update(c.self, self)
	} else {
		c.self.Member = self
	}
}

func (c *Cluster) search(id kbucket.ID) (int, bool) {
	return slices.BinarySearchFunc(c.members, id, func(m *member, id kbucket.ID) int { return m.ID.Compare(id) })
}

func (c *Cluster) find(id kbucket.ID) *member {
	if i, ok := c.search(id); ok {
		return c.members[i]
	}
	return nil
}

func (c *Cluster) insert(m *member) {
	m.member = m
	i, _ := c.search(m.ID)
	c.members = slices.Insert(c.members, i, m)
}

func (c *Cluster) count(matches func(*member) bool) (n int) {
	for _, m := range c.members {
		if matches(m) {
			n++
		}
	}
	return n
}

// learn merges a report about a member, and returns the member if we now know
// it. Firsthand means that the report came from its subject.
func (c *Cluster) learn(news Member, firsthand bool) *member {
	if news.ID == c.self.ID {
		c.deny(news)
		return nil
	}
	m := c.find(news.ID)
	if news.live() && (m == nil || !m.live()) && c.size >= rosterLimit {
		return nil
	}
	if m == nil {
		if !news.live() || firsthand && c.turnAway(news.Addr) {
			return nil
		}
		m = &member{Member: Member{ID: news.ID, State: Dead}}
		c.insert(m)
	}
	if firsthand {
		c.occupy(m, news.Addr)
	} else if m.State == Alive {
		news.Addr = m.Addr // ours works
	}
	if c.config.Observer {
		c.update(m, news)
		return m
	}

	// We give a member up only when we have failed to reach it ourselves.
	// Otherwise, when a partition heals, each half would bury the other's living.
	if news.State == Dead && m.live() {
		news.State = Suspect
	}
	stranger := !m.live() && news.live()
	if news.supersedes(&m.Member) {
		c.update(m, news)
	}
	if m.State == Suspect || stranger && !firsthand {
		c.greet(m)
	}
	return m
}

func (c *Cluster) full() bool { return c.size >= MaxMembers && !c.config.Observer }

// turnAway reports whether there is no room for a stranger.
func (c *Cluster) turnAway(stranger netip.AddrPort) bool {
	if c.full() && !c.warned {
		c.config.Log(slog.LevelWarn, "the network is full, and further hosts are turned away", slog.Any("host", stranger), slog.Int("limit", MaxMembers))
	}
	c.warned = c.full()
	return c.full()
}

// occupy records that m is at addr, so that nobody else can be there.
func (c *Cluster) occupy(m *member, addr netip.AddrPort) {
	if m != c.self {
		m.Addr, m.addr = addr, addr
	}
	for _, other := range c.members {
		if other.Addr == addr && other != m && other != c.self && other.live() {
			c.setState(other, Dead)
		}
	}
}

// deny answers a report about ourselves with a newer version, if it is wrong.
func (c *Cluster) deny(rumour Member) {
	if c.config.Observer || c.leaving() || !rumour.supersedes(&c.self.Member) {
		return
	}
	if rumour.version > c.self.version && rumour.live() {
		c.greetAddr(rumour.Addr, nil) // an earlier run of ours, or a clone
	}
	self := c.self.Member
	self.version = rumour.version + 1
	c.update(c.self, self)
}

// missed is called when a request to m has gone unanswered.
func (c *Cluster) missed(m *member) {
	switch {
	case !m.live():
	case c.leaving(), m.State == Suspect && m.strikes+1 >= maxStrikes:
		c.setState(m, Dead)
	case m.State == Suspect:
		m.strikes++
	default:
		c.setState(m, Suspect)
	}
	if m.State == Suspect {
		c.greet(m)
	}
}

func (c *Cluster) setState(m *member, state State) {
	changed := m.Member
	changed.State = state
	c.update(m, changed)
}

// update is the one place at which what we believe of a member changes.
func (c *Cluster) update(m *member, to Member) {
	from := m.Member
	c.digest ^= from.hash() ^ to.hash()
	m.Member, m.addr = to, to.Addr
	if to.State != from.State {
		m.since, m.strikes = c.now, 0
	}
	if to.live() != from.live() || to.version != from.version {
		c.changed = c.now
	}
	if to.live() != from.live() || to.VNodes != from.VNodes || to.Replicas != from.Replicas || to.PeerTTL != from.PeerTTL {
		c.ringChanged()
	}
	if to.live() == from.live() {
		return
	}
	if to.live() {
		c.size++
		m.met, c.lastMet, m.returned = c.now, c.now, from.version != 0
	} else {
		c.size--
	}
	if m != c.self && !c.config.Observer {
		news := [...]string{Alive: "a member joined", Suspect: "a member joined", Dead: "a member stopped answering", Left: "a member left"}
		c.config.Log(slog.LevelInfo, news[to.State], slog.Any("id", m.ID), slog.Any("addr", m.Addr))
	}
	if !to.live() {
		c.abandon(&m.link)
	}
}

// hash is the member's part of the roster's digest.
func (m *Member) hash() uint64 {
	if !m.live() {
		return 0
	}
	var buffer [maxMemberSize]byte
	return siphash.Hash(0, 0, m.append(buffer[:0], netip.AddrPort{}))
}
