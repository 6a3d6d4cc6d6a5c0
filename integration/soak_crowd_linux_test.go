package integration

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

const (
	// The crowd sends 2,500 queries a second, and each source stays far under its limit.
	crowdSize = 500
	queryGap  = 200 * time.Millisecond
	// answerWait is how late an answer may be and still count.
	answerWait = 2 * time.Second
	// sourceKeys is how many infohashes and items each source stores by turns.
	sourceKeys = 8

	// A flood is 30,000 queries a second, for 5 seconds of every minute.
	floodBurst, floodGap    = 300, 10 * time.Millisecond
	floodLength, floodPause = 5 * time.Second, 55 * time.Second
)

// A crowd is stock clients that query one server, each from its own address.
type crowd struct {
	server   netip.AddrPort
	flooding atomic.Bool

	always, inFlood tally // queries answered, of those sent
	floodBytes      tally // received, of those sent
}

// popular is the infohash that the whole crowd announces, so its replies are the largest.
func popular() kbucket.ID { return sha1.Sum([]byte("popular")) }

func randomID() (id kbucket.ID) {
	_, _ = rand.Read(id[:]) // never fails
	return id
}

// A source is one client of a crowd. It has one query out at a time.
type source struct {
	*crowd
	conn   *net.UDPConn
	id     kbucket.ID
	serial uint32
	buffer [1500]byte
}

func (c *crowd) newSource(t testing.TB, i int) *source {
	host := netip.AddrFrom4([4]byte{127, 1, byte(i / 250), byte(1 + i%250)})
	return &source{crowd: c, conn: openUDP(t, host), id: randomID()}
}

func (s *source) run(ctx context.Context) {
	time.Sleep(queryGap * time.Duration(s.id[0]) / 256) // out of step with the others
	tick := time.Tick(queryGap)
	ask := func(method krpc.Method, body krpc.Body) krpc.Token {
		<-tick
		return s.ask(method, body)
	}
	for round := 0; ctx.Err() == nil; round++ {
		value := fmt.Appendf(nil, "42:%s-%d", s.id, round%sourceKeys)
		own := krpc.Some[kbucket.ID](sha1.Sum(value))

		ask(krpc.Ping, krpc.Body{})
		ask(krpc.FindNode, krpc.Body{Target: krpc.Some(randomID())})
		ask(krpc.GetPeers, krpc.Body{InfoHash: krpc.Some(randomID())})
		ask(krpc.SampleInfohashes, krpc.Body{Target: krpc.Some(randomID())})
		for _, key := range []krpc.Optional[kbucket.ID]{own, krpc.Some(popular())} {
			if token := ask(krpc.GetPeers, krpc.Body{InfoHash: key}); token != nil {
				ask(krpc.AnnouncePeer, krpc.Body{InfoHash: key, Port: peerPort, Token: token})
			}
		}
		if token := ask(krpc.Get, krpc.Body{Target: own}); token != nil {
			ask(krpc.Put, krpc.Body{Value: value, Token: token})
		}
	}
}

// ask counts a query, and returns its reply's token. An error is no answer.
func (s *source) ask(method krpc.Method, body krpc.Body) krpc.Token {
	s.serial++
	body.ID = s.id
	query := krpc.Message{Transaction: binary.BigEndian.AppendUint32(nil, s.serial), Kind: krpc.Query, Method: method, Body: body}
	inFlood := s.flooding.Load()
	reply, err := s.exchange(&query)
	answered := err == nil && reply.Kind == krpc.Reply
	s.always.count(answered)
	if inFlood {
		s.inFlood.count(answered)
	}
	return bytes.Clone(reply.Token)
}

func (s *source) exchange(query *krpc.Message) (reply krpc.Message, err error) {
	if _, err := s.conn.WriteToUDPAddrPort(query.Append(nil), s.server); err != nil {
		return reply, err
	}
	if err := s.conn.SetReadDeadline(time.Now().Add(answerWait)); err != nil {
		return reply, err
	}
	for {
		size, err := s.conn.Read(s.buffer[:])
		if err != nil {
			return krpc.Message{}, err
		}
		if reply.Decode(s.buffer[:size]) == nil && reply.Kind != krpc.Query && bytes.Equal(reply.Transaction, query.Transaction) {
			return reply, nil
		}
	}
}

// flood sends the query with the largest reply, as a forger would: with no cookie.
func (c *crowd) flood(ctx context.Context, conn *net.UDPConn) {
	go func() { // until conn is closed
		for buffer := make([]byte, 1500); ; {
			size, err := conn.Read(buffer)
			if err != nil {
				return
			}
			c.floodBytes.part.Add(int64(size))
		}
	}()
	query := krpc.Message{Transaction: []byte("fl"), Kind: krpc.Query, Method: krpc.GetPeers}
	query.ID, query.InfoHash = randomID(), krpc.Some(popular())
	datagram := query.Append(nil)
	for {
		c.flooding.Store(true)
		for end, tick := time.Now().Add(floodLength), time.Tick(floodGap); time.Now().Before(end); <-tick {
			for range floodBurst {
				size, _ := conn.WriteToUDPAddrPort(datagram, c.server) // what is not sent is not counted
				c.floodBytes.whole.Add(int64(max(size, 0)))
			}
		}
		c.flooding.Store(false)
		select {
		case <-ctx.Done():
			return
		case <-time.After(floodPause):
		}
	}
}
