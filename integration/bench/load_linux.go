package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/twinkad/twinkad/internal/swarm"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

const (
	inFlight    = 128     // fits a default receive buffer
	sourceHosts = 1 << 18 // enough that each stays under any per-source limit
	giveUp      = 250 * time.Millisecond
)

// A job is one exchange with the server. A write is two queries: get_peers or
// get for the token, then announce_peer or put.
type job struct {
	method krpc.Method
	key    uint64
	item   *item // for get and put, in place of key
}

// A tally is how a run of jobs went.
type tally struct {
	replies, refused, lost int
	written                int
	wantedNodes, fullNodes int // replies to find_node; those with 8 contacts
	withPeers, withItem    int
}

// A slot is a job in flight.
type slot struct {
	job

	busy   bool
	asking krpc.Method
	source int
	serial uint16
	sent   time.Time
}

// A load keeps inFlight queries outstanding, each from another source host.
type load struct {
	tally

	conn    *ipv4.PacketConn
	server  net.Addr
	sources [][]byte // a control message for each
	slots   [inFlight]slot
	started int

	out          []ipv4.Message
	queued       int
	query, reply krpc.Message
	transaction  [4]byte // the slot, then its serial
}

func newLoad() (*load, error) {
	conn, err := listenAsMany(0)
	if err != nil {
		return nil, err
	}
	l := &load{conn: ipv4.NewPacketConn(conn), server: net.UDPAddrFromAddrPort(listenAddr()), out: newBatch(inFlight)}
	for n := range sourceHosts {
		// From the far end of the addresses, since the swarm has the near one.
		l.sources = append(l.sources, sendAs(swarm.HostAddr(swarm.MaxHosts-1-n)))
	}
	return l, nil
}

// run does next's jobs until there are no more or the time is up.
func (l *load) run(limit time.Duration, next func() (job, bool)) (tally, error) {
	l.tally = tally{}
	in := newBatch(inFlight)
	for end := time.Now().Add(limit); ; {
		now := time.Now()
		if !l.refill(now, end, next) {
			return l.tally, nil
		}
		if err := writeAll(l.conn, l.out[:l.queued]); err != nil {
			return l.tally, err
		}
		l.queued = 0
		// Spinning spares the server the cost of waking this process.
		n, err := l.conn.ReadBatch(in, unix.MSG_DONTWAIT)
		if err != nil && !errors.Is(err, unix.EAGAIN) {
			return l.tally, err
		}
		for _, m := range in[:max(n, 0)] {
			l.receive(m.Buffers[0][:m.N], now)
		}
	}
}

// refill gives up on late jobs and starts new ones. It says whether any is in flight.
func (l *load) refill(now, end time.Time, next func() (job, bool)) (busy bool) {
	for i := range l.slots {
		s := &l.slots[i]
		if s.busy && now.Sub(s.sent) > giveUp {
			s.busy = false
			l.lost++
		}
		if !s.busy && now.Before(end) {
			if s.job, s.busy = next(); s.busy {
				l.started++
				s.source, s.asking = l.started%sourceHosts, s.method
				switch s.method {
				case krpc.AnnouncePeer:
					s.asking = krpc.GetPeers
				case krpc.Put:
					s.asking = krpc.Get
				default:
				}
				l.queue(i, nil, now)
			}
		}
		busy = busy || s.busy
	}
	return busy
}

func (l *load) queue(i int, token krpc.Token, now time.Time) {
	s, m, q := &l.slots[i], &l.out[l.queued], &l.query
	l.queued++
	s.serial++
	s.sent = now
	binary.BigEndian.PutUint32(l.transaction[:], uint32(i)<<16|uint32(s.serial))
	*q = krpc.Message{Transaction: l.transaction[:], Kind: krpc.Query, Method: s.asking}
	id := swarm.Widen(swarm.Mix(uint64(s.source)))
	q.ID = id
	switch key := krpc.Some(swarm.Widen(s.key)); s.asking {
	case krpc.FindNode:
		q.Target = key
	case krpc.GetPeers:
		q.InfoHash = key
	case krpc.AnnouncePeer:
		q.InfoHash, q.Port, q.Token = key, 6881, token
	case krpc.Get:
		q.Target = krpc.Some(s.item.hash)
	case krpc.Put:
		q.Body = s.item.put
		q.ID, q.Token = id, token
	default:
	}
	m.Buffers[0], m.OOB, m.Addr = q.Append(m.Buffers[0][:0]), l.sources[s.source], l.server
}

func (l *load) receive(datagram []byte, now time.Time) {
	r := &l.reply
	if r.Decode(datagram) != nil || r.Kind == krpc.Query || len(r.Transaction) != len(l.transaction) {
		return
	}
	i, serial := int(binary.BigEndian.Uint16(r.Transaction)), binary.BigEndian.Uint16(r.Transaction[2:])
	if i >= inFlight || !l.slots[i].busy || l.slots[i].serial != serial {
		return
	}
	s := &l.slots[i]
	s.busy = false
	if r.Kind == krpc.Failure {
		l.refused++
		return
	}
	l.replies++
	switch {
	case s.method == krpc.FindNode:
		l.wantedNodes++
		if len(r.Nodes[kbucket.IPv4]) >= kbucket.K*kbucket.IPv4.ContactSize() {
			l.fullNodes++
		}
	case s.method == krpc.GetPeers && len(r.Values) > 0:
		l.withPeers++
	case s.method == krpc.Get && bytes.Equal(r.Value, s.item.put.Value):
		l.withItem++
	case s.asking == krpc.AnnouncePeer || s.asking == krpc.Put:
		l.written++
	case s.asking != s.method:
		s.busy, s.asking = true, s.method
		l.queue(i, r.Token, now)
	}
}
