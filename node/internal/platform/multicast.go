package platform

import "net/netip"

// groupPort spells "TK", and is below every system's range of ephemeral ports.
const groupPort = 0x544b

// Group returns the multicast address at which keyed nodes meet, in the family
// of ip. Both groups are of site-local scope, and are sent to with a hop limit
// of one.
func Group(ip netip.Addr) netip.AddrPort {
	if ip.Is4() {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{239, 255, 'T', 'K'}), groupPort)
	}
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte{0: 0xff, 1: 0x05, 14: 'T', 15: 'K'}), groupPort)
}
