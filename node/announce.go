package node

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// An Announcement says that this host has a torrent.
type Announcement struct {
	InfoHash ID
	// Port is where it takes BitTorrent connections.
	Port uint16
	// Seed says that it has all of the torrent.
	Seed bool
	// Host, if set, has the torrent in this host's stead. Only a keyed network
	// takes one node's word for that. A loopback address means this host.
	Host netip.Addr
}

// checkAnnouncement reads only what never changes, and so needs no lock.
func (c *core) checkAnnouncement(a Announcement) error {
	if a.Port == 0 {
		return fmt.Errorf("%w: the announcement of %s has no port", ErrConfig, a.InfoHash)
	}
	return c.checkHost(a)
}

// Announce stores a on the closest hosts of both placements, from each of the
// node's addresses. They keep it for about 30 minutes, or on a keyed network
// for [Config.PeerTTL]; [Node.Keep] renews it.
func (n *Node) Announce(ctx context.Context, a Announcement) (Receipt, error) {
	if err := n.core.checkAnnouncement(a); err != nil {
		return Receipt{}, err
	}
	return call(ctx, n, func(j *job, out *feed[Receipt]) task { return j.newAnnounce(a, out.push) })
}

type announce struct {
	writer
	Announcement
	deliver func(Receipt)
}

func (j *job) newAnnounce(a Announcement, deliver func(Receipt)) task {
	if j.keyed != nil {
		return j.newListing(a, deliver)
	}
	t := &announce{Announcement: a, deliver: deliver}
	t.writer = writer{job: j, compose: t.compose, storeHere: t.storeHere}
	return t
}

func (a *announce) begin() {
	for _, e := range a.endpoints {
		for i, target := range a.placements(a.InfoHash) {
			s := a.newSearch(e, krpc.GetPeers, target, a.cfg.Replicas, a.writeEffort(Placement(i)))
			s.placement = Placement(i)
			a.add(s)
		}
	}
}

func (a *announce) advance() time.Time {
	wake, done := a.step()
	if done {
		a.conclude(a.deliver)
	}
	return wake
}

func (a *announce) compose(s *search, _ *walk.Candidate, m *krpc.Message) {
	m.Method, m.InfoHash, m.Port, m.Seed = krpc.AnnouncePeer, krpc.Some(s.target), a.Port, a.Seed
}

func (a *announce) storeHere(s *search) error {
	return a.hold(bloomstore.Record{
		Key: s.target, Peer: thisHost(s.from.family, a.Port), Seed: a.Seed, Stamp: a.now, TTL: bloomstore.DefaultTTL,
	})
}

// thisHost is how the store lists an announcement of our own.
func thisHost(family kbucket.Family, port uint16) netip.AddrPort {
	if family == kbucket.IPv6 {
		return netip.AddrPortFrom(netip.IPv6Unspecified(), port)
	}
	return netip.AddrPortFrom(netip.IPv4Unspecified(), port)
}
