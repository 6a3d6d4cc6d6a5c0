package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/internal/target"
	"github.com/twinkad/twinkad/node"
)

// retryCheck is how often announcements that failed at first are looked at.
// The node does the retrying; this only delays the news.
const retryCheck = time.Second

func announceCommand() *cli.Command {
	return &cli.Command{
		Name:      "announce",
		Usage:     "list this host as a peer of torrents",
		ArgsUsage: targetsUsage,
		Description: "Prints INFOHASH N copies when a torrent is stored, and keeps it announced until stopped.\n" +
			"With --via it then exits, and the running node keeps it until it is withdrawn.\n\n" +
			targetsHelp,
		Flags: nodeFlags(
			&cli.StringFlag{Name: "port", Usage: "the port `N` on which the BitTorrent client listens (required)"},
			&cli.BoolFlag{Name: "once", Usage: "exit when all are stored", DisableDefaultText: true},
			&cli.BoolFlag{Name: "seed", Usage: "say that this host has the whole torrent", DisableDefaultText: true},
		),
		Action: announce,
	}
}

type storedResult struct {
	InfoHash node.ID `json:"infohash"`
	Port     uint16  `json:"port"`
	Copies   int     `json:"copies"`
}

func (r storedResult) String() string {
	return r.InfoHash.String() + " " + count(r.Copies, "copy", "copies")
}

func announce(c *cli.Context) error {
	port, err := strconv.ParseUint(c.String("port"), 10, 16)
	if err != nil || port == 0 {
		return usageError(c, errors.New("--port must give the BitTorrent client's port, from 1 to 65535"))
	}
	targets, err := readTargets(c)
	if err != nil {
		return err
	}
	return inSession(c, func(ctx context.Context, s *session) error {
		a := newAnnouncer(s, uint16(port), c.Bool("seed"))
		if c.Bool("once") {
			return s.eachTarget(ctx, targets, func(t target.Target) error { return s.eachSwarm(ctx, t, a.once) })
		}
		if own, ok := s.dht.(ownNode); ok {
			return a.keepAll(ctx, own, targets)
		}
		return a.handOver(ctx, targets)
	})
}

type announcer struct {
	*session
	port uint16
	seed bool

	mu       sync.Mutex
	kept     bool                 // there is something to stay for
	unasked  map[node.ID]struct{} // kept, but its first round has not been asked about
	unstored map[node.ID]struct{} // kept, but failed in every round so far
}

func newAnnouncer(s *session, port uint16, seed bool) *announcer {
	return &announcer{session: s, port: port, seed: seed, unasked: map[node.ID]struct{}{}, unstored: map[node.ID]struct{}{}}
}

func (a *announcer) announcement(infohash node.ID) node.Announcement {
	return node.Announcement{InfoHash: infohash, Port: a.port, Seed: a.seed}
}

func (a *announcer) once(ctx context.Context, infohash node.ID) error {
	receipt, err := a.dht.Announce(ctx, a.announcement(infohash))
	if err == nil {
		a.result(storedResult{infohash, a.port, len(receipt.Holders)})
	}
	return err
}

// firstRounds has the node keep targets, and reports how each first fares.
func (a *announcer) firstRounds(ctx context.Context, targets iter.Seq2[target.Target, error]) error {
	err := a.eachTarget(ctx, a.registered(ctx, targets), func(t target.Target) error { return a.eachSwarm(ctx, t, a.firstRound) })
	switch status := exitStatus(a.worst.Load()); {
	case err != nil || a.kept:
		return err
	case status != exitDone:
		return status // each target's failure has been reported
	}
	return errors.New("there is nothing to announce")
}

// handOver leaves targets with a node that outlives the command.
func (a *announcer) handOver(ctx context.Context, targets iter.Seq2[target.Target, error]) error {
	if err := a.firstRounds(ctx, targets); err != nil || len(a.unstored) == 0 {
		return err
	}
	a.warn(fmt.Errorf("left the node with %s not stored yet", count(len(a.unstored), "infohash", "infohashes")))
	return exitUnreachable
}

// keepAll runs until it is stopped, and fails if a target was never stored.
func (a *announcer) keepAll(ctx context.Context, own ownNode, targets iter.Seq2[target.Target, error]) error {
	var watching sync.WaitGroup
	watchCtx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	watching.Go(func() { a.watchRetries(watchCtx, own) })

	if err := a.firstRounds(ctx, targets); err != nil && ctx.Err() == nil {
		return err
	}
	if err := untilStopped(ctx); err != nil {
		return err
	}
	watching.Wait()
	a.mu.Lock()
	maps.Copy(a.unstored, a.unasked)
	a.mu.Unlock()
	a.printRetried(own)
	if len(a.unstored) > 0 {
		a.warn(fmt.Errorf("stopped with %s never stored", count(len(a.unstored), "infohash", "infohashes")))
		return exitUnreachable
	}
	return nil
}

func (a *announcer) firstRound(ctx context.Context, infohash node.ID) error {
	round, err := a.dht.Announced(ctx, infohash)
	err = causeOf(ctx, err)

	a.mu.Lock()
	defer a.mu.Unlock()
	a.kept = true
	delete(a.unasked, infohash)
	if err == nil {
		delete(a.unstored, infohash)
		a.result(storedResult{infohash, a.port, round.Copies})
		return nil
	}
	if len(a.unstored) == 0 && isNews(err) {
		a.explainOutage(err)
	}
	a.unstored[infohash] = struct{}{}
	return nil
}

func (a *announcer) watchRetries(ctx context.Context, own ownNode) {
	for tick := time.Tick(retryCheck); ; {
		select {
		case <-tick:
			a.printRetried(own)
		case <-ctx.Done():
			return
		}
	}
}

// printRetried prints the announcements that a later round has stored.
func (a *announcer) printRetried(own ownNode) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.unstored) == 0 {
		return
	}
	for _, kept := range own.Announcements() {
		if _, waiting := a.unstored[kept.InfoHash]; waiting && kept.Last.Copies > 0 {
			delete(a.unstored, kept.InfoHash)
			a.result(storedResult{kept.InfoHash, a.port, kept.Last.Copies})
		}
	}
}
