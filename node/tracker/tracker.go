// Package tracker lets unmodified BitTorrent clients use a node's network as
// their tracker, over HTTP (BEP 3, 7, 23, 48) and UDP (BEP 15).
//
// A client's announce lists it on the network, and is answered with the peers
// that a lookup finds. The tracker renews the listing while the client lives,
// and answers from memory while its last lookup is fresh. docs/tracker.md has
// the details.
package tracker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/internal/system"
	"github.com/twinkad/twinkad/node/internal/web"
)

// portTries is how many free TCP ports are tried for one that is free for UDP too.
const portTries = 16

// Config says where a tracker listens.
type Config struct {
	// Addr is for both TCP and UDP. The zero Addr with a port stands for every
	// address, and port 0 for a free one.
	Addr netip.AddrPort
	// Logger receives the listener's failures, never a record per request.
	Logger *slog.Logger
}

// A Tracker serves http://ADDR/announce, http://ADDR/scrape and udp://ADDR.
type Tracker struct {
	addr     netip.AddrPort
	registry *registry
	udp      *system.System
	http     *http.Server
	wait     func() // for http to have ended
}

// Start serves n's network in the background, until [Tracker.Close].
func Start(n *node.Node, cfg Config) (*Tracker, error) {
	tcp, udp, err := listen(cfg.Addr)
	for try := 1; err != nil && cfg.Addr.Port() == 0 && try < portTries; try++ {
		tcp, udp, err = listen(cfg.Addr)
	}
	if err != nil {
		return nil, fmt.Errorf("starting the tracker: %w", err)
	}
	r := newRegistry(n)
	t := &Tracker{addr: tcp.Addr().(*net.TCPAddr).AddrPort(), registry: r, udp: udp}
	t.http = httpFront{r, t.addr.Addr().IsLoopback()}.server()
	udp.Run(newUDPFront(r, udp))
	t.wait = web.Serve(t.http, tcp, cfg.Logger)
	return t, nil
}

func listen(addr netip.AddrPort) (*net.TCPListener, *system.System, error) {
	tcp, err := web.Listen(addr)
	if err != nil {
		return nil, nil, err
	}
	udp, err := system.Listen([]netip.AddrPort{netip.AddrPortFrom(addr.Addr().Unmap(), tcp.Addr().(*net.TCPAddr).AddrPort().Port())})
	if err != nil {
		return nil, nil, errors.Join(err, tcp.Close())
	}
	return tcp, udp, nil
}

// Addr is where the tracker listens, with the port that it was given.
func (t *Tracker) Addr() netip.AddrPort { return t.addr }

// Close stops the tracker and leaves the node running. Its clients stay listed
// until their records expire.
func (t *Tracker) Close() error {
	t.registry.end(node.ErrClosed)
	err := errors.Join(t.http.Close(), t.udp.Close())
	t.wait()
	t.registry.close()
	return err
}
