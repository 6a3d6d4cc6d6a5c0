package node

import (
	"context"
	"iter"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// maxPeers is the most that one lookup yields. Honest nodes list 100 each.
const maxPeers = 10_000

// A Peer is somebody who has announced a torrent. Nothing vouches for it but
// the node that listed it.
type Peer struct {
	Addr netip.AddrPort
	// Placement and From are where it was first found.
	Placement Placement
	From      kbucket.Contact
}

// Lookup walks to both placements of infohash at once, and yields each peer as
// soon as any node lists it. If the network has none, it yields nothing. If it
// fails, its last value is an error, such as [ErrUnreachable]. The lookup runs
// while the sequence is read, and stops when the loop is left.
func (n *Node) Lookup(ctx context.Context, infohash ID) iter.Seq2[Peer, error] {
	return stream(ctx, n, func(j *job, out *feed[Peer]) task {
		return j.newLookup(infohash, out.push, nil)
	})
}

type lookup struct {
	*job
	key   ID
	found func(Peer)
	trace func(Event)

	searches searches
	seen     map[netip.AddrPort]bool
}

func (j *job) newLookup(key ID, found func(Peer), trace func(Event)) task {
	j.lane = lookups
	l := &lookup{job: j, key: key, found: found, trace: trace, seen: map[netip.AddrPort]bool{}}
	if j.keyed != nil {
		return l.fromHolders()
	}
	return l
}

func (l *lookup) begin() {
	targets := l.placements(l.key)
	for _, e := range l.readers() {
		for i, target := range targets {
			placement := Placement(i)
			for _, peer := range e.heldPeers(target, bloomstore.Query{Max: maxValues, AtLeast: kbucket.Loopback}, netip.Addr{}) {
				l.offer(Peer{peer, placement, e.contact()})
			}
			// Stock clients announce to the closest 8, whatever Replicas is here.
			s := l.newSearch(e, krpc.GetPeers, target, max(l.cfg.Replicas, kbucket.K), e.readEffort(placement))
			s.placement, s.took, s.trace = placement, l.took, l.trace
			l.searches = append(l.searches, s)
		}
	}
}

func (l *lookup) took(s *search, from *walk.Candidate, m *krpc.Message) {
	for peer := range m.Values.All() {
		if peer = netip.AddrPortFrom(peer.Addr().Unmap(), peer.Port()); l.boundary.believes(from.Addr, peer) {
			l.offer(Peer{peer, s.placement, from.Contact})
		}
	}
}

func (l *lookup) offer(p Peer) {
	if !l.seen[p.Addr] && len(l.seen) < maxPeers {
		l.seen[p.Addr] = true
		l.found(p)
	}
}

func (l *lookup) advance() time.Time {
	wake, done := l.searches.step(l.job)
	switch {
	case !done:
	case len(l.seen) > 0 || l.searches.reached(l.job):
		l.finish(nil)
	default:
		l.giveUp()
	}
	return wake
}
