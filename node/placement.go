package node

import "crypto/sha1"

// A Placement is one of the two places in the key space where a key is kept.
type Placement uint8

const (
	// Primary is the key itself, which every BitTorrent client uses.
	Primary Placement = iota
	// Secondary is the key's [Twin].
	Secondary
)

// String is "key" or "twin".
func (p Placement) String() string {
	if p == Primary {
		return "key"
	}
	return "twin"
}

// MarshalText writes what String does.
func (p Placement) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// Twin is a key's second placement. It lies in the other half of the key
// space, and on the wire it is an ordinary infohash.
func Twin(key ID) ID {
	twin := ID(sha1.Sum(append([]byte("twinkad/twin"), key[:]...)))
	twin[0] = twin[0]&0x7f | ^key[0]&0x80
	return twin
}

// placements are the targets of a key, indexed by Placement.
func (c *core) placements(key ID) []ID {
	if c.cfg.Single {
		return []ID{key}
	}
	return []ID{key, Twin(key)}
}
