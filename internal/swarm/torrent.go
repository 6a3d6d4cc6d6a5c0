package swarm

import (
	"crypto/sha1"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// A Torrent is rare: each of the 8 answering nodes closest to it knows one
// peer, and each a different one.
type Torrent struct {
	InfoHash kbucket.ID
	Peers    []netip.AddrPort

	item        []byte // bencoded, if the infohash is that of an immutable item
	responsible []int
	arrivals    map[int]time.Time // by responsible node, when it was first announced to
}

func peerKnownTo(node int) netip.AddrPort { return netip.AddrPortFrom(HostAddr(node), 6881) }

// Torrent returns the swarm's nth torrent, which has peers from then on.
func (s *Swarm) Torrent(n int) *Torrent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.torrentAt(Widen(Mix(s.world.Seed, saltTorrent, uint64(n))))
}

// Item gives an immutable item (BEP 44) to the 8 answering nodes closest to it.
// It returns a torrent of the same hash, so that the two can be compared.
func (s *Swarm) Item(bencoded []byte) *Torrent {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.torrentAt(sha1.Sum(bencoded))
	t.item = bencoded
	return t
}

func (s *Swarm) torrentAt(infohash kbucket.ID) *Torrent {
	if t := s.torrents[infohash]; t != nil {
		return t
	}
	t := &Torrent{InfoHash: infohash, responsible: s.world.responsible(infohash.Prefix()), arrivals: map[int]time.Time{}}
	for _, node := range t.responsible {
		t.Peers = append(t.Peers, peerKnownTo(node))
	}
	s.torrents[infohash] = t
	return t
}

// Arrivals says, for each of t's 8 closest nodes that has been announced to,
// when that first happened. The earliest comes first.
func (s *Swarm) Arrivals(t *Torrent) []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.arrivals), time.Time.Compare)
}

func (s *Swarm) store(node int, infohash kbucket.ID, at time.Time) {
	s.counts.Copies++
	t := s.torrents[infohash]
	if t == nil || !slices.Contains(t.responsible, node) {
		return
	}
	if _, again := t.arrivals[node]; !again {
		t.arrivals[node] = at
	}
}

// Waits are milliseconds until something happened, one for each torrent, and
// infinite where it never did.
type Waits []float64

// Add records the wait from start to the nth earliest event, counting from 1.
func (w *Waits) Add(start time.Time, events []time.Time, nth int) {
	wait := math.Inf(1)
	if len(events) >= nth {
		slices.SortFunc(events, time.Time.Compare)
		wait = events[nth-1].Sub(start).Seconds() * 1000
	}
	*w = append(*w, wait)
}

// Quantile is the least wait that the share q of all waits, above 0, do not exceed.
func (w Waits) Quantile(q float64) float64 {
	return slices.Sorted(slices.Values(w))[int(math.Ceil(q*float64(len(w))))-1]
}
