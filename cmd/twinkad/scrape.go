package main

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/internal/target"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

func scrapeCommand() *cli.Command {
	return &cli.Command{
		Name:        "scrape",
		Usage:       "estimate the seeds and leechers of torrents",
		ArgsUsage:   targetsUsage,
		Description: "Prints INFOHASH seeds=N leechers=N for each.\n\n" + targetsHelp,
		Flags:       nodeFlags(),
		Action:      scrape,
	}
}

type swarmResult struct{ httpapi.Swarm }

func (r swarmResult) String() string {
	return fmt.Sprintf("%s seeds=%d leechers=%d", r.InfoHash, r.Seeds, r.Leechers)
}

func scrape(c *cli.Context) error {
	targets, err := readTargets(c)
	if err != nil {
		return err
	}
	return inSession(c, func(ctx context.Context, s *session) error {
		return s.eachTarget(ctx, targets, func(t target.Target) error { return s.eachSwarm(ctx, t, s.printSwarm) })
	})
}

func (s *session) printSwarm(ctx context.Context, infohash node.ID) error {
	swarm, err := s.dht.Scrape(ctx, infohash)
	if err != nil {
		return err
	}
	s.result(swarmResult{httpapi.NewSwarm(infohash, swarm)})
	if swarm.Seeds+swarm.Leechers == 0 {
		return exitNothing // the zeros have said it
	}
	return nil
}
