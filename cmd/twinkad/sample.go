package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node/httpapi"
)

func sampleCommand() *cli.Command {
	return &cli.Command{
		Name:        "sample",
		Usage:       "list infohashes that the network has peers for",
		Description: "Asks each node that it hears of for a sample, and prints each infohash once.",
		Flags: nodeFlags(
			&cli.GenericFlag{Name: "count", Value: new(positive), Usage: "stop after `N` infohashes", DefaultText: "the whole network"},
		),
		Action: sample,
	}
}

type sightingResult struct{ httpapi.Sighting }

func (r sightingResult) String() string { return r.InfoHash.String() }

var errNoSamples = errors.New("the network answered, and gave no samples")

func sample(c *cli.Context) error {
	if err := wantArguments(c, 0); err != nil {
		return err
	}
	return inSession(c, func(ctx context.Context, s *session) error {
		return s.attempt(ctx, func(ctx context.Context) error { return s.printSamples(ctx, c.Int("count")) })
	})
}

// printSamples stops after limit of them, unless that is zero.
func (s *session) printSamples(ctx context.Context, limit int) error {
	printed := 0
	for sighting, err := range s.dht.Sample(ctx) {
		if printed > 0 && errors.Is(err, context.DeadlineExceeded) {
			break // --timeout is a fair way to end a sweep
		}
		if err != nil {
			return err
		}
		s.result(sightingResult{httpapi.NewSighting(sighting)})
		if printed++; printed == limit {
			break
		}
	}
	if printed == 0 {
		return errNoSamples
	}
	return nil
}
