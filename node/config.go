package node

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
)

// DefaultRate is how many queries a second a node sends on the public network,
// after a burst of 1,000. A home router's connection table survives that.
const DefaultRate = 150

// Limits of a Config.
const (
	maxReplicas  = 32
	maxRate      = 10_000_000
	maxListen    = 64
	maxBootstrap = 256
	// maxAllow names each host of the largest keyed network, in both families, twice over.
	maxAllow = 4096
)

// Config says which network a node joins, and how. The zero value joins the
// public swarm from a free port.
type Config struct {
	// Listen is where the node receives; each address is a node of its own to
	// the network (BEP 45). An entry with a port and the zero Addr stands for
	// all IPv4 and IPv6 addresses. The default is those, on a free port.
	Listen []netip.AddrPort
	// Conn is used in place of Listen, for a client that shares its UDP port.
	// The node reads all that arrives on it, and never closes it.
	Conn net.PacketConn

	// Bootstrap names nodes to join through, as "host:port" or "host" for
	// port 6881. On the public network the default is the well-known routers.
	Bootstrap []string
	// Private keeps the node to addresses that are not global, and away from
	// the routers. Without Bootstrap it founds a network.
	Private bool
	// Allow, if not empty, makes the network private and is all of it.
	Allow []netip.Prefix

	// NetworkKeys, if not nil, puts the node on a keyed network, which only
	// holders of a key can read or join. The first key seals, and all open.
	// Without Bootstrap, members on one LAN find each other by multicast.
	NetworkKeys []NetworkKey
	// VNodes is the node's number of positions in the key space of a keyed
	// network, and so its share of the load. The default is [DefaultVNodes].
	VNodes int
	// PeerTTL is how long the node's announcements last on a keyed network, in
	// whole seconds up to 30 days. The default is 30 minutes, and for a
	// read-only node the longest that any member is set to.
	PeerTTL time.Duration

	// ReadOnly makes a node that answers no queries and holds nothing for
	// others (BEP 43).
	ReadOnly bool
	// Single uses an infohash alone, without its twin.
	Single bool
	// Replicas is how many hosts hold each placement. The default is 8. A
	// keyed network goes by the greatest among its members.
	Replicas int
	// Rate is the most queries to send a second. The default is [DefaultRate]
	// on the public network, and no limit on others. No rate makes the node
	// exceed what a stock client tolerates from one source.
	Rate int
	// MemoryLimit bounds, in bytes, what the node holds for others. The
	// default is 256 MiB.
	MemoryLimit int64

	// StateDir is a folder in which the node keeps what lets it restart warm,
	// for each network apart. One serving node has it at a time, and also saves
	// its ID, what it keeps published and what it holds for others; any number
	// of read-only nodes share the contacts. If it is empty, nothing is saved.
	StateDir string
	// Logger receives a few records in a node's life, never one per packet.
	Logger *slog.Logger
}

// complete checks cfg and fills in its defaults.
func (cfg Config) complete() (Config, error) {
	if err := cfg.check(); err != nil {
		return cfg, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	cfg.Allow = slices.Clone(cfg.Allow)
	cfg.Private = cfg.Private || len(cfg.Allow) > 0
	cfg.Replicas = cmp.Or(cfg.Replicas, kbucket.K)
	cfg.NetworkKeys, cfg.PeerTTL = slices.Clone(cfg.NetworkKeys), cfg.PeerTTL.Truncate(time.Second)
	if cfg.isKeyed() {
		cfg.VNodes = cmp.Or(cfg.VNodes, DefaultVNodes)
	}
	if cfg.isPublic() {
		cfg.Rate = cmp.Or(cfg.Rate, DefaultRate)
	}
	if len(cfg.Listen) == 0 {
		cfg.Listen = []netip.AddrPort{{}}
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	return cfg, nil
}

func (cfg Config) check() error {
	switch {
	case cfg.Conn != nil && len(cfg.Listen) > 0:
		return fmt.Errorf("both a connection and %d listen addresses are given", len(cfg.Listen))
	case len(cfg.Listen) > maxListen:
		return fmt.Errorf("%d listen addresses; the limit is %d", len(cfg.Listen), maxListen)
	case len(cfg.Bootstrap) > maxBootstrap:
		return fmt.Errorf("%d bootstrap hosts; the limit is %d", len(cfg.Bootstrap), maxBootstrap)
	case len(cfg.Allow) > maxAllow:
		return fmt.Errorf("%d allowed ranges; the limit is %d", len(cfg.Allow), maxAllow)
	case cfg.Replicas < 0 || cfg.Replicas > maxReplicas:
		return fmt.Errorf("replicas is %d, and must be from 1 to %d", cfg.Replicas, maxReplicas)
	case cfg.Rate < 0 || cfg.Rate > maxRate:
		return fmt.Errorf("rate is %d, and must be from 1 to %d", cfg.Rate, maxRate)
	case cfg.MemoryLimit < 0 || cfg.MemoryLimit > bloomstore.MaxMemoryLimit:
		return fmt.Errorf("memory limit is %d bytes, and must be from 1 byte to %d GiB", cfg.MemoryLimit, bloomstore.MaxMemoryLimit>>30)
	}
	for _, prefix := range cfg.Allow {
		if !prefix.IsValid() || prefix.Addr().Is4In6() {
			return fmt.Errorf("allowed range %s is neither an IPv4 nor an IPv6 prefix", prefix)
		}
	}
	bounds := cfg.boundary()
	for _, text := range cfg.Bootstrap {
		host, err := parseHostPort(text)
		if err != nil {
			return fmt.Errorf("bootstrap: %w", err)
		}
		if addr, ok := host.literal(); ok && bounds.scope(addr) == kbucket.Unusable {
			return fmt.Errorf("bootstrap: %w", bounds.refusal(addr))
		}
	}
	return cfg.checkKeyed()
}
