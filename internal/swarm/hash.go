package swarm

import (
	"encoding/binary"
	"net/netip"

	"github.com/twinkad/twinkad/kbucket"
)

// Salts keep apart the things that are drawn from one node's ID.
const (
	saltSilent = iota + 100
	saltListed
	saltRTT
	saltPick
	saltToken
	saltTorrent
	saltQueryLost
	saltReplyLost
	saltJitter
	saltSample
)

// Mix hashes its arguments with SplitMix64's finalizer. It stands in for
// stored random state, which millions of nodes could not afford.
func Mix(parts ...uint64) uint64 {
	var h uint64
	for _, p := range parts {
		h += p + 0x9e3779b97f4a7c15
		h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
		h = (h ^ h>>27) * 0x94d049bb133111eb
		h ^= h >> 31
	}
	return h
}

// chance is Mix as a number in [0, 1).
func chance(parts ...uint64) float64 {
	return float64(Mix(parts...)>>11) / (1 << 53)
}

// Widen makes an ID whose first 64 bits are prefix.
func Widen(prefix uint64) (id kbucket.ID) {
	binary.BigEndian.PutUint64(id[:], prefix)
	binary.BigEndian.PutUint64(id[8:], Mix(prefix, 1))
	binary.BigEndian.PutUint32(id[16:], uint32(Mix(prefix, 2)))
	return id
}

// MaxHosts is how many distinct addresses [HostAddr] gives.
const MaxHosts = 253 * 256 * 254

// stride shares no factor with MaxHosts, and unstride is its inverse.
const (
	stride   = 10_158_017
	unstride = 537_153
)

// HostAddr scatters host numbers over 127.1.0.1 to 127.253.255.254, so that
// neighbouring numbers share no subnet. They are loopback addresses so that
// one real socket can be all of them.
func HostAddr(n int) netip.Addr {
	x := int64(n) * stride % MaxHosts
	return netip.AddrFrom4([4]byte{127, byte(1 + x/(256*254)), byte(x / 254), byte(1 + x%254)})
}

// hostNumber is the inverse of HostAddr.
func hostNumber(ip netip.Addr) (n int, ok bool) {
	if !ip.Is4() {
		return 0, false
	}
	b := ip.As4()
	x := ((int64(b[1])-1)*256+int64(b[2]))*254 + int64(b[3]) - 1
	n = int(x * unstride % MaxHosts)
	return n, x >= 0 && HostAddr(n) == ip
}
