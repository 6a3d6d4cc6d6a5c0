package tracker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/dchest/siphash"
	"golang.org/x/sync/semaphore"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/internal/pace"
	"github.com/twinkad/twinkad/node/internal/platform"
)

// The numbers of BEP 15.
const (
	protocolID   = 0x41727101980
	headerSize   = 16
	announceSize = 98
	// answerHead is what comes before the peers in the reply to an announce.
	answerHead   = 20
	eventStopped = 3
	// connectionEpoch is the least that a connection ID lasts; the most is twice that.
	connectionEpoch = 2 * time.Minute
)

type action uint32

const (
	actionConnect action = iota
	actionAnnounce
	actionScrape
	actionError
)

const (
	// maxDatagram fits IPv6's smallest MTU.
	maxDatagram = 1232
	// maxWaiting bounds the UDP requests that wait for the network. The rest are
	// answered with what there is.
	maxWaiting = 4096
)

// A header starts every request.
type header struct {
	connection  uint64
	action      action
	transaction uint32
}

func parseHeader(data []byte) (h header, ok bool) {
	if len(data) < headerSize {
		return h, false
	}
	return header{binary.BigEndian.Uint64(data), action(binary.BigEndian.Uint32(data[8:])), binary.BigEndian.Uint32(data[12:])}, true
}

// parseUDPAnnounce passes over the IP field, and the options of BEP 41.
func parseUDPAnnounce(data []byte, from origin) (q announce, err error) {
	if len(data) < announceSize {
		return q, fmt.Errorf("an announce has %d bytes, and this has %d", announceSize, len(data))
	}
	q = announce{
		origin:   from,
		infoHash: node.ID(data[16:36]),
		seed:     binary.BigEndian.Uint64(data[64:]) == 0,
		stopped:  binary.BigEndian.Uint32(data[80:]) == eventStopped,
		port:     binary.BigEndian.Uint16(data[96:]),
	}
	if q.port == 0 {
		return q, errNoPort
	}
	f, want := kbucket.FamilyOf(from.ip), int32(binary.BigEndian.Uint32(data[92:]))
	q.want[f] = min(peersWanted(int64(want)), (maxDatagram-answerHead)/f.AddrSize())
	return q, nil
}

// parseUDPScrape takes the first [maxScrape] infohashes, since clients learn a
// tracker's limit from the length of its reply.
func parseUDPScrape(data []byte) (hashes []node.ID, err error) {
	const size = len(node.ID{})
	for rest := data[headerSize:]; len(rest) >= size && len(hashes) < maxScrape; rest = rest[size:] {
		hashes = append(hashes, node.ID(rest))
	}
	if len(hashes) == 0 {
		return nil, errNothingToScrape
	}
	return hashes, nil
}

// reply starts the reply to h in dst's memory.
func (h header) reply(dst []byte, a action) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst[:0], uint32(a)), h.transaction)
}

func (h header) failure(dst []byte, err error) []byte {
	text := err.Error()
	return append(h.reply(dst, actionError), strings.ToValidUTF8(text[:min(len(text), maxDatagram-8)], "")...)
}

// udpFront is BEP 15.
type udpFront struct {
	*registry
	platform platform.Platform
	key      [2]uint64
	waiting  *semaphore.Weighted

	limiting sync.Mutex
	limiter  *pace.Limiter
}

func newUDPFront(r *registry, p platform.Platform) *udpFront {
	seed := p.Seed()
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(seed[8*i:]) }
	return &udpFront{
		registry: r, platform: p, waiting: semaphore.NewWeighted(maxWaiting),
		key: [2]uint64{word(0), word(1)}, limiter: pace.NewLimiter([2]uint64{word(2), word(3)}),
	}
}

// Wake is never due.
func (u *udpFront) Wake() {}

// Receive writes each reply over its request.
func (u *udpFront) Receive(batch []platform.Datagram) {
	now, replies := time.Now(), batch[:0]
	for i := range batch {
		d := &batch[i]
		if d.Data = u.handle(d, now); d.Data != nil {
			replies = append(replies, *d)
		}
	}
	u.send(replies)
}

// send ignores a refusal, which to the client is a loss like any other.
func (u *udpFront) send(batch []platform.Datagram) {
	u.platform.Send(batch, func(platform.Datagram, error) {})
}

