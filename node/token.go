package node

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/dchest/siphash"
)

const (
	tokenSize = 8
	// tokenEpoch is BEP 5's: a token is good for its epoch and the next.
	tokenEpoch = 5 * time.Minute
)

// secrets key the proofs that an asker receives at its address. They are
// derived, so the node keeps nothing per asker.
type secrets struct{ k0, k1 uint64 }

// A claim is what a proof is good for.
type claim struct {
	addr netip.AddrPort
	key  ID
}

// tokenClaim lets an IP, from any port, write under one key.
func tokenClaim(from netip.AddrPort, key ID) claim {
	return claim{netip.AddrPortFrom(from.Addr(), 0), key}
}

// cookieClaim lets one socket query without the per-source limit.
func cookieClaim(from netip.AddrPort) claim { return claim{addr: from} }

func (s secrets) sign(what claim, epoch time.Duration) uint64 {
	var text [16 + 2 + len(what.key)]byte
	*(*[16]byte)(text[:]) = what.addr.Addr().As16()
	binary.BigEndian.PutUint16(text[16:], what.addr.Port())
	copy(text[18:], what.key[:])
	return siphash.Hash(s.k0, s.k1+uint64(epoch), text[:])
}

// prove writes the proof of a claim into dst, and returns it.
func (c *core) prove(dst *[tokenSize]byte, what claim) []byte {
	binary.BigEndian.PutUint64(dst[:], c.secrets.sign(what, c.uptime()/tokenEpoch))
	return dst[:]
}

func (c *core) proven(proof []byte, what claim) bool {
	if len(proof) != tokenSize {
		return false
	}
	got, epoch := binary.BigEndian.Uint64(proof), c.uptime()/tokenEpoch
	return got == c.secrets.sign(what, epoch) || got == c.secrets.sign(what, epoch-1)
}
