package node

import (
	"net/netip"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

const (
	// maxReply is BEP 32's bound, which no path fragments.
	maxReply = 1024
	// replyFrame is the most that a reply's keys, ID, token, cookie, version
	// and "ip" take.
	replyFrame = 160
	// maxValues is the most peers in a reply, as in libtorrent.
	maxValues = 100
)

// roomIn is how many more bytes r can take.
func roomIn(r *krpc.Message) int {
	room := maxReply - replyFrame - len(r.Transaction) - len(r.Nodes[kbucket.IPv4]) - len(r.Nodes[kbucket.IPv6])
	if r.SeedFilter != nil {
		room -= 2 * (len("4:BFsd256:") + len(r.SeedFilter))
	}
	return room
}

// shedNodes drops the farthest contacts, from the longer list first, until r fits.
func shedNodes(r *krpc.Message) {
	for roomIn(r) < 0 {
		f := kbucket.IPv4
		if len(r.Nodes[kbucket.IPv6]) > len(r.Nodes[f]) {
			f = kbucket.IPv6
		}
		r.Nodes[f] = r.Nodes[f][:len(r.Nodes[f])-f.ContactSize()]
	}
}

// listNodes gives the contacts closest to target in each family that q wants (BEP 32).
func (e *endpoint) listNodes(q request, r *krpc.Message, target ID) {
	list := func(from *endpoint) {
		buffer := &e.scratch.nodes[from.family]
		*buffer = from.table.AppendClosest((*buffer)[:0], target, kbucket.K, q.scope, e.now)
		r.Nodes[from.family] = *buffer
	}
	if q.Want == 0 || q.Want.Has(e.family) {
		list(e)
	}
	if q.Want == 0 {
		return
	}
	for _, other := range e.endpoints {
		if other.family != e.family && q.Want.Has(other.family) {
			list(other)
			return
		}
	}
}

// listPeers fills the room that is left in r with peers.
func (e *endpoint) listPeers(q request, r *krpc.Message) {
	room := roomIn(r)
	each := len("6:") + e.family.AddrSize() + int(e.family) // "18:" is one longer
	if room < each {
		return
	}
	wanted := bloomstore.Query{Max: min(room/each, maxValues), NoSeed: q.NoSeed, AtLeast: q.scope}
	if peers := e.heldPeers(q.InfoHash.Value, wanted, q.local); len(peers) > 0 {
		r.Values = e.scratch.values[:0]
		for _, peer := range peers {
			r.Values = r.Values.Append(peer)
		}
		e.scratch.values = r.Values
	}
}

// heldPeers reads the store, where this host's own announcements have no
// address: which one is right depends on who asks, and on the local address
// that it asked.
func (e *endpoint) heldPeers(key ID, q bloomstore.Query, local netip.Addr) []netip.AddrPort {
	q.Family = e.family
	e.scratch.peers = e.store.Peers(e.scratch.peers[:0], key, q, e.now)
	peers := e.scratch.peers[:0]
	for _, peer := range e.scratch.peers {
		if peer.Addr().IsUnspecified() {
			own, ok := e.ownAddr(q.AtLeast, local)
			if !ok {
				continue
			}
			peer = netip.AddrPortFrom(own, peer.Port())
		}
		peers = append(peers, peer)
	}
	return peers
}

// listFilters answers a scrape.
func (e *endpoint) listFilters(q request, r *krpc.Message, family kbucket.Family) {
	f := &e.scratch.filters
	var ok bool
	if f[0], f[1], ok = e.heldFilters(q.InfoHash.Value, family, q.scope, q.local); ok {
		r.SeedFilter, r.PeerFilter = f[0][:], f[1][:]
	}
}

// listSharedFilters answers for the family that has more peers, since members of
// a keyed network may talk over one and serve torrents over the other.
func (e *endpoint) listSharedFilters(q request, r *krpc.Message) {
	size := func(family kbucket.Family) float64 {
		seeds, leechers, _ := e.heldFilters(q.InfoHash.Value, family, q.scope, q.local)
		return seeds.Estimate() + leechers.Estimate()
	}
	if size(kbucket.IPv6) > size(kbucket.IPv4) {
		e.listFilters(q, r, kbucket.IPv6)
	} else {
		e.listFilters(q, r, kbucket.IPv4)
	}
}

// heldFilters is to filters what heldPeers is to peers.
func (e *endpoint) heldFilters(key ID, family kbucket.Family, atLeast kbucket.Scope, local netip.Addr) (seeds, leechers filter, ok bool) {
	own, known := e.ownAddr(atLeast, local)
	if !known {
		own = netip.Addr{}
	}
	return e.store.Scrape(key, family, own, e.now)
}

// listSamples answers sample_infohashes. Each reply is drawn afresh, so there
// is no interval to wait.
func (e *endpoint) listSamples(r *krpc.Message) {
	const frame = len("8:intervali0e3:numi1000000000e7:samples1000:")
	s := &e.scratch
	s.keys = e.store.Sample(s.keys[:0], max(roomIn(r)-frame, 0)/len(ID{}), e.now)
	s.samples = s.samples[:0]
	for i := range s.keys {
		s.samples = append(s.samples, s.keys[i][:]...)
	}
	r.Samples, r.Num, r.Interval = s.samples, krpc.Some(int64(e.store.Stats().Keys)), krpc.Some[int64](0)
}
