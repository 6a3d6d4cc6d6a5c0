package node

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/twinkad/twinkad/krpc"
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

// isOther reports whether addr is a node, not this one, that e can ask.
func (e *endpoint) isOther(addr netip.AddrPort) bool { return e.reaches(addr) && !e.isOwn(addr) }

func (c *core) isOwn(addr netip.AddrPort) bool {
	return slices.Contains(c.seeds.own, addr) || slices.ContainsFunc(c.endpoints, func(e *endpoint) bool { return e.addr == addr })
}

// heardSelf takes a query that bears our own ID. If it is one that we sent,
// then the address that it went to is ours: all hosts of a cluster are often
// given the same list.
func (c *core) heardSelf(m *krpc.Message) {
	c.traffic.Ignored++
	t, x := c.exchanges.find(m)
	if x == nil {
		return
	}
	c.exchanges.remove(t)
	c.traffic.Unanswered++
	// Any node can send a query back, so the oldest address makes way.
	if own := &c.seeds.own; !c.isOwn(x.to.Addr) {
		*own = append((*own)[max(len(*own)+1-maxListen, 0):], x.to.Addr)
	}
	if x.job != nil && x.job.state == running {
		x.job.wake()
		x.listener.replied(x, &krpc.Message{Kind: krpc.Failure, Error: krpc.Error{Text: []byte("it is this node")}})
	}
}

// founder reports whether the node is a whole network when it is alone: it
// serves, and it has been told of nobody else.
func (c *core) founder() bool {
	return !c.cfg.ReadOnly && !slices.ContainsFunc(c.seeds.hosts, func(h seedHost) bool {
		return len(h.addrs) == 0 || slices.ContainsFunc(h.addrs, func(a netip.AddrPort) bool { return !c.isOwn(a) })
	})
}

// unreachable says what to check when nobody answers.
func (c *core) unreachable() error {
	if c.keyed != nil && (c.joined() || len(c.seeds.hosts) == 0) {
		return c.keyed.noMembers()
	}
	var names []string
	var cause error
	for _, h := range c.seeds.hosts {
		if len(h.addrs) > 0 {
			names = append(names, h.String())
		} else if h.err != nil {
			cause = h.err
		}
	}
	if len(names) == 0 && cause != nil {
		// Not wrapped: whatever the cause, what the caller has is an unreachable network.
		return fmt.Errorf("%w: no bootstrap address can be used (%s); check the name, and this host's DNS", ErrUnreachable, cause.Error())
	}
	if len(c.seeds.hosts) == 0 {
		return fmt.Errorf("%w: no known node answers; give a bootstrap address of this private network", ErrUnreachable)
	}
	for _, e := range c.endpoints {
		if e.trouble.failures > 0 && !slices.ContainsFunc(c.endpoints, (*endpoint).sendsWork) {
			return fmt.Errorf("%w: sending fails (%w); check this host's network connection and firewall", ErrUnreachable, e.trouble.err)
		}
	}
	if c.now.Sub(c.seeds.routerReplied) < lonelyJoinWait+2*patience {
		return fmt.Errorf("%w: the routers answer, but the nodes that they name lead nowhere; check that no firewall drops UDP", ErrUnreachable)
	}
	if len(names) > 4 {
		names = append(names[:3], fmt.Sprintf("%d more", len(names)-3))
	}
	advice := "that a node of this network runs there"
	if c.seeds.routers {
		advice = "the internet connection"
	} else if c.keyed != nil {
		advice = keyedAdvice
	}
	return fmt.Errorf("%w: no reply from %s; check %s, and that no firewall drops UDP", ErrUnreachable, strings.Join(names, ", "), advice)
}

// sendsWork reports whether e has somebody to ask, and the system lets it.
func (e *endpoint) sendsWork() bool { return e.trouble.failures == 0 && len(e.pickSeeds()) > 0 }
