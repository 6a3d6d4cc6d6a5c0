package tracker

import (
	"bytes"
	"math"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// A peer names a client within a swarm: its group, and then its address in the
// compact form that answers have.
type peer [19]byte

// A group is the clients on other hosts of one [kbucket.Family], or those on this one.
type group uint8

const thisHost group = 2

// newPeer takes the zero Addr for this host.
func newPeer(host netip.Addr, port uint16) (p peer) {
	if p[0] = byte(kbucket.FamilyOf(host)); !host.IsValid() {
		p[0], host = byte(thisHost), netip.IPv4Unspecified()
	}
	kbucket.AppendAddr(p[:1], netip.AddrPortFrom(host, port))
	return p
}

func (p *peer) group() group { return group(p[0]) }

func (p *peer) compare(other *peer) int { return bytes.Compare(p[:], other[:]) }

// addr undoes newPeer.
func (p *peer) addr() (host netip.Addr, port uint16) {
	if p.group() == thisHost {
		addr, _ := kbucket.ParseAddr(p.compact(kbucket.IPv4))
		return netip.Addr{}, addr.Port()
	}
	addr, _ := kbucket.ParseAddr(p.compact(kbucket.Family(p.group())))
	return addr.Addr(), addr.Port()
}

func (p *peer) compact(f kbucket.Family) []byte { return p[1:][:f.AddrSize()] }

// An account is what a listing is charged to. This host has the zero one.
type account [16]byte

// account allows that a host can take any address of its global IPv6 subnet.
func (p *peer) account() account {
	host, _ := p.addr()
	if host.Is6() && kbucket.ScopeOf(host) == kbucket.Global {
		host = kbucket.Subnet(host).Addr()
	}
	return host.As16()
}

type role uint8

const (
	absent role = iota // it has stopped, and is remembered while the network may list it
	leecher
	seed
)

// A moment is a number of ticks since the tracker started.
type moment uint32

// tick is fine enough for the shortest life of a listing, and lets moments last 13 years.
const tick = time.Second / 10

const (
	never moment = math.MaxUint32
	// inHand stands for the time of a write that is queued or under way.
	inHand = never - 1
)

func (r *registry) moment(t time.Time) moment {
	return moment(t.Sub(r.started) / tick)
}

// A client is kept listed on the network by the tracker, at a pace that has
// nothing to do with its own, until it stops or falls silent. It takes 28 bytes,
// and has no pointer for the collector to follow.
type client struct {
	peer
	role    role
	expires moment
	due     moment // of its next write
}

func (c *client) listed() bool { return c.role != absent }
