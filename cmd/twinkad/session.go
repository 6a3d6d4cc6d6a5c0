package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/twinkad/twinkad/node"
)

// A network is all that a verb may ask of the DHT. No verb knows what stands
// behind it.
type network interface {
	Lookup(ctx context.Context, infohash node.ID) iter.Seq2[node.Peer, error]
	Trace(ctx context.Context, infohash node.ID) iter.Seq2[node.Event, error]
	Announce(ctx context.Context, a node.Announcement) (node.Receipt, error)
	Keep(ctx context.Context, announcements ...node.Announcement) error
	Announced(ctx context.Context, infohash node.ID) (node.Round, error)
	Withdraw(ctx context.Context, infohash node.ID) error
	Scrape(ctx context.Context, infohash node.ID) (node.Swarm, error)
	Sample(ctx context.Context) iter.Seq2[node.Sighting, error]
	Put(ctx context.Context, item node.Item, cas *int64) (node.Receipt, error)
	Get(ctx context.Context, ref node.ItemRef) (node.Copy, error)
	WithdrawItem(ctx context.Context, hash node.ID) error
	Resolve(ctx context.Context, hostPort string) ([]netip.AddrPort, error)
	Ping(ctx context.Context, addr netip.AddrPort) (node.Pong, error)
	Close() error
}

// An ownNode runs in this process, and ends with it.
type ownNode struct{ *node.Node }

func (n ownNode) Keep(_ context.Context, announcements ...node.Announcement) error {
	return n.Node.Keep(announcements...)
}

// A session is one run of a verb that asks the network and prints the answers.
type session struct {
	*console
	dht       network
	timeout   time.Duration
	explained atomic.Bool // the user has been told why the network is out of reach
}

// inSession runs work between connecting and closing. It is the whole of every
// verb but for its arguments.
func inSession(c *cli.Context, work func(context.Context, *session) error) error {
	return withConsole(c.Context, c.Bool("json"), func(ctx context.Context, out *console) error {
		s := &session{console: out, timeout: c.Duration("timeout")}
		var err error
		if s.dht, err = s.connect(ctx, c); err != nil {
			return err
		}
		s.fail(work(ctx, s))
		// The results stand, even if the contacts could not be saved.
		if err := s.dht.Close(); err != nil {
			s.warn(err)
		}
		return nil
	})
}

// connect starts a read-only node (BEP 43), by default on a free port, unless
// --via names another.
func (s *session) connect(ctx context.Context, c *cli.Context) (network, error) {
	if isVia(c) {
		return s.connectVia(ctx, c)
	}
	config, err := nodeConfig(c, 0)
	if err != nil {
		return nil, err
	}
	config.ReadOnly, config.Logger = true, slog.New(warnings{session: s})
	// On a terminal SIGHUP means that it has closed, and the command should end.
	n, err := startNode(c, config, !term.IsTerminal(int(os.Stderr.Fd())))
	return ownNode{n}, err
}

// result also marks the end of an outage.
func (s *session) result(r fmt.Stringer) {
	s.explained.Store(false)
	s.console.result(r)
}

// attempt runs one piece of work under --timeout, and counts it as progress.
func (s *session) attempt(ctx context.Context, work func(context.Context) error) error {
	s.progress.started.Add(1)
	defer s.progress.finished.Add(1)
	ctx, cancel := withTimeout(ctx, s.timeout)
	defer cancel()
	return causeOf(ctx, work(ctx))
}

// withTimeout applies --timeout, which is zero if there is none.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, timeout, errTimeout)
}

// causeOf tells why ctx ended, if that is all that err says.
func causeOf(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}
