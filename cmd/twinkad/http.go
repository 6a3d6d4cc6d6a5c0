package main

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

// httpPort is next to the node's own, and below the range that clients take.
const httpPort = 6880

func httpFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "http", EnvVars: variable("http"),
		Usage: "serve the HTTP API and the status page on the TCP address `ADDR`",
	}
}

// httpConfig is nil without --http. It is checked before any node starts.
func httpConfig(c *cli.Context) (*httpapi.Config, error) {
	text := c.String("http")
	if text == "" {
		return nil, nil
	}
	address := strings.TrimSuffix(strings.TrimPrefix(text, "http://"), "/") // as --via has it
	var config httpapi.Config
	var err error
	if config.Addr, err = parseService(address, httpPort); err != nil {
		return nil, fmt.Errorf("--http %q: %w", text, err)
	}
	if c.IsSet("token-file") && c.String("token-file") == "" { // most likely a script's unset variable
		return nil, errors.New("--token-file is empty; name a file, or leave the flag out to serve without a token")
	}
	if config.Token, err = readToken(c); err != nil {
		return nil, err
	}
	if errors.Is(config.Check(), httpapi.ErrNeedsToken) {
		return nil, fmt.Errorf("--http %q is open to other hosts, so it needs --token-file; or listen on 127.0.0.1", text)
	}
	return &config, nil
}

// startHTTP does nothing without a config.
func startHTTP(config *httpapi.Config, n *node.Node, log *slog.Logger) (stop func() error, err error) {
	if config == nil {
		return func() error { return nil }, nil
	}
	config.Logger = log
	server, err := httpapi.Start(n, *config)
	if err != nil {
		return nil, err
	}
	log.Info("serving HTTP", "url", server.URL())
	return server.Close, nil
}
