package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node"
)

// servePort is BitTorrent's customary port, and the one that a --bootstrap
// without a port means.
const servePort = 6881

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:        "serve",
		Usage:       "run a node that answers queries and holds data for others",
		Description: "Listens on UDP port 6881 of every address, unless --listen says otherwise, until stopped.",
		Flags: ownNodeFlags(
			httpFlag(),
			tokenFlag(),
			trackerFlag(),
			&cli.StringFlag{
				Name: "memory-limit", EnvVars: variable("memory-limit"), DefaultText: "256MiB",
				Usage: "hold at most `SIZE` of data for others",
			},
			&cli.GenericFlag{
				Name: "vnodes", EnvVars: variable("vnodes"), Value: new(positive), DefaultText: fmt.Sprint(node.DefaultVNodes),
				Usage: "take `N` positions, and so shares of the load, on a keyed network",
			},
			&cli.GenericFlag{
				Name: "peer-ttl", EnvVars: variable("peer-ttl"), Value: new(span), DefaultText: "30m",
				Usage: "have announcements last `D`, such as 90s or 7d, on a keyed network",
			},
		),
		Action: serve,
	}
}

func serve(c *cli.Context) error {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	if c.Bool("json") {
		log = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	config, err := serveConfig(c)
	if err != nil {
		return err
	}
	config.Logger = log
	api, err := httpConfig(c)
	if err != nil {
		return err
	}
	tracking, err := trackerConfig(c)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancelCause(c.Context)
	defer stop(nil)
	stopOnSignal(stop)
	n, err := startNode(c, config, true)
	if err != nil {
		return err
	}
	for _, addr := range n.Addrs() {
		log.Info("listening", "addr", addr)
	}
	stopTracker, err := startTracker(tracking, n, log)
	if err != nil {
		return errors.Join(err, n.Close())
	}
	stopHTTP, err := startHTTP(api, n, log)
	if err != nil {
		return errors.Join(err, stopTracker(), n.Close())
	}
	if timeout := c.Duration("timeout"); timeout > 0 {
		warnIfNotJoined(ctx, n, timeout, log)
	}
	<-ctx.Done()
	log.Info("stopping")
	return errors.Join(stopHTTP(), stopTracker(), n.Close())
}

func serveConfig(c *cli.Context) (node.Config, error) {
	if err := wantArguments(c, 0); err != nil {
		return node.Config{}, err
	}
	config, err := nodeConfig(c, servePort)
	if err != nil {
		return config, err
	}
	if len(config.Listen) == 0 {
		config.Listen = []netip.AddrPort{netip.AddrPortFrom(netip.Addr{}, servePort)}
	}
	if size := c.String("memory-limit"); size != "" {
		if config.MemoryLimit, err = parseSize(size); err != nil {
			return config, fmt.Errorf("--memory-limit %q: %w", size, err)
		}
	}
	config.VNodes, config.PeerTTL = c.Int("vnodes"), c.Duration("peer-ttl")
	if c.IsSet("peer-ttl") && config.PeerTTL == 0 { // to the library, that is the default
		return config, errors.New("--peer-ttl must be at least 1s")
	}
	return config, nil
}

// warnIfNotJoined is all that --timeout does to a server, which outwaits any outage.
func warnIfNotJoined(ctx context.Context, n *node.Node, timeout time.Duration, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := n.Ready(ctx); errors.Is(err, context.DeadlineExceeded) {
		log.Warn("not joined yet, and still trying", "after", timeout)
	}
}
