package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node"
)

func pingCommand() *cli.Command {
	return &cli.Command{
		Name:        "ping",
		Usage:       "ask one node whether it is there",
		ArgsUsage:   "ADDR",
		Description: "ADDR is HOST:PORT, or HOST for port 6881. Each address of a name is asked.",
		Flags:       nodeFlags(),
		Action:      ping,
	}
}

type pongResult struct {
	Node   netip.AddrPort `json:"node"`
	NodeID node.ID        `json:"node_id"`
	RTT    float64        `json:"rtt_ms"`
	Client string         `json:"client,omitzero"`
	Seen   netip.AddrPort `json:"seen_as,omitzero"`
}

func (r pongResult) String() string {
	line := fmt.Sprintf("%s id=%s rtt=%.2fms", r.Node, r.NodeID, r.RTT)
	if r.Client != "" {
		line += " client=" + r.Client
	}
	if r.Seen.IsValid() {
		line += " seen_as=" + r.Seen.String()
	}
	return line
}

func ping(c *cli.Context) error {
	if err := wantArguments(c, 1); err != nil {
		return err
	}
	// A ping concerns one node: with it as a bootstrap address, and no state,
	// neither routers nor saved contacts are troubled.
	host := c.Args().First()
	if strings.TrimSpace(strings.ReplaceAll(host, ",", "")) == "" { // --bootstrap splits at commas
		return usageError(c, errors.New("ADDR is empty"))
	}
	if !isVia(c) {
		if err := errors.Join(c.Set("bootstrap", host), c.Set("state-dir", "")); err != nil {
			return err
		}
	}
	return inSession(c, func(ctx context.Context, s *session) error {
		s.explained.Store(true) // the ping's own error will do it
		return s.attempt(ctx, func(ctx context.Context) error { return s.pingHost(ctx, host) })
	})
}

// pingHost succeeds if any of the host's addresses answers.
func (s *session) pingHost(ctx context.Context, host string) error {
	addrs, err := s.dht.Resolve(ctx, host)
	if err != nil {
		return err
	}
	errs := make([]error, len(addrs))
	var pings sync.WaitGroup
	for i, addr := range addrs {
		pings.Go(func() {
			var pong node.Pong
			if pong, errs[i] = s.dht.Ping(ctx, addr); errs[i] == nil {
				s.result(pongResult{pong.Addr, pong.ID, milliseconds(pong.RTT), clientName(pong.Version), pong.Seen})
			}
		})
	}
	pings.Wait()
	if slices.Contains(errs, nil) {
		return nil
	}
	return errs[0]
}

// clientName spells a node's "v": by custom two letters and two bytes of
// version (BEP 20), but in truth whatever a stranger sent.
func clientName(v string) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if len(v) == 4 && strings.Trim(v[:2], letters) == "" {
		return fmt.Sprintf("%s/%d.%d", v[:2], v[2], v[3])
	}
	return fmt.Sprintf("%.16x", v)
}
