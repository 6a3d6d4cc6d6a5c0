package main

import (
	"fmt"
	"log/slog"
	"net/url"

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

// trackerConfig is nil without --tracker. It is checked before any node starts.
func trackerConfig(c *cli.Context) (*tracker.Config, error) {
	text := c.String("tracker")
	if text == "" {
		return nil, nil
	}
	address := text
	if link, err := url.Parse(text); err == nil && (link.Scheme == "http" || link.Scheme == "udp") && link.Host != "" {
		address = link.Host // as a client has it
	}
	addr, err := parseService(address, trackerPort)
	if err != nil {
		return nil, fmt.Errorf("--tracker %q: %w", text, err)
	}
	return &tracker.Config{Addr: addr}, nil
}

// startTracker does nothing without a config.
func startTracker(config *tracker.Config, n *node.Node, log *slog.Logger) (stop func() error, err error) {
	if config == nil {
		return func() error { return nil }, nil
	}
	config.Logger = log
	t, err := tracker.Start(n, *config)
	if err != nil {
		return nil, err
	}
	log.Info("serving as a tracker", "addr", t.Addr())
	return t.Close, nil
}
