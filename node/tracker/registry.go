package tracker

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/twinkad/twinkad/node"
)

const (
	// shortInterval is asked of a leecher that has nobody to download from, and
	// of any client answered before the network had been heard out.
	shortInterval = 15 * time.Second
	// patience is the longest that a request waits for the network. aria2 sends
	// a UDP request again after five seconds.
	patience = 4 * time.Second
)

// A cadence suits the tracker to what a walk costs on its network.
type cadence struct {
	// interval is what clients are asked to leave between announces.
	interval time.Duration
	// clientLife is how long a silent client is kept listed. It allows for one
	// lost announce, and for libtorrent, which leaves five minutes if asked for less.
	clientLife time.Duration
	// fresh is how long the result of a walk is used without another.
	fresh time.Duration
	// atOnce bounds the writes, the walks and the counts under way, each apart.
	atOnce int
}

func cadenceFor(terms node.Terms) cadence {
	if terms.Public {
		// The interval is that of libtorrent's own DHT announces. A longer line
		// in the node would hold up its other callers.
		return cadence{interval: 15 * time.Minute, clientLife: 31 * time.Minute, fresh: time.Minute, atOnce: 32}
	}
	return cadence{interval: time.Minute, clientLife: 11 * time.Minute, fresh: 10 * time.Second, atOnce: 512}
}

// limits bound the registry's tables.
type limits struct{ swarms, clients, perSwarm, perHost, counts int }

// defaultLimits are several times what the largest seedbox runs.
func defaultLimits() limits {
	return limits{swarms: 100_000, clients: 500_000, perSwarm: 20_000, perHost: 25_000, counts: 100_000}
}

// A registry is the tracker without its protocols: who has announced here, and
// what the network last said about their torrents.
type registry struct {
	cadence
	node *node.Node
	life context.Context
	end  context.CancelCauseFunc

	writes, walks, scrapes pool

	mu      sync.Mutex // guards what follows, and every client, swarm and count
	limits  limits
	host    host
	clients int
	swarms  map[node.ID]*swarm
	counts  map[node.ID]*count
	shares  map[netip.Addr]int // clients, by account
}

func newRegistry(n *node.Node) *registry {
	r := &registry{
		node: n, limits: defaultLimits(), host: survey(n, time.Now()),
		swarms: map[node.ID]*swarm{}, counts: map[node.ID]*count{}, shares: map[netip.Addr]int{},
	}
	r.cadence = cadenceFor(r.host.Terms)
	r.writes.idle, r.walks.idle, r.scrapes.idle = r.atOnce, r.atOnce, r.atOnce
	r.life, r.end = context.WithCancelCause(context.Background())
	return r
}

// identify is [host.identify] with a picture that is up to date.
func (r *registry) identify(o origin, now time.Time) netip.Addr {
	if now.Sub(r.host.taken) > resurvey {
		r.host = survey(r.node, now)
	}
	return r.host.identify(o)
}

// close leaves the listings to expire, since the clients may well live on.
func (r *registry) close() {
	r.end(node.ErrClosed)
	r.writes.close()
	r.walks.close()
	r.scrapes.close()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.swarms {
		for _, c := range slices.AppendSeq(slices.Concat(s.owners[:]...), maps.Values(s.stopped)) {
			c.timer.Stop()
		}
	}
}
