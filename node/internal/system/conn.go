package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/node/internal/platform"
)

const (
	// maxDatagram is well above the 1,500 bytes that libtorrent reads, and so
	// above anything that a node of the swarm can expect to be heard with.
	maxDatagram = 2048
	// readBuffer has room past maxDatagram, so that a longer datagram shows by
	// its length. The room is a cache line, which also keeps the starts of a
	// batch's buffers out of each other's cache sets.
	readBuffer = maxDatagram + 64
	// batchSize is the most datagrams in one system call. At this size the
	// call's own cost is about a hundredth of theirs.
	batchSize = 64
)

// A read error usually stands for one datagram: an ICMP report, or on Windows
// one that was too long. The reader goes straight on from those. Only an
// unbroken run suggests a lasting fault, and earns a pause that doubles.
const (
	errorsPerPause = 64
	firstPause     = time.Millisecond
	longestPause   = 250 * time.Millisecond
)

// A wire moves datagrams through one connection.
type wire interface {
	// read waits for datagrams and returns them with Remote, Data and, if the
	// system told it, Local. They are valid until the next read.
	read() ([]platform.Datagram, error)
	// write sends the first n of up to batchSize datagrams. An error is that of
	// batch[n]; with none, n is at least 1. It is safe for concurrent use.
	write(batch []platform.Datagram) (n int, err error)
}

// A conn is one connection, ours or a caller's.
type conn struct {
	packets     net.PacketConn
	wire        wire
	bound       netip.AddrPort
	dualStack   bool
	adopted     bool
	firstSocket int
}

func newConn(packets net.PacketConn, adopted bool) (*conn, error) {
	bound := addrPortOf(packets.LocalAddr())
	if !bound.IsValid() {
		return nil, fmt.Errorf("the connection's address, %q, is not an IP address and port", packets.LocalAddr())
	}
	c := &conn{packets: packets, bound: bound, adopted: adopted}
	c.dualStack = bound.Addr() == netip.IPv6Unspecified() && !refusesIPv4(packets)
	udp, ok := packets.(*net.UDPConn)
	if !ok {
		c.wire = &plainWire{conn: genericConn{packets}}
		return c, nil
	}
	var err error
	c.wire, err = newUDPWire(udp, c.sockets(), adopted)
	return c, err
}

// addrPortOf returns addr unmapped, or an invalid AddrPort if it is not one.
func addrPortOf(addr net.Addr) (ap netip.AddrPort) {
	switch addr := addr.(type) {
	case nil:
	case *net.UDPAddr:
		ap = addr.AddrPort()
	default:
		ap, _ = netip.ParseAddrPort(addr.String())
	}
	return unmap(ap)
}

func unmap(ap netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}

// sockets lists c's address in each of its families.
func (c *conn) sockets() []netip.AddrPort {
	if c.dualStack {
		return []netip.AddrPort{netip.AddrPortFrom(netip.IPv4Unspecified(), c.bound.Port()), c.bound}
	}
	return []netip.AddrPort{c.bound}
}

// deliver hands m what arrives, until life ends or the connection is closed.
func (c *conn) deliver(life context.Context, m platform.Machine, spawn func(func())) {
	help := crew{conn: c, machine: m, life: life, spawn: spawn, backlog: make(chan struct{})}
	help.wire, _ = c.wire.(forkedWire)
	failures, pause := 0, firstPause
	for life.Err() == nil {
		batch, err := c.wire.read()
		if err == nil {
			failures, pause = 0, firstPause
			if len(batch) == batchSize && help.wire != nil {
				help.summon()
			}
			c.hand(batch, m)
			continue
		}
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if failures++; failures%errorsPerPause == 0 {
			select {
			case <-time.After(pause):
			case <-life.Done():
			}
			pause = min(2*pause, longestPause)
		}
	}
}

func (c *conn) hand(batch []platform.Datagram, m platform.Machine) {
	if batch = c.admit(batch); len(batch) > 0 {
		m.Receive(batch)
	}
}

// admit drops the datagrams that are too long or from no address of the
// connection's families, and says of the rest where they arrived.
func (c *conn) admit(batch []platform.Datagram) []platform.Datagram {
	kept := batch[:0]
	for _, d := range batch {
		from := d.Remote.Addr()
		reachable := from.BitLen() == c.bound.Addr().BitLen() || c.dualStack && from.Is4()
		if len(d.Data) > maxDatagram || !reachable {
			continue
		}
		d.Socket = c.firstSocket
		if c.dualStack && from.Is6() {
			d.Socket++
		}
		if !c.bound.Addr().IsUnspecified() {
			d.Local = c.bound.Addr()
		}
		kept = append(kept, d)
	}
	return kept
}

// interrupt makes a read that is under way, or yet to start, return.
func (c *conn) interrupt() error {
	if !c.adopted {
		return c.packets.Close()
	}
	return c.setReadDeadline(time.Unix(1, 0))
}

// handBack undoes interrupt for the owner of an adopted connection.
func (c *conn) handBack() error {
	if !c.adopted {
		return nil
	}
	return c.setReadDeadline(time.Time{})
}

// setReadDeadline allows for an owner who has closed the connection first.
func (c *conn) setReadDeadline(t time.Time) error {
	if err := c.packets.SetReadDeadline(t); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
