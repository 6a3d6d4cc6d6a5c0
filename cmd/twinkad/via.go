package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

// statusWait is for a server that takes the connection, but is frozen.
const statusWait = 30 * time.Second

func viaFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "via", EnvVars: variable("via"),
		Usage: "have the serve whose HTTP API is at `URL` do the work",
	}
}

func tokenFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "token-file", EnvVars: variable("token-file"), TakesFile: true,
		Usage: "read the HTTP API's token from `FILE`",
	}
}

// remoteFlags are those of a verb that only a running node can carry out.
func remoteFlags() []cli.Flag { return []cli.Flag{viaFlag(), tokenFlag(), timeoutFlag(), jsonFlag()} }

func isVia(c *cli.Context) bool { return c.String("via") != "" }

func requireVia(c *cli.Context) error {
	if !isVia(c) {
		return usageError(c, errors.New("--via must give the URL of a running twinkad serve --http"))
	}
	return nil
}

func readToken(c *cli.Context) (httpapi.Token, error) {
	if c.String("token-file") == "" {
		return httpapi.Token{}, nil
	}
	token, err := httpapi.ReadToken(c.String("token-file"))
	if err != nil {
		return token, fmt.Errorf("--token-file: %w", err)
	}
	return token, nil
}

// viaAddress takes a URL, or whatever was given to --http on this host.
func viaAddress(text string) string {
	if text = strings.TrimSpace(text); strings.Contains(text, "/") {
		return text
	}
	if text = withPort(text, httpPort); strings.HasPrefix(text, ":") {
		return "127.0.0.1" + text
	}
	return text
}

// A remoteNode is the serve behind --via, and its state when it was dialled.
type remoteNode struct {
	*httpapi.Client
	status httpapi.Status
}

// dial asks for the status first, so that a wrong URL or token is one error,
// and not one for each target.
func dial(ctx context.Context, c *cli.Context) (remote remoteNode, err error) {
	token, err := readToken(c)
	if err != nil {
		return remote, err
	}
	if remote.Client, err = httpapi.NewClient(viaAddress(c.String("via")), token); err != nil {
		return remote, fmt.Errorf("--via: %w", err)
	}
	ctx, cancel := withTimeout(ctx, c.Duration("timeout"))
	defer cancel()
	ctx, stop := context.WithTimeoutCause(ctx, statusWait, fmt.Errorf("%w: the server at --via has said nothing for %v", node.ErrUnreachable, statusWait))
	defer stop()
	if remote.status, err = remote.Status(ctx); errors.Is(err, httpapi.ErrUnauthorized) {
		return remote, fmt.Errorf("%w; --token-file must hold the same one as the server's", err)
	}
	return remote, causeOf(ctx, err)
}

// connectVia holds the server to the node flags where a difference would
// matter. Their variables may be meant for a serve, so most are passed over.
func (s *session) connectVia(ctx context.Context, c *cli.Context) (network, error) {
	config, err := nodeConfig(c, 0)
	if err != nil {
		return nil, err
	}
	if typed(c, "single") || typed(c, "replicas") {
		return nil, errors.New("--single and --replicas cannot go with --via: give them to the server")
	}
	for _, flag := range []string{"bootstrap", "listen", "rate"} {
		if typed(c, flag) {
			s.warn(fmt.Errorf("--%s has no effect with --via", flag))
		}
	}
	if typed(c, "allow") {
		s.warn(errors.New("with --via, the server's ranges count, and not those of --allow"))
	}
	remote, err := dial(ctx, c)
	if err != nil {
		return nil, err
	}
	return remote, checkNetwork(config, remote.status)
}

// checkNetwork keeps what was meant for a closed network off any other.
func checkNetwork(want node.Config, got httpapi.Status) error {
	shared := func(key node.NetworkKey) bool { return slices.Contains(got.Keyed.Keys, key.Fingerprint()) }
	switch {
	case want.NetworkKeys != nil && (got.Keyed == nil || !slices.ContainsFunc(want.NetworkKeys, shared)):
		return errors.New("the node at --via has none of the keys in --" + keyFileFlag)
	case want.Private && got.Network == httpapi.Public:
		return errors.New("the flags ask for a private network, and the node at --via is on the public one")
	}
	return nil
}
