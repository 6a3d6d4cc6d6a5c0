package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/internal/target"
	"github.com/twinkad/twinkad/node"
)

func withdrawCommand() *cli.Command {
	return &cli.Command{
		Name:        "withdraw",
		Usage:       "have a running node stop announcing torrents, or republishing items",
		ArgsUsage:   targetsUsage,
		Description: "Prints INFOHASH withdrawn for each. An item is named by its hash.\n\n" + targetsHelp,
		Flags:       remoteFlags(),
		Action:      withdraw,
	}
}

type withdrawnResult struct {
	InfoHash node.ID `json:"infohash"`
}

func (r withdrawnResult) String() string { return r.InfoHash.String() + " withdrawn" }

func withdraw(c *cli.Context) error {
	if err := requireVia(c); err != nil {
		return err
	}
	// A private torrent that was announced by its infohash is the first to withdraw.
	targets, err := readTargetsUnless(c, func() error { return nil })
	if err != nil {
		return err
	}
	return inSession(c, func(ctx context.Context, s *session) error {
		return s.eachTarget(ctx, targets, func(t target.Target) error { return s.eachSwarm(ctx, t, s.withdraw) })
	})
}

func (s *session) withdraw(ctx context.Context, infohash node.ID) error {
	err := s.dht.Withdraw(ctx, infohash)
	if statusOf(err) == exitNothing {
		err = s.dht.WithdrawItem(ctx, infohash)
	}
	if statusOf(err) == exitNothing {
		return node.ErrNotKept // without the infohash, which eachSwarm adds
	}
	if err == nil {
		s.result(withdrawnResult{infohash})
	}
	return err
}
