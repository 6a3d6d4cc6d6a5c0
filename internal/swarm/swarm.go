// Package swarm emulates a Mainline DHT of millions of nodes, for measuring
// one real node against. It is a model, not a measurement of the internet.
//
// A [Swarm] has no sockets and no clock. [Swarm.Answer] turns a datagram into
// a reply and a delay, so the same swarm serves simnet in virtual time and the
// benchmarks on a real socket, and the same seed gives the same answers.
package swarm

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

// Port is where every node of a swarm listens.
const Port = 7000

// As libtorrent does by default, a node ignores a source that has sent it this
// many queries inside one window. Here the ban is never lifted.
const (
	banQueries = 50
	banWindow  = 10 * time.Second
)

// sampleInterval is libtorrent's.
const sampleInterval = 6 * time.Hour

// A Swarm answers queries for every node of a [Model], late and
// lossily as that says, and keeps account. It is safe for concurrent use.
type Swarm struct {
	world  *world
	router int

	mu       sync.Mutex
	torrents map[kbucket.ID]*Torrent
	visits   map[visitor]visits
	counts   Counts

	// Scratch space of Answer.
	query, reply krpc.Message
	contacts     []int
	nodes        krpc.Nodes
	values       krpc.Values
	token        krpc.Token
	samples      []byte
}

// Counts are what a swarm has been sent.
type Counts struct {
	Queries int // to any address, answered or not
	Copies  int // announces accepted, under any infohash
	Bans    int // times that a node has banned a source
}

type visitor struct {
	node   int
	source netip.Addr
}

type visits struct {
	since time.Time
	count int
}

// New builds a swarm, which takes about a second and 85 MB for ten million nodes.
func New(m Model) (*Swarm, error) {
	if err := m.validate(); err != nil {
		return nil, err
	}
	w := newWorld(m)
	router, ok := w.router()
	if !ok {
		return nil, errors.New("too few of the swarm's nodes answer for it to have a router")
	}
	return &Swarm{world: w, router: router, torrents: map[kbucket.ID]*Torrent{}, visits: map[visitor]visits{}}, nil
}

// Router is the address to bootstrap from. It loses no datagrams.
func (s *Swarm) Router() netip.AddrPort { return nodeAddr(s.router) }

// Counts returns the totals so far.
func (s *Swarm) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

func nodeAddr(node int) netip.AddrPort { return netip.AddrPortFrom(HostAddr(node), Port) }

// Answer takes a datagram sent at now. It appends the reply to dst, and says
// how long after now that reaches the sender. It returns nil if none does.
func (s *Swarm) Answer(dst, datagram []byte, from, to netip.AddrPort, now time.Time) (reply []byte, delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.query.Decode(datagram)
	if to.Port() != Port || errors.Is(err, krpc.ErrMalformed) || s.query.Kind != krpc.Query {
		return nil, 0
	}
	s.counts.Queries++
	node, ok := hostNumber(to.Addr())
	if !ok || node >= s.world.Nodes || !s.world.answers(node) || !s.admit(visitor{node, from.Addr()}, now) {
		return nil, 0
	}

	luck := Mix(s.world.ids[node], uint64(now.UnixNano()), uint64(crc32.ChecksumIEEE(datagram)))
	lost := func(way uint64) bool { return node != s.router && chance(luck, way) < s.world.Loss }
	if lost(saltQueryLost) {
		return nil, 0
	}
	delay = time.Duration(float64(s.world.rtt(node)) * (0.9 + 0.2*chance(luck, saltJitter)))
	if err != nil {
		s.refuse(krpc.ProtocolError, err.Error())
	} else {
		s.compose(node, from, now.Add(delay/2))
	}
	if lost(saltReplyLost) {
		return nil, 0
	}
	return s.reply.Append(dst), delay
}

// admit counts a visit, and says whether the visitor is still welcome.
func (s *Swarm) admit(who visitor, now time.Time) bool {
	v := s.visits[who]
	if v.count < banQueries && now.Sub(v.since) > banWindow {
		v = visits{since: now}
	}
	if v.count++; v.count == banQueries {
		s.counts.Bans++
	}
	s.visits[who] = v
	return v.count < banQueries
}

// compose sets s.reply to node's answer to s.query.
func (s *Swarm) compose(node int, asker netip.AddrPort, arrival time.Time) {
	q, r := &s.query, &s.reply
	*r = krpc.Message{Transaction: q.Transaction, Kind: krpc.Reply, Seen: asker}
	r.ID = Widen(s.world.ids[node])
	switch infohash := q.InfoHash.Value; q.Method {
	case krpc.Ping:
	case krpc.FindNode:
		r.Nodes[kbucket.IPv4] = s.nodesNear(node, q.Target.Value)
	case krpc.GetPeers:
		r.Nodes[kbucket.IPv4], r.Token = s.nodesNear(node, infohash), s.tokenFor(node, infohash)
		if t := s.torrents[infohash]; t != nil && slices.Contains(t.responsible, node) {
			s.values = s.values[:0].Append(peerKnownTo(node))
			r.Values = s.values
		}
	case krpc.Get:
		r.Nodes[kbucket.IPv4], r.Token = s.nodesNear(node, q.Target.Value), s.tokenFor(node, q.Target.Value)
		if t := s.torrents[q.Target.Value]; t != nil && slices.Contains(t.responsible, node) {
			r.Value = t.item
		}
	case krpc.SampleInfohashes:
		r.Nodes[kbucket.IPv4], r.Samples = s.nodesNear(node, q.Target.Value), s.samplesOf(node)
		r.Num, r.Interval = krpc.Some(int64(s.world.Samples)), krpc.Some(int64(sampleInterval/time.Second))
	case krpc.AnnouncePeer:
		if !bytes.Equal(q.Token, s.tokenFor(node, infohash)) {
			s.refuse(krpc.ProtocolError, "bad token")
			return
		}
		s.store(node, infohash, arrival)
	default:
		s.refuse(krpc.MethodUnknown, "method unknown")
	}
}

func (s *Swarm) refuse(code krpc.Code, why string) {
	s.reply = krpc.Message{
		Transaction: s.query.Transaction,
		Kind:        krpc.Failure,
		Error:       krpc.Error{Code: code, Text: []byte(why)},
	}
}

func (s *Swarm) nodesNear(owner int, target kbucket.ID) krpc.Nodes {
	s.contacts = s.world.contacts(s.contacts, owner, target.Prefix())
	s.nodes = s.nodes[:0]
	for _, node := range s.contacts {
		s.nodes = kbucket.Contact{ID: Widen(s.world.ids[node]), Addr: nodeAddr(node)}.AppendCompact(s.nodes)
	}
	return s.nodes
}

func (s *Swarm) samplesOf(node int) []byte {
	s.samples = s.samples[:0]
	for i := range uint64(s.world.Samples) {
		key := Widen(Mix(s.world.ids[node], saltSample, i))
		s.samples = append(s.samples, key[:]...)
	}
	return s.samples
}

// tokenFor binds a token to the infohash, as libtorrent does.
func (s *Swarm) tokenFor(node int, infohash kbucket.ID) krpc.Token {
	var sum [2]byte
	binary.BigEndian.PutUint16(sum[:], uint16(Mix(s.world.ids[node], saltToken, infohash.Prefix())))
	s.token = hex.AppendEncode(s.token[:0], sum[:])
	return s.token
}
