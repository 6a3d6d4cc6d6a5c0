package system

import (
	"net"
	"net/netip"

	"github.com/twinkad/twinkad/node/internal/platform"
)

// An addrPortConn is the part of *net.UDPConn that moves one datagram without
// allocating.
type addrPortConn interface {
	ReadFromUDPAddrPort([]byte) (int, netip.AddrPort, error)
	WriteToUDPAddrPort([]byte, netip.AddrPort) (int, error)
}

// A plainWire moves one datagram a call. It neither learns nor chooses the
// local address of a wildcard socket.
type plainWire struct {
	conn   addrPortConn
	buffer [readBuffer]byte
	batch  [1]platform.Datagram
}

func (w *plainWire) read() ([]platform.Datagram, error) {
	n, from, err := w.conn.ReadFromUDPAddrPort(w.buffer[:])
	if err != nil {
		return nil, err
	}
	w.batch[0] = platform.Datagram{Remote: unmap(from), Data: w.buffer[:n]}
	return w.batch[:], nil
}

func (w *plainWire) write(batch []platform.Datagram) (int, error) {
	for i, d := range batch {
		if _, err := w.conn.WriteToUDPAddrPort(d.Data, d.Remote); err != nil {
			return i, err
		}
	}
	return len(batch), nil
}

// A genericConn uses only ReadFrom and WriteTo, even of a connection that has
// more: a wrapper that embeds a *net.UDPConn overrides just those two.
type genericConn struct{ packets net.PacketConn }

func (c genericConn) ReadFromUDPAddrPort(b []byte) (int, netip.AddrPort, error) {
	n, from, err := c.packets.ReadFrom(b)
	return n, addrPortOf(from), err
}

// WriteToUDPAddrPort makes a new address each time, as the connection may keep it.
func (c genericConn) WriteToUDPAddrPort(b []byte, to netip.AddrPort) (int, error) {
	return c.packets.WriteTo(b, net.UDPAddrFromAddrPort(to))
}
