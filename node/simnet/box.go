package simnet

import (
	"context"
	"encoding/binary"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/internal/platform"
)

// alarmLag is the least time that an alarm takes, so that a node which keeps
// asking to be woken now sees time pass, as it would on a real clock.
const alarmLag = time.Microsecond

// A box is the computer that one node runs on: its [platform.Platform].
type box struct {
	station

	net     *Network
	machine platform.Machine // nil unless running
	waiters []*waiter
	sockets []socket
	sendErr error
	stopped bool
	killed  bool
	inbox   [1]platform.Datagram
	alarm   event

	host  *Host
	seed  [32]byte
	tasks group
}

// A socket is one that a node has bound.
type socket struct {
	addr netip.AddrPort // as the node knows it; perhaps a wildcard
	// outer holds the addresses at which others see it, the default first,
	// and inner the host's own address for each.
	outer []netip.AddrPort
	inner []netip.Addr
}

func (n *Network) newBox() *box {
	b := &box{net: n}
	b.receive, b.alarm.call = b.take, b.ring
	for word := range slices.Chunk(b.seed[:], 8) {
		binary.BigEndian.PutUint64(word, n.fate.Uint64())
	}
	return b
}

func (b *box) take(socket int, local netip.Addr, p Packet) {
	if p.To.Addr().IsMulticast() {
		local = p.To.Addr()
	}
	if b.machine != nil {
		b.inbox[0] = platform.Datagram{Socket: socket, Remote: p.From, Local: local, Data: p.Data}
		b.machine.Receive(b.inbox[:])
		b.net.poll(&b.waiters)
	}
}

func (b *box) ring() {
	if b.machine != nil {
		b.machine.Wake()
		b.net.poll(&b.waiters)
	}
}

// Sockets implements the platform.
func (b *box) Sockets() []netip.AddrPort {
	addrs := make([]netip.AddrPort, len(b.sockets))
	for i, s := range b.sockets {
		addrs[i] = s.addr
	}
	return addrs
}

// Run implements the platform.
func (b *box) Run(m platform.Machine) { b.machine = m }

// Send implements the platform.
func (b *box) Send(batch []platform.Datagram, failed func(platform.Datagram, error)) {
	if b.stopped {
		return
	}
	for _, d := range batch {
		s := &b.sockets[d.Socket]
		from := s.outer[max(slices.Index(s.inner, d.Local), 0)]
		switch {
		case b.sendErr != nil:
			failed(d, b.sendErr)
		case from.Addr().Is4() != d.Remote.Addr().Is4():
			failed(d, syscall.EAFNOSUPPORT)
		default:
			b.net.transmit(&b.station, Packet{From: from, To: d.Remote, Data: d.Data})
		}
	}
}

// Multicast implements the platform.
func (b *box) Multicast(socket int, data []byte) error {
	if b.stopped || b.sendErr != nil {
		return b.sendErr
	}
	s := &b.sockets[socket]
	group := platform.Group(s.addr.Addr())
	if !slices.Contains(b.joined, group) {
		b.net.join(group, binding{station: &b.station, socket: socket, local: s.inner[0]})
	}
	b.net.transmit(&b.station, Packet{From: s.outer[0], To: group, Data: data})
	return nil
}

// Now implements the platform.
func (b *box) Now() time.Time { return b.net.clock }

// WakeAt implements the platform.
func (b *box) WakeAt(t time.Time) {
	if !b.stopped {
		b.net.queue.set(&b.alarm, max(t.Sub(b.net.epoch), b.net.elapsed+alarmLag))
	}
}

// Seed implements the platform.
func (b *box) Seed() [32]byte { return b.seed }

// Go implements the platform.
func (b *box) Go(f func()) {
	if b.stopped {
		return
	}
	b.net.spawn(&b.tasks, func() {
		if !b.killed {
			f()
			b.net.poll(&b.waiters)
		}
	})
}

// Await implements the platform. On a killed host, whose node will never give
// the signal, it returns [node.ErrClosed].
func (b *box) Await(ctx context.Context, signal <-chan struct{}) error {
	n := b.net
	w := n.newWaiter()
	w.signal, w.cancel = signal, ctx.Done()
	if !w.canGoOn() && !b.killed {
		b.waiters, n.waiters = append(b.waiters, w), append(n.waiters, w)
		n.block(w)
	}
	switch {
	case w.signalled:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return node.ErrClosed
	}
}

// Close implements the platform.
func (b *box) Close() error {
	b.stop()
	b.net.poll(&b.waiters)
	b.net.drain(&b.tasks)
	return nil
}

func (b *box) stop() {
	if b.stopped {
		return
	}
	n := b.net
	b.stopped, b.machine = true, nil
	n.queue.remove(&b.alarm)
	n.unplug(&b.station)
	if i := slices.Index(n.hosts, b.host); i >= 0 {
		n.hosts = slices.Delete(n.hosts, i, i+1)
	}
}
