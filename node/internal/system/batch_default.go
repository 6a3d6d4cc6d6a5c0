//go:build !linux

package system

import (
	"net"
	"net/netip"
)

// newUDPWire returns a plain wire, since only Linux has batched calls.
func newUDPWire(udp *net.UDPConn, _ []netip.AddrPort, _ bool) (wire, error) {
	return &plainWire{conn: udp}, nil
}
