package node

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/platform"
	"github.com/twinkad/twinkad/node/internal/system"
)

// An ID is a point of the key space: an infohash, or a node's ID.
type ID = kbucket.ID

// A Node is one member of a DHT.
type Node struct {
	platform platform.Platform
	life     context.Context // ends at Close, and with it any name lookup
	stop     context.CancelFunc
	close    func() error
	refused  func(platform.Datagram, error) // n.sendFailed, bound once
	saved    *saved                         // nil without a state folder

	itemTurns [32]sync.Mutex // see itemTurn

	mu     sync.Mutex
	core   *core
	wakeAt time.Time // what the platform's alarm is set to
}

// Start opens a node's sockets and has it join its network in the background.
func Start(cfg Config) (*Node, error) {
	cfg, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	var sys *system.System
	if cfg.Conn != nil {
		sys, err = system.Adopt(cfg.Conn)
	} else {
		sys, err = system.Listen(cfg.Listen)
	}
	if err != nil {
		return nil, err
	}
	return start(sys, cfg)
}

// StartOn is how package simnet starts a node. Programs call [Start].
func StartOn(p platform.Platform, cfg Config) (*Node, error) {
	cfg, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	return start(p, cfg)
}

func start(p platform.Platform, cfg Config) (*Node, error) {
	n := &Node{platform: p, core: newCore(cfg, p.Sockets(), p.Seed(), p.Now())}
	n.life, n.stop = context.WithCancel(context.Background())
	n.refused = n.sendFailed
	n.close = sync.OnceValue(n.shutDown)
	if err := n.restore(); err != nil {
		n.stop()
		return nil, errors.Join(err, p.Close())
	}
	n.step(func(c *core) {
		p.Run(machine{n}) // under the lock, so that nothing arrives before the start
		c.start()
		n.resume(c)
	})
	return n, nil
}

// Close ends the node's work with [ErrClosed], and returns when it has stopped.
// A member of a keyed network first hands its records on, for 8 seconds at most.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.handOn()
	n.step((*core).close)
	n.stop()
	return n.closePlatform()
}

// Addrs lists where the node listens, with the ports that it was given.
func (n *Node) Addrs() []netip.AddrPort { return slices.Clone(n.platform.Sockets()) }

// step is the only way into the core. It runs f and all that falls due, then,
// with the lock released, does what the core asked for.
func (n *Node) step(f func(*core)) {
	out := newOutbox()
	defer out.release()

	n.mu.Lock()
	c := n.core
	c.now, c.out = n.platform.Now(), out
	f(c)
	if !c.closed {
		c.alarms.Fire(c.now)
		// An alarm that comes early does no harm, so it is only ever brought forward.
		if next := c.alarms.Next(); !next.IsZero() && (n.wakeAt.IsZero() || next.Before(n.wakeAt)) {
			n.wakeAt = next
			n.platform.WakeAt(next)
		}
	}
	c.out = nil
	n.mu.Unlock()

	if len(out.datagrams) > 0 {
		n.platform.Send(out.datagrams, n.refused)
	}
	for _, errand := range out.errands {
		n.platform.Go(func() { errand(n) })
	}
}

func (n *Node) sendFailed(d platform.Datagram, err error) {
	n.step(func(c *core) { c.endpoints[d.Socket].sendFailed(transaction(d.Tag), err) })
}

// machine keeps the platform's calls out of Node's own methods.
type machine struct{ *Node }

func (m machine) Receive(batch []platform.Datagram) {
	m.step(func(c *core) {
		for i := range batch {
			c.receive(&batch[i])
		}
	})
}

func (m machine) Wake() { m.step(func(*core) { m.wakeAt = time.Time{} }) }
