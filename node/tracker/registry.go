package tracker

import (
	"context"
	"net/netip"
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
type limits struct{ swarms, clients, perSwarm, perHost, found, counts int }

// defaultLimits are several times what the largest seedbox runs. BenchmarkMemory
// weighs them, for docs/tracker.md.
func defaultLimits() limits {
	return limits{swarms: 100_000, clients: 500_000, perSwarm: 20_000, perHost: 25_000, found: 500_000, counts: 100_000}
}

// A registry is the tracker without its protocols: who has announced here, and
// what the network last said about their torrents.
type registry struct {
	cadence
	node    *node.Node
	started time.Time
	life    context.Context
	end     context.CancelCauseFunc

	writes   pool[listing]
	walks    pool[*swarm]
	scrapes  pool[*count]
	sweeping sync.WaitGroup

	mu             sync.Mutex // guards what follows, and every client, swarm and count
	limits         limits
	host           host
	swarms         map[node.ID]*swarm
	clients, found int // in all swarms
	shares         map[account]int32
	counts         map[node.ID]*count
	// failure is the network's latest. It is told of whichever torrent has met
	// with one, since an outage would leave a copy with each.
	failure error
}

func newRegistry(n *node.Node) *registry {
	now := time.Now()
	r := &registry{
		node: n, started: now, limits: defaultLimits(), host: survey(n, now),
		swarms: map[node.ID]*swarm{}, counts: map[node.ID]*count{}, shares: map[account]int32{},
	}
	r.cadence = cadenceFor(r.host.Terms)
	r.writes = pool[listing]{run: r.write, idle: r.atOnce}
	r.walks = pool[*swarm]{run: r.walk, idle: r.atOnce}
	r.scrapes = pool[*count]{run: r.take, idle: r.atOnce}
	r.life, r.end = context.WithCancelCause(context.Background())
	r.sweeping.Go(r.keepSweeping)
	return r
}

// identify is [host.identify] with a picture that is up to date.
func (r *registry) identify(o origin, now time.Time) netip.Addr {
	if now.Sub(r.host.taken) > resurvey {
		r.host = survey(r.node, now)
	}
	return r.host.identify(o)
}

// failed notes how an operation on the network has ended.
func (r *registry) failed(err error) bool {
	if err != nil {
		r.failure = err
	}
	return err != nil
}

// close leaves the listings to expire, since the clients may well live on.
func (r *registry) close() {
	r.end(node.ErrClosed)
	r.sweeping.Wait()
	r.writes.close()
	r.walks.close()
	r.scrapes.close()
}
