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
		Flags:       nodeFlags(&cli.StringFlag{Name: "count", Usage: "stop after `N` infohashes", DefaultText: "the whole network"}),
		Action:      sample,
	}
}

type sightingResult struct{ httpapi.Sighting }

func (r sightingResult) String() string { return r.InfoHash.String() }

var errNoSamples = errors.New("the network answered, and gave no samples")

func sample(c *cli.Context) error {
	if err := wantArguments(c, 0); err != nil {
		return err
	}
	limit, err := readNumber(c, "count")
	if err != nil || limit != nil && *limit == 0 {
		return errors.New("--count must be a whole number, at least 1")
	}
	return inSession(c, func(ctx context.Context, s *session) error {
		return s.attempt(ctx, func(ctx context.Context) error { return s.printSamples(ctx, limit) })
	})
}

func (s *session) printSamples(ctx context.Context, limit *int64) error {
	var printed int64
	for sighting, err := range s.dht.Sample(ctx) {
		if printed > 0 && errors.Is(err, context.DeadlineExceeded) {
			break // --timeout is a fair way to end a sweep
		}
		if err != nil {
			return err
		}
		s.result(sightingResult{httpapi.NewSighting(sighting)})
		if printed++; limit != nil && printed == *limit {
			break
		}
	}
	if printed == 0 {
		return errNoSamples
	}
	return nil
}
