package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node/httpapi"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:        "status",
		Usage:       "report the state of a running node",
		Description: "Exits with 3 if the node has not joined its network.",
		Flags:       remoteFlags(),
		Action:      status,
	}
}

func status(c *cli.Context) error {
	if err := wantArguments(c, 0); err != nil {
		return err
	}
	if err := requireVia(c); err != nil {
		return err
	}
	return withConsole(c.Context, c.Bool("json"), func(ctx context.Context, out *console) error {
		remote, err := dial(ctx, c)
		if err != nil {
			return err
		}
		out.result(statusResult(remote.status))
		if !remote.status.Joined {
			return exitUnreachable
		}
		return nil
	})
}

type statusResult httpapi.Status

func (s statusResult) String() string {
	var rows []string
	row := func(name, format string, args ...any) {
		rows = append(rows, fmt.Sprintf("%-14s %s", name, printable(fmt.Sprintf(format, args...))))
	}
	switch {
	case !s.Joined:
		row("state", "not joined: %s", s.Problem)
	case !s.Reachable:
		row("state", "joined, not reached: %s", s.Problem)
	default:
		row("state", "joined, reachable")
	}
	if s.NetworkSize > 0 {
		row("network", "%s, about %s", s.Network, count(s.NetworkSize, "node", "nodes"))
	} else {
		row("network", "%s", s.Network)
	}
	row("uptime", "%s", time.Duration(s.Uptime)*time.Second)
	for _, e := range s.Endpoints {
		row("listening", "%s id=%s", e.Addr, e.ID)
		if e.External.IsValid() {
			row("  seen as", "%s", e.External)
		}
		row("  contacts", "%d good, %d questionable, %d bad; %d remembered", e.Contacts.Good, e.Contacts.Questionable, e.Contacts.Bad, e.Remembered)
	}
	row("announcements", "%d", s.Announcements)
	if s.Dormant != "" {
		row("  dormant", "%s", s.Dormant)
	}
	row("operations", "%d running, %d queued", s.Running, s.Queued)
	row("store", "%s, %s, %s; %.1f of %.1f MiB", count(s.Store.Keys, "key", "keys"), count(s.Store.Records, "peer", "peers"),
		count(s.Store.Items, "item", "items"), float64(s.Store.Bytes)/(1<<20), float64(s.Store.Limit)/(1<<20))
	row("datagrams", "%d in, %d out", s.Traffic.DatagramsIn, s.Traffic.DatagramsOut)
	row("queries sent", "%d, %d unanswered", s.Traffic.Queries, s.Traffic.Unanswered)
	if s.Keyed != nil {
		row("network keys", "%s", strings.Join(s.Keyed.Keys, " "))
		for _, m := range s.Keyed.Members {
			row("member", "%s %s vnodes=%d id=%s", m.Addr, m.State, m.VNodes, m.ID)
		}
	}
	return strings.Join(rows, "\n")
}
