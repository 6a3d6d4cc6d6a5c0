package main

import (
	"fmt"
	"log/slog"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/tracker"
)

// trackerPort is the customary one.
const trackerPort = 6969

func trackerFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "tracker", EnvVars: variable("tracker"),
		Usage: "be a tracker for BitTorrent clients, by HTTP and UDP, on `ADDR`",
	}
}

// startTracker does nothing without --tracker.
func startTracker(c *cli.Context, n *node.Node, log *slog.Logger) (stop func() error, err error) {
	text := c.String("tracker")
	if text == "" {
		return func() error { return nil }, nil
	}
	addr, err := parseService(text, trackerPort)
	if err != nil {
		return nil, fmt.Errorf("--tracker %q: %w", text, err)
	}
	t, err := tracker.Start(n, tracker.Config{Addr: addr, Logger: log})
	if err != nil {
		return nil, err
	}
	log.Info("tracking", "addr", t.Addr())
	return t.Close, nil
}
