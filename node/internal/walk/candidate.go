package walk

import (
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// A Lead is a contact, with what was known of it before this walk.
type Lead struct {
	kbucket.Contact
	// RTT is its last round trip, or zero.
	RTT time.Duration
	// Doubtful marks one that has lately been silent. It is asked, but not
	// waited for.
	Doubtful bool
	// Anonymous marks a bootstrap address, whose ID is not known.
	Anonymous bool
	// Urgent has it asked at once, however far from the target it is.
	Urgent bool
}

type state uint8

const (
	heard    state = iota // named, and not yet asked
	asked                 // its reply is awaited
	answered              // it replied, perhaps after we gave up
	dropped               // it refused, or we gave up
)

// A Candidate is a node that a walk has heard of.
type Candidate struct {
	Lead
	// Token is the write token that it gave. It belongs to the walk's owner.
	Token []byte

	state    state
	excluded bool // it may guide the walk, but does not count as one of the closest
	valid    bool // its ID fits its address (BEP 42)
	surveyed bool
	tries    int
	shared   int            // leading bits in common with the target
	place    netip.AddrPort // of all that share it, only the first to answer counts

	firstAsked, lastAsked time.Time

	source         *Candidate // the only node that has named it, if just one has
	duds, proven   int        // of the nodes that it named: overdue; answered
	named, omitted int        // replies that named it; that had room to, and did not
	blamed         bool       // it has been counted among its source's duds
}

// SharedBits is how many leading bits its ID has in common with the target.
func (c *Candidate) SharedBits() int { return c.shared }

// Exclude keeps c from counting as one of the closest, so that the walk goes
// one node farther.
func (c *Candidate) Exclude() { c.excluded = true }

// counts reports whether c is a live node that may take one of the places.
func (c *Candidate) counts() bool { return c.state == answered && !c.excluded }

// maxDuds is how many of a node's contacts may be overdue, with none
// answering, before the rest are ignored. About four in ten of an honest
// node's contacts are dead or slow, so this befalls one in a hundred.
const maxDuds = 5

// discredited reports whether c is known only from a node that hands out dead
// contacts.
func (c *Candidate) discredited() bool {
	return c.source != nil && c.source.duds >= maxDuds && c.source.proven == 0
}

// forgotten reports whether many of c's own neighbours do not list it, which
// is how a node looks that has left, or that only some can reach.
func (c *Candidate) forgotten() bool { return c.omitted > 1 && 3*c.omitted >= c.named }

// placeOf gives every global subnet one place in a walk, so that crowding a
// target takes many networks. Elsewhere each port is a host.
func (p Policy) placeOf(addr netip.AddrPort) netip.AddrPort {
	if !p.Confined && kbucket.ScopeOf(addr.Addr()) == kbucket.Global {
		return netip.AddrPortFrom(kbucket.Subnet(addr.Addr()).Addr(), 0)
	}
	return addr
}

// A quorum counts live nodes from the target outwards. Nodes that are yet to
// answer count as the chance that they will.
type quorum struct {
	size        float64
	live, valid float64
}

// wants reports whether c is needed, given the closer nodes counted so far.
// Half of the places are kept for IDs that BEP 42 admits: anyone can choose
// the others freely. Those still count, since stock clients use them.
func (q *quorum) wants(c *Candidate) bool {
	return q.live < q.size || c.valid && q.valid < q.size/2
}

func (q *quorum) add(c *Candidate, chance float64) {
	q.live += chance
	if c.valid {
		q.valid += chance
	}
}

func (q *quorum) full() bool { return q.live >= q.size && q.valid >= q.size/2 }
