package system

import (
	"net"
	"net/netip"
	"sync"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/twinkad/twinkad/node/internal/platform"
)

// minReadWidth is how many datagrams a quiet socket asks for at a time.
const minReadWidth = 4

// A batchConn is an ipv4 or an ipv6 PacketConn, which share their Message type.
type batchConn interface {
	ReadBatch([]ipv4.Message, int) (int, error)
	WriteBatch([]ipv4.Message, int) (int, error)
}

// A batchWire moves many datagrams a call, with recvmmsg and sendmmsg.
type batchWire struct {
	conn     batchConn
	wildcard bool

	// width is how many messages the next read offers. x/net prepares every
	// one that it is offered, so width follows the size of recent batches.
	width    int
	messages [batchSize]ipv4.Message
	batch    [batchSize]platform.Datagram

	outboxes sync.Pool // of *outbox
}

// An outbox is the memory that one write lends to the kernel.
type outbox struct {
	messages [batchSize]ipv4.Message
	slots    [batchSize]struct {
		data   [1][]byte
		ip     [16]byte
		to     net.UDPAddr
		source sourceControl
	}
}

// newUDPWire returns the fastest wire for udp, which is bound to sockets.
func newUDPWire(udp *net.UDPConn, sockets []netip.AddrPort) (wire, error) {
	w := &batchWire{wildcard: sockets[0].Addr().IsUnspecified(), width: minReadWidth}
	w.outboxes.New = func() any { return new(outbox) }
	for _, socket := range sockets {
		var err error
		if socket.Addr().Is4() {
			c := ipv4.NewPacketConn(udp)
			if w.conn = c; w.wildcard {
				err = c.SetControlMessage(ipv4.FlagDst, true)
			}
		} else {
			c := ipv6.NewPacketConn(udp)
			if w.conn = c; w.wildcard {
				err = c.SetControlMessage(ipv6.FlagDst, true)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	buffers := make([][readBuffer]byte, batchSize)
	for i := range w.messages {
		w.messages[i].Buffers = [][]byte{buffers[i][:]}
		if w.wildcard {
			w.messages[i].OOB = make([]byte, controlBuffer)
		}
	}
	return w, nil
}

func (w *batchWire) read() ([]platform.Datagram, error) {
	n, err := w.conn.ReadBatch(w.messages[:w.width], 0)
	if err != nil {
		return nil, err
	}
	w.width = min(max(2*n, w.width-w.width/4, minReadWidth), batchSize)
	for i := range n {
		m := &w.messages[i]
		w.batch[i] = platform.Datagram{
			Remote: addrPortOf(m.Addr),
			Local:  destination(m.OOB[:m.NN]),
			Data:   m.Buffers[0][:m.N],
		}
	}
	return w.batch[:n], nil
}

func (w *batchWire) write(batch []platform.Datagram) (int, error) {
	out := w.outboxes.Get().(*outbox)
	defer w.outboxes.Put(out)
	for i := range batch {
		d, m, slot := &batch[i], &out.messages[i], &out.slots[i]
		slot.data[0] = d.Data
		slot.ip = d.Remote.Addr().As16()
		slot.to = net.UDPAddr{IP: slot.ip[:], Port: int(d.Remote.Port()), Zone: d.Remote.Addr().Zone()}
		m.Buffers, m.Addr, m.OOB = slot.data[:], &slot.to, nil
		if w.wildcard && d.Local.IsValid() {
			m.OOB = slot.source.from(d.Local)
		}
	}
	// sendmmsg reports an error only for the first datagram. At a later one it
	// stops short, and the caller's next write starts there.
	n, err := w.conn.WriteBatch(out.messages[:len(batch)], 0)
	for i := range batch {
		out.slots[i].data[0] = nil
	}
	if err != nil {
		return 0, err
	}
	return n, nil
}
