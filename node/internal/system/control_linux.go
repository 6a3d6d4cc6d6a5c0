package system

import (
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// x/net allocates to parse or build a control message, so the two that a
// wildcard socket needs are read and patched in place.
const (
	// controlBuffer holds both families' packet information, with room for
	// what the owner of an adopted socket has turned on, such as timestamps.
	controlBuffer = 256

	localOffset4 = unsafe.Offsetof(unix.Inet4Pktinfo{}.Spec_dst)
	localOffset6 = unsafe.Offsetof(unix.Inet6Pktinfo{}.Addr)
)

// destination returns the address of ours that a datagram with these control
// messages was sent to, or the zero Addr if a reply could not come from it.
func destination(control []byte) netip.Addr {
	for len(control) >= unix.SizeofCmsghdr {
		header, data, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil {
			break
		}
		switch {
		case header.Level == unix.IPPROTO_IP && header.Type == unix.IP_PKTINFO && len(data) >= unix.SizeofInet4Pktinfo:
			return netip.AddrFrom4([4]byte(data[localOffset4:]))
		case header.Level == unix.IPPROTO_IPV6 && header.Type == unix.IPV6_PKTINFO && len(data) >= unix.SizeofInet6Pktinfo:
			// A dual-stack socket gets both kinds for IPv4. Only the other kind
			// turns a broadcast address into the interface's own.
			if addr := netip.AddrFrom16([16]byte(data[localOffset6:])); !addr.Is4In6() && !addr.IsMulticast() {
				return addr
			}
		}
		control = rest
	}
	return netip.Addr{}
}

// A sourceControl is a reusable control message that sets a source address.
type sourceControl struct{ v4, v6 []byte }

// from returns the message for source, which is valid until the next call.
func (c *sourceControl) from(source netip.Addr) []byte {
	if c.v4 == nil {
		c.v4, c.v6 = unix.PktInfo4(&unix.Inet4Pktinfo{}), unix.PktInfo6(&unix.Inet6Pktinfo{})
	}
	data := uintptr(unix.CmsgLen(0))
	if source.Is4() {
		*(*[4]byte)(c.v4[data+localOffset4:]) = source.As4()
		return c.v4
	}
	*(*[16]byte)(c.v6[data+localOffset6:]) = source.As16()
	return c.v6
}
