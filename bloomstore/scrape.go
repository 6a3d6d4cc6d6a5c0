package bloomstore

import (
	"crypto/sha1"
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// A ScrapeFilter is BEP 33's Bloom filter of IP addresses, in wire form.
type ScrapeFilter [256]byte

const scrapeFilterBits = 8 * 256

// scrapeBits are the two bits that stand for an address in a ScrapeFilter.
type scrapeBits [2]uint16

func scrapeBitsOf(ip netip.Addr) scrapeBits {
	b := ip.As16()
	raw := b[:]
	if ip.Unmap().Is4() {
		raw = b[12:]
	}
	sum := sha1.Sum(raw)
	return scrapeBits{
		binary.LittleEndian.Uint16(sum[0:]) % scrapeFilterBits,
		binary.LittleEndian.Uint16(sum[2:]) % scrapeFilterBits,
	}
}

// Add puts ip in the filter.
func (f *ScrapeFilter) Add(ip netip.Addr) { f.set(scrapeBitsOf(ip)) }

func (f *ScrapeFilter) set(b scrapeBits) {
	f[b[0]/8] |= 1 << (b[0] % 8)
	f[b[1]/8] |= 1 << (b[1] % 8)
}

// Has reports whether ip may have been added.
func (f *ScrapeFilter) Has(ip netip.Addr) bool {
	b := scrapeBitsOf(ip)
	return (f[b[0]/8]>>(b[0]%8))&(f[b[1]/8]>>(b[1]%8))&1 != 0
}

// Merge adds every address of other.
func (f *ScrapeFilter) Merge(other *ScrapeFilter) {
	for i := range f {
		f[i] |= other[i]
	}
}

// Estimate says about how many addresses were added: 0 for an empty filter,
// and 7,806, the most that it can tell, for a full one.
func (f *ScrapeFilter) Estimate() float64 {
	zeros := 0
	for _, b := range f {
		zeros += bits.OnesCount8(^b)
	}
	if zeros == scrapeFilterBits {
		return 0
	}
	return math.Log(float64(max(zeros, 1))/scrapeFilterBits) / (2 * math.Log1p(-1.0/scrapeFilterBits))
}

// censusFrom is the size from which a swarm keeps its census between scrapes.
// A smaller one is counted in under a microsecond.
const censusFrom = 256

// A census is the filters of a swarm's live peers.
type census struct {
	filters [2][tombstone]ScrapeFilter // by family and role
	here    [2][tombstone]bool         // likewise: this host is among them
	until   instant                    // it is out of date from then on
}

func (c *census) count(m *member) {
	if r := m.flags.role(); r != tombstone {
		if f := m.rank.family(); m.ip().IsUnspecified() {
			c.here[f][r] = true
		} else {
			c.filters[f][r].set(m.bits)
		}
		c.until = min(c.until, m.lease.end())
	}
}

// retake counts members afresh.
func (c *census) retake(members []member, now instant) {
	*c = census{until: never}
	for i := range members {
		if m := &members[i]; !m.lease.expired(now) {
			c.count(m)
		}
	}
}

// Scrape returns BEP 33's filters of key's live seeds and leechers in one
// family. A record of this host counts as self, if that is valid. If there are
// none of either, ok is false.
func (s *Store) Scrape(key kbucket.ID, f kbucket.Family, self netip.Addr, now time.Time) (seeds, leechers ScrapeFilter, ok bool) {
	_, e := s.table.find(&key, peerSpace)
	if e == nil {
		return seeds, leechers, false
	}
	c, at := new(census), instantOf(now)
	if e.kind == loneEntry {
		m := e.lone()
		m.bits = scrapeBitsOf(m.ip())
		c.retake([]member{m}, at)
	} else {
		w := s.swarmOf(e)
		if w.census != nil {
			c = w.census
		}
		if c.until <= at {
			c.retake(w.members, at)
		}
	}
	filters := c.filters[f]
	for role, here := range c.here[f] {
		if here && self.IsValid() {
			filters[role].Add(self)
		}
	}
	seeds, leechers = filters[seed], filters[leecher]
	return seeds, leechers, seeds != ScrapeFilter{} || leechers != ScrapeFilter{}
}
