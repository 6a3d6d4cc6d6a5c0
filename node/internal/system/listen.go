package system

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// Kernel buffer sizes. Linux charges a small datagram about a kilobyte, so the
// larger holds the replies to a burst of several thousand queries. The smaller
// is near the usual default.
const (
	maxSocketBuffer = 4 << 20
	minSocketBuffer = 256 << 10
)

// Listen binds a socket to each of addrs. An address with the zero Addr stands
// for 0.0.0.0 and, if the host has IPv6, [::] on its port.
func Listen(addrs []netip.AddrPort) (*System, error) {
	var conns []*conn
	for _, addr := range addrs {
		var err error
		if addr.Addr().IsValid() {
			conns, err = appendBound(conns, addr)
		} else {
			conns, err = appendWildcards(conns, addr.Port())
		}
		if err != nil {
			return nil, errors.Join(err, newSystem(conns).Close())
		}
	}
	return newSystem(conns), nil
}

// appendWildcards is appendBound for 0.0.0.0 and [::].
func appendWildcards(conns []*conn, port uint16) ([]*conn, error) {
	conns, err := appendBound(conns, netip.AddrPortFrom(netip.IPv4Unspecified(), port))
	if err != nil {
		return conns, err
	}
	samePort := conns[len(conns)-1].bound.Port()
	conns, samePortErr := appendBound(conns, netip.AddrPortFrom(netip.IPv6Unspecified(), samePort))
	if samePortErr == nil {
		return conns, nil
	}
	// Either the port is taken or there is no IPv6. Systems differ in how they
	// say which, but asking for any free port tells the two apart on all.
	conns, err = appendBound(conns, netip.AddrPortFrom(netip.IPv6Unspecified(), 0))
	if hasIPv6 := err == nil; hasIPv6 && port != 0 {
		return conns, samePortErr
	}
	return conns, nil
}

// appendBound opens a socket of addr's family alone and appends it to conns,
// which it returns unchanged on failure.
func appendBound(conns []*conn, addr netip.AddrPort) ([]*conn, error) {
	network := "udp6"
	if addr.Addr().Unmap().Is4() {
		network = "udp4"
	}
	udp, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(addr))
	if err != nil {
		return conns, err
	}
	growBuffer(udp.SetReadBuffer)
	growBuffer(udp.SetWriteBuffer)
	c, err := newConn(udp, false)
	if err != nil {
		return conns, errors.Join(err, udp.Close())
	}
	return append(conns, c), nil
}

// growBuffer asks for less and less, because the BSDs refuse a size above
// their limit where Linux trims it.
func growBuffer(set func(bytes int) error) {
	for size := maxSocketBuffer; size >= minSocketBuffer; size /= 2 {
		if set(size) == nil {
			return
		}
	}
}

// Adopt runs on a caller's connection, and is its only reader until Close.
// Close leaves it open, with no read deadline. Its buffer sizes stay as the
// caller set them. A dual-stack connection shows as two sockets, IPv4 first.
func Adopt(packets net.PacketConn) (*System, error) {
	if udp, ok := packets.(*net.UDPConn); ok && udp.RemoteAddr() != nil {
		return nil, fmt.Errorf("the connection is dialled to %v and can reach no other node", udp.RemoteAddr())
	}
	// A deadline is the only way to stop a reader without closing.
	if err := packets.SetReadDeadline(time.Time{}); err != nil {
		return nil, fmt.Errorf("the connection must be open and support read deadlines: %w", err)
	}
	c, err := newConn(packets, true)
	if err != nil {
		return nil, err
	}
	return newSystem([]*conn{c}), nil
}

// refusesIPv4 reports whether a connection bound to [::] is known to be for
// IPv6 alone. One that hides its socket is taken for what "udp" gives: both.
func refusesIPv4(packets net.PacketConn) (v6Only bool) {
	socket, ok := packets.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		on, err := syscall.GetsockoptInt(descriptor(fd), syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY)
		v6Only = err == nil && on != 0
	})
	return err == nil && v6Only
}
