package node

import (
	"fmt"
	"net/netip"

	"github.com/twinkad/twinkad/kbucket"
)

// A boundary says which addresses belong to a network. Nothing outside it is
// heard, contacted, stored or yielded.
type boundary struct {
	private bool
	allow   []netip.Prefix
}

func (cfg Config) boundary() boundary { return boundary{cfg.Private, cfg.Allow} }

// scope is how far addr can be reached from, or Unusable if it is outside.
func (b *boundary) scope(addr netip.AddrPort) kbucket.Scope {
	scope := kbucket.ScopeOf(addr.Addr())
	if addr.Port() == 0 || len(b.allow) == 0 && b.private && scope == kbucket.Global {
		return kbucket.Unusable
	}
	for _, prefix := range b.allow {
		if prefix.Contains(addr.Addr()) {
			return scope
		}
	}
	if len(b.allow) > 0 {
		return kbucket.Unusable
	}
	return scope
}

// believes reports whether a node's word about addr is taken. It is not for an
// address narrower than its own: a stranger could aim us at our own LAN.
func (b *boundary) believes(informant, addr netip.AddrPort) bool {
	scope := b.scope(addr)
	return scope != kbucket.Unusable && scope >= kbucket.ScopeOf(informant.Addr())
}

// refusal explains why addr is outside.
func (b *boundary) refusal(addr netip.AddrPort) error {
	switch {
	case addr.Port() == 0 || kbucket.ScopeOf(addr.Addr()) == kbucket.Unusable:
		return fmt.Errorf("%w: no node can be at %s", ErrForbidden, addr)
	case len(b.allow) > 0:
		return fmt.Errorf("%w: %s is in none of the allowed ranges %v", ErrForbidden, addr, b.allow)
	}
	return fmt.Errorf("%w: %s is a global address, and the network is private; allow its range to use it", ErrForbidden, addr)
}