// handle returns the reply to d, or nil if there is none for now.
func (u *udpFront) handle(d *platform.Datagram, now time.Time) []byte {
	h, ok := parseHeader(d.Data)
	from := originOf(d.Remote.Addr(), d.Local)
	epoch := uint64(now.Sub(u.started) / connectionEpoch)
	switch {
	case !ok || d.Remote.Port() == 0:
		return nil
	// An ID's low bit is its epoch's, which spares trying both.
	case h.action == actionConnect || h.connection != u.connectionID(from.ip, epoch-(epoch^h.connection)&1):
		return u.greet(h, d.Data, from.ip, epoch, now)
	case h.action == actionAnnounce:
		return u.handleAnnounce(h, d, from, now)
	case h.action == actionScrape:
		return u.handleScrape(h, d, from, now)
	}
	return h.failure(d.Data, fmt.Errorf("unknown action %d", h.action))
}

// connectionID proves that a client receives at ip. It leaves the port out,
// since libtorrent uses one ID on all of its sockets.
func (u *udpFront) connectionID(ip netip.Addr, epoch uint64) uint64 {
	text := ip.As16()
	return siphash.Hash(u.key[0], u.key[1]+epoch, text[:])&^1 | epoch&1
}

// greet answers a source that may be forged: never with more bytes than it
// sent, and only so often.
func (u *udpFront) greet(h header, data []byte, ip netip.Addr, epoch uint64, now time.Time) []byte {
	connecting := h.action == actionConnect && h.connection == protocolID
	expired := h.action == actionAnnounce && len(data) >= announceSize || h.action == actionScrape && len(data) >= headerSize+len(node.ID{})
	if !connecting && !expired {
		return nil
	}
	u.limiting.Lock()
	defer u.limiting.Unlock()
	switch {
	case !u.limiter.Allow(ip, kbucket.ScopeOf(ip), now.Sub(u.started)):
		return nil
	case expired:
		return h.failure(data, errors.New("bad connection ID"))
	}
	return binary.BigEndian.AppendUint64(h.reply(data, actionConnect), u.connectionID(ip, epoch))
}

func (u *udpFront) handleAnnounce(h header, d *platform.Datagram, from origin, now time.Time) []byte {
	q, err := parseUDPAnnounce(d.Data, from)
	if err != nil {
		return h.failure(d.Data, err)
	}
	f, a := kbucket.FamilyOf(from.ip), answer{}
	a.peers[f] = d.Data[:answerHead]
	p, err := u.announce(&q, now, &a)
	if p != nil {
		if u.postponeAnnounce(h, *d, q, p) {
			return nil
		}
		err = u.answerNow(&q, p, &a)
	}
	return h.announced(&a, f, err)
}

// postponeAnnounce is apart so that what it captures is allocated only when it is called.
func (u *udpFront) postponeAnnounce(h header, d platform.Datagram, q announce, p *pending) bool {
	return u.postpone(d, func() []byte {
		f, a := kbucket.FamilyOf(q.ip), answer{}
		a.peers[f] = make([]byte, answerHead)
		err := u.await(u.life, &q, p, &a)
		return h.announced(&a, f, err)
	})
}

// announced completes a reply whose peers were appended to room for its head.
func (h header) announced(a *answer, f kbucket.Family, err error) []byte {
	reply := a.peers[f]
	if err != nil {
		return h.failure(reply, err)
	}
	appendCounts(h.reply(reply, actionAnnounce), int(a.interval/time.Second), a.leechers, a.seeds)
	return reply
}

func (u *udpFront) handleScrape(h header, d *platform.Datagram, from origin, now time.Time) []byte {
	hashes, err := parseUDPScrape(d.Data)
	if err != nil {
		return h.failure(d.Data, err)
	}
	s, err := u.scrape(from, hashes, now)
	if err != nil {
		return h.failure(d.Data, err)
	}
	reply := func() []byte {
		sizes, err := u.sizes(s)
		if err != nil {
			return h.failure(nil, err)
		}
		reply := h.reply(nil, actionScrape)
		for _, size := range sizes {
			reply = appendCounts(reply, size.Seeds, size.Downloaded, size.Leechers)
		}
		return reply
	}
	if len(s.underWay) > 0 && u.postpone(*d, func() []byte { s.await(u.life); return reply() }) {
		return nil
	}
	return reply()
}

// postpone has another goroutine answer d, unless too many are at that.
func (u *udpFront) postpone(d platform.Datagram, reply func() []byte) bool {
	if !u.waiting.TryAcquire(1) {
		return false
	}
	u.platform.Go(func() {
		defer u.waiting.Release(1)
		d.Data = reply()
		u.send([]platform.Datagram{d})
	})
	return true
}

func appendCounts(dst []byte, counts ...int) []byte {
	for _, n := range counts {
		dst = binary.BigEndian.AppendUint32(dst, uint32(n))
	}
	return dst
}
