package node

import (
	"net/netip"
	"time"
)

const (
	// suspicion lasts as long as a wrong ID can linger in others' tables.
	suspicion   = 40 * time.Minute
	maxSuspects = 4096
)

// suspects are global nodes that have answered under an ID other than the one
// expected. Once may be a restart, or a third party's error. A node that
// changes again is choosing its place in the key space, and is shunned.
type suspects map[netip.AddrPort]suspect

type suspect struct {
	id     ID
	until  time.Time
	banned bool
}

// observe notes the ID in a reply, and reports whether the node is shunned.
func (s suspects) observe(addr netip.AddrPort, id ID, expected bool, now time.Time) bool {
	known, ok := s[addr]
	switch {
	case ok && known.until.After(now):
		if known.id != id {
			known = suspect{id, now.Add(suspicion), true}
			s[addr] = known
		}
		return known.banned
	case !expected:
		if len(s) >= maxSuspects {
			clear(s)
		}
		s[addr] = suspect{id: id, until: now.Add(suspicion)}
	}
	return false
}

func (s suspects) shuns(addr netip.AddrPort, now time.Time) bool {
	known := s[addr]
	return known.banned && known.until.After(now)
}
