package system

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"

	"github.com/twinkad/twinkad/node/internal/platform"
)

// A batchWire moves many datagrams a call, with recvmmsg and sendmmsg. It has
// one reader; fork gives another.
type batchWire struct {
	*batchSocket
	in      *vector
	buffers [batchSize][readBuffer]byte
	control [batchSize][controlBuffer]byte
	batch   [batchSize]platform.Datagram
	used    int // slots that the last read filled

	moderator moderator
}

// A batchSocket is what the readers and writers of one socket share.
type batchSocket struct {
	wildcard     bool
	inet6        bool
	unfragmented bool // to begin with
	receiver     func() *vector
	outboxes     sync.Pool // of *outbox
}

// An outbox is the memory that one write lends to the kernel.
type outbox struct {
	*vector
	sources [batchSize]sourceControl
}

// newUDPWire returns the fastest wire for udp, which is bound to sockets.
func newUDPWire(udp *net.UDPConn, sockets []netip.AddrPort, adopted bool) (wire, error) {
	raw, err := udp.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &batchSocket{wildcard: sockets[0].Addr().IsUnspecified(), inet6: sockets[len(sockets)-1].Addr().Is6()}
	s.receiver = func() *vector { return newVector(raw, unix.SYS_RECVMMSG, raw.Read) }
	s.outboxes.New = func() any { return &outbox{vector: newVector(raw, unix.SYS_SENDMMSG, raw.Write)} }
	for _, socket := range sockets {
		switch {
		case !s.wildcard:
		case socket.Addr().Is4():
			err = ipv4.NewPacketConn(udp).SetControlMessage(ipv4.FlagDst, true)
		default:
			err = ipv6.NewPacketConn(udp).SetControlMessage(ipv6.FlagDst, true)
		}
		if err != nil {
			return nil, err
		}
	}
	s.unfragmented = !adopted && !s.inet6 && setFragmenting(raw, unix.IP_PMTUDISC_DO) == nil
	return s.fork(), nil
}

// setFragmenting sets what becomes of an IPv4 datagram too long for its path.
// Promising not to fragment spares the kernel a keyed hash for each datagram's
// ID, a twenty-fifth of a reply's cost. The first that is refused for its
// length ends the promise.
func setFragmenting(conn syscall.RawConn, mode int) (err error) {
	failure := conn.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, mode) })
	return errors.Join(failure, err)
}

func (s *batchSocket) fork() forkedWire {
	return &batchWire{batchSocket: s, in: s.receiver(), used: batchSize}
}

func (w *batchWire) read() ([]platform.Datagram, error) {
	if w.moderator.due(w.used, time.Now()) {
		gather()
	}
	return w.receive(true)
}

func (w *batchWire) poll() ([]platform.Datagram, error) { return w.receive(false) }

func (w *batchWire) receive(wait bool) ([]platform.Datagram, error) {
	for i := range w.used {
		var control []byte
		if w.wildcard {
			control = w.control[i][:]
		}
		w.in.prepare(i, w.buffers[i][:], control)
	}
	var err error
	w.used, err = w.in.transfer(batchSize, wait)
	for i := range w.used {
		header := &w.in.headers[i]
		w.batch[i] = platform.Datagram{
			Remote: w.in.addr(i),
			Local:  destination(w.control[i][:header.Hdr.Controllen]),
			Data:   w.buffers[i][:header.Len],
		}
	}
	return w.batch[:w.used], err
}

// write relies on sendmmsg to report an error only for the first datagram. At a
// later one it stops short, and the caller's next write starts there.
func (s *batchSocket) write(batch []platform.Datagram) (int, error) {
	out := s.outboxes.Get().(*outbox)
	defer s.outboxes.Put(out)
	for i := range batch {
		d := &batch[i]
		var control []byte
		if s.wildcard && d.Local.IsValid() {
			control = out.sources[i].from(d.Local)
		}
		out.prepare(i, d.Data, control)
		out.setAddr(i, d.Remote, s.inet6)
	}
	n, err := out.transfer(len(batch), true)
	if s.unfragmented && errors.Is(err, unix.EMSGSIZE) && setFragmenting(out.conn, unix.IP_PMTUDISC_WANT) == nil {
		return out.transfer(len(batch), true)
	}
	return n, err
}
