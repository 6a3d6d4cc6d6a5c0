package main

import (
	"context"
	"errors"
	"iter"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/internal/target"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

func lookupCommand() *cli.Command {
	return &cli.Command{
		Name:        "lookup",
		Usage:       "find the peers of torrents",
		ArgsUsage:   targetsUsage,
		Description: "Prints INFOHASH IP:PORT the moment each peer is found.\n\n" + targetsHelp,
		Flags: nodeFlags(
			&cli.BoolFlag{Name: "trace", Usage: "draw every query on standard error", DisableDefaultText: true},
		),
		Action: lookup,
	}
}

type peerResult httpapi.Peer

func (r peerResult) String() string { return r.InfoHash.String() + " " + r.Peer.String() }

func lookup(c *cli.Context) error {
	targets, err := readTargets(c)
	if err != nil {
		return err
	}
	return inSession(c, func(ctx context.Context, s *session) error {
		search := s.dht.Lookup
		if c.Bool("trace") {
			search = s.tracedLookup
		}
		return s.eachTarget(ctx, targets, func(t target.Target) error {
			return s.eachSwarm(ctx, t, func(ctx context.Context, infohash node.ID) error {
				return s.printPeers(infohash, search(ctx, infohash))
			})
		})
	})
}

func (s *session) printPeers(infohash node.ID, peers iter.Seq2[node.Peer, error]) error {
	outcome := errNobodyHasIt
	for peer, err := range peers {
		if outcome == nil && errors.Is(err, context.DeadlineExceeded) {
			break // --timeout cut short a lookup that has its answer
		}
		if err != nil {
			return err
		}
		s.result(peerResult(httpapi.NewPeer(infohash, peer)))
		outcome = nil
	}
	return outcome
}
