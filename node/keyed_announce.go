package node

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/cluster"
)

func (j *job) newListing(a Announcement, deliver func(Receipt)) task {
	return &spread{job: j, deliver: deliver, entries: func() []cluster.Entry {
		return j.keyed.peerEntries(a, listed, j.keyed.addressesOf(a.Host))
	}}
}

// checkHost refuses an announcement for a host that the network cannot list.
func (c *core) checkHost(a Announcement) error {
	if !a.Host.IsValid() {
		return nil
	}
	if err := c.needKeyed("announcing for another host"); err != nil {
		return err
	}
	if peer := netip.AddrPortFrom(a.Host.Unmap(), a.Port); c.boundary.scope(peer) == kbucket.Unusable {
		return c.boundary.refusal(peer)
	}
	return nil
}

// A spread is the task that writes entries to their holders.
type spread struct {
	*job
	// entries is called once the members are known, and gives entries of one key.
	entries func() []cluster.Entry
	deliver func(Receipt)
	// tombstones is set if some may be for addresses that were never listed.
	tombstones bool

	begun   bool
	waiting int
	holders []cluster.Holder
	err     error
}

func (s *spread) begin() {}

func (s *spread) advance() time.Time {
	if !s.begun {
		if wake, known := s.awaitMembers(); !known {
			return wake
		}
		entries := s.entries()
		s.begun, s.waiting = true, len(entries)
		for _, e := range entries {
			s.keyed.cluster.Write(e, s.now, s.written)
		}
		s.keyed.after()
	}
	switch {
	case s.waiting > 0:
	case errors.Is(s.err, cluster.ErrUnanswered):
		s.giveUp()
	case s.err != nil && (!s.tombstones || s.holders == nil || !noRoom(s.err)):
		s.finish(fmt.Errorf("%w: %w", ErrNotStored, s.err))
	default:
		receipt := Receipt{Holders: make([]Holder, len(s.holders))}
		for i, h := range s.holders {
			receipt.Holders[i] = holderOf(h)
		}
		s.deliver(receipt)
		s.finish(nil)
	}
	return time.Time{}
}

func (s *spread) written(holders []cluster.Holder, err error) {
	if err == nil {
		s.holders = holders
	} else if s.err == nil || noRoom(s.err) {
		s.err = err
	}
	if s.waiting--; s.waiting == 0 {
		s.wake()
	}
}

// noRoom reports whether every holder has answered that it is full. For a
// tombstone, that shows that none has the listing, whose place it would take.
func noRoom(err error) bool {
	return errors.Is(err, cluster.ErrFull) && !errors.Is(err, cluster.ErrPartly)
}

// A listing says whether a record lists a peer or takes it back.
type listing bool

const listed, withdrawn listing = true, false

// listingTTL is how long the node's announcements last. A command that only
// announces keeps to the members' setting.
func (k *keyed) listingTTL() time.Duration {
	if k.cfg.ReadOnly && k.cfg.PeerTTL == 0 {
		return k.cluster.PeerTTL()
	}
	return k.cfg.memberTTL()
}

// peerEntries stamps a record of a for each address.
func (k *keyed) peerEntries(a Announcement, as listing, addresses []netip.Addr) (entries []cluster.Entry) {
	// A withdrawal must outlast the record, whoever made that.
	ttl := k.listingTTL()
	if as == listed {
		k.keeper.period = ttl / 2
	} else {
		ttl = max(ttl, k.cluster.PeerTTL())
	}
	for _, ip := range addresses {
		r := bloomstore.Record{
			Key: a.InfoHash, Peer: netip.AddrPortFrom(ip, a.Port), TTL: ttl,
			Seed: a.Seed, Withdrawn: as == withdrawn, Single: k.cfg.Single && as == listed,
		}
		r.Stamp = k.stamps.next(r, k.now)
		entries = append(entries, cluster.PeerEntry(r, nil))
	}
	return entries
}

// addressesOf gives the addresses at which other members reach a host. No host,
// or a loopback one, means this one.
func (k *keyed) addressesOf(host netip.Addr) []netip.Addr {
	host = host.Unmap()
	confined := !slices.ContainsFunc(k.endpoints, func(e *endpoint) bool { return e.reach() > kbucket.Loopback })
	if host.IsValid() && (confined || !host.IsLoopback()) {
		return []netip.Addr{host}
	}
	own := k.ownIPs
	for _, e := range k.endpoints {
		if ip := e.addr.Addr(); !own[e.family].IsValid() && !ip.IsUnspecified() && (confined || !ip.IsLoopback()) {
			own[e.family] = ip
		}
	}
	if known := slices.DeleteFunc(own[:], func(ip netip.Addr) bool { return !ip.IsValid() }); len(known) > 0 {
		return known
	}
	return []netip.Addr{thisHost(k.endpoints[0].family, 0).Addr()} // see [cluster.Peers]
}

// stamps keeps the order of writes to one record that fall in one millisecond.
type stamps struct {
	recent map[recordName]int64 // in Unix milliseconds
	latest int64
}

type recordName struct {
	key  ID
	peer netip.AddrPort
}

func (s *stamps) next(r bloomstore.Record, now time.Time) time.Time {
	// maxRecent bounds the table after the clock is set back.
	const maxRecent = 1 << 16
	clock := now.UnixMilli()
	if s.recent == nil || clock > s.latest || len(s.recent) >= maxRecent {
		s.recent = make(map[recordName]int64)
	}
	name := recordName{r.Key, r.Peer}
	stamp := max(clock, s.recent[name]+1)
	s.recent[name], s.latest = stamp, max(s.latest, stamp)
	return time.UnixMilli(stamp)
}
