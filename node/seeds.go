package node

import (
	"net/netip"
	"slices"
	"time"
)

// publicRouters are run by the makers of BitTorrent clients.
var publicRouters = [...]string{
	"dht.libtorrent.org:25401",
	"dht.transmissionbt.com:6881",
	"router.bittorrent.com:6881",
	"router.utorrent.com:6881",
}

const (
	// seedsPerWalk is how many bootstrap addresses one walk asks.
	seedsPerWalk = 8
	// resolveInterval is the least time between two lookups of a name.
	resolveInterval = 2 * time.Second
)

// seeds are the nodes to join through.
type seeds struct {
	hosts   []seedHost
	routers bool // they are the public routers, which hold nothing and stay out of tables
	own     []netip.AddrPort
	changed time.Time

	routerReplied time.Time
}

type seedHost struct {
	hostPort
	addrs     []netip.AddrPort // kept if the name stops resolving
	err       error
	resolving bool
	resolved  time.Time
}

func newSeeds(cfg Config) seeds {
	s, names := seeds{}, cfg.Bootstrap
	if len(names) == 0 && cfg.isPublic() {
		s.routers, names = true, publicRouters[:]
	}
	for _, name := range names {
		h, _ := parseHostPort(name) // Config.check has passed it
		s.hosts = append(s.hosts, seedHost{hostPort: h})
	}
	return s
}

// resolveSeeds looks the names up afresh, since they may have moved.
func (c *core) resolveSeeds() {
	for i := range c.seeds.hosts {
		h := &c.seeds.hosts[i]
		if addr, ok := h.literal(); ok {
			h.addrs, h.err = c.usable([]netip.AddrPort{addr})
		} else if !h.resolving && c.now.Sub(h.resolved) >= resolveInterval {
			h.resolving = true
			name := h.hostPort
			c.out.errands = append(c.out.errands, func(n *Node) {
				addrs, err := n.resolve(n.life, name)
				n.step(func(c *core) { c.resolved(h, addrs, err) })
			})
		}
	}
}

func (c *core) resolved(h *seedHost, addrs []netip.AddrPort, err error) {
	h.resolving, h.resolved = false, c.now
	if err == nil {
		addrs, err = c.usable(addrs)
	}
	if h.err = err; err == nil && slices.ContainsFunc(addrs, func(a netip.AddrPort) bool { return !slices.Contains(h.addrs, a) }) {
		c.seeds.changed = c.now
		for _, e := range c.endpoints {
			if !e.joining.joined && c.keyed == nil {
				e.joining.next.SetBy(c.now)
			}
		}
		for _, j := range c.scheduler.running {
			j.wake()
		}
	}
	if err == nil {
		h.addrs = addrs
	}
	if c.keyed != nil {
		c.keyed.greetSeeds()
	}
	c.scheduler.admission.SetBy(c.now)
}

// awaited reports whether there is no address yet, but may be one soon.
func (s *seeds) awaited() bool {
	return !slices.ContainsFunc(s.hosts, func(h seedHost) bool { return len(h.addrs) > 0 }) &&
		slices.ContainsFunc(s.hosts, func(h seedHost) bool { return h.resolving && h.resolved.IsZero() })
}

func (s *seeds) isRouter(addr netip.AddrPort) bool { return s.routers && s.lists(addr) }

func (s *seeds) lists(addr netip.AddrPort) bool {
	return slices.ContainsFunc(s.hosts, func(h seedHost) bool { return slices.Contains(h.addrs, addr) })
}

// pickSeeds returns some of the bootstrap addresses that e can ask.
func (e *endpoint) pickSeeds() (addrs []netip.AddrPort) {
	for _, h := range e.seeds.hosts {
		for _, addr := range h.addrs {
			if e.isOther(addr) {
				addrs = append(addrs, addr)
			}
		}
	}
	if len(addrs) > seedsPerWalk {
		e.rng.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
		addrs = addrs[:seedsPerWalk]
	}
	return addrs
}
