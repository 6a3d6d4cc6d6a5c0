package main

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

const (
	demoNodes = 48
	demoPort  = 51413

	// demoPatience is how long the lookup under one hash may go on. It has
	// only dead nodes to wait for, on a network where answers take microseconds.
	demoPatience = time.Second
	// demoPause gives the eye time to follow, on a terminal.
	demoPause = 500 * time.Millisecond
)

func demoCommand() *cli.Command {
	return &cli.Command{
		Name:        "demo",
		Usage:       "watch a key outlive all the nodes around it",
		Description: "Runs real nodes on 127.0.0.1. Needs no internet, and saves nothing.",
		Flags:       []cli.Flag{demoHTTPFlag(), tokenFlag()},
		Action:      runDemo,
	}
}

// A demo is a private network in one process, and the story told about it.
type demo struct {
	*console
	painter
	space    keySpace
	nodes    []*node.Node // serving, in the order of space.places
	visitors []*node.Node // read-only
	steps    int
}

func runDemo(c *cli.Context) error {
	if err := wantArguments(c, 0); err != nil {
		return err
	}
	api, err := httpConfig(c)
	if err != nil {
		return err
	}
	return withConsole(c.Context, false, func(ctx context.Context, out *console) error {
		d := &demo{console: out, painter: painterFor(os.Stdout)}
		d.space.key = sha1.Sum([]byte("demo.torrent"))
		defer d.close()
		d.print(fmt.Sprintf("\n  %s keeps every key under two hashes, far apart.\n", d.paint(bold, "twinkad")))
		for _, step := range []func(context.Context) error{d.start, d.announce, d.stopHolders, d.lookUp} {
			if err := step(ctx); ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				return err
			}
		}
		if api != nil {
			return d.show(ctx, *api)
		}
		return nil
	})
}

// demoHTTPFlag has no variable: that is for a serve, which has the port.
func demoHTTPFlag() cli.Flag {
	return &cli.StringFlag{Name: "http", Usage: "then stay up, with one node's status page on `ADDR`"}
}

// show serves the page of a surviving node, with a few announcements of its own.
func (d *demo) show(ctx context.Context, api httpapi.Config) error {
	n := d.nodes[d.space.bystander()]
	for _, name := range []string{"one.torrent", "two.torrent", "three.torrent"} {
		if err := n.Keep(node.Announcement{InfoHash: sha1.Sum([]byte(name)), Port: demoPort, Seed: true}); err != nil {
			return err
		}
	}
	server, err := httpapi.Start(n, api)
	if err != nil {
		return err
	}
	defer server.Close()
	d.print(fmt.Sprintf("  Open %s and look up %s.\n  Ctrl-C ends the demo.\n\n", d.paint(bold, server.URL()), d.space.key))
	return untilStopped(ctx)
}

func (d *demo) heading(text string) {
	if d.steps++; d.steps > 1 && isTerminal(os.Stdout) {
		time.Sleep(demoPause)
	}
	d.print(fmt.Sprintf("\n  %s %s\n", d.paint(faint, fmt.Sprintf("%d.", d.steps)), d.paint(bold, text)))
}

// start has each node join through the one before it, so that no node is
// asked by all the others at once.
func (d *demo) start(ctx context.Context) error {
	began := time.Now()
	for i := range demoNodes {
		n, err := node.Start(demoConfig(d.nodes[max(i-1, 0):]...))
		if err != nil {
			return err
		}
		d.nodes = append(d.nodes, n)
		if err := n.Ready(ctx); err != nil {
			return err
		}
		d.space.places = append(d.space.places, place{id: n.Status().Endpoints[0].ID})
	}
	d.heading(fmt.Sprintf("%d real nodes joined on 127.0.0.1 in %s", demoNodes, brief(time.Since(began))))
	return nil
}

func (d *demo) announce(ctx context.Context) error {
	announcer, err := d.visit(false)
	if err != nil {
		return err
	}
	began := time.Now()
	receipt, err := announcer.Announce(ctx, node.Announcement{InfoHash: d.space.key, Port: demoPort})
	if err != nil {
		return err
	}
	d.space.hold(receipt.Holders)
	d.heading(fmt.Sprintf("A peer announced a torrent in %s", brief(time.Since(began))))
	d.print("\n" + d.space.draw(d.painter) + "\n" + d.space.legend(d.painter))
	return nil
}

func (d *demo) stopHolders(context.Context) error {
	stopped := 0
	for i := range d.space.places {
		if place := &d.space.places[i]; place.role == holdsKey {
			if err := d.nodes[i].Close(); err != nil {
				return err
			}
			place.role = isStopped
			stopped++
		}
	}
	d.heading(fmt.Sprintf("All %d nodes that held the key were stopped", stopped))
	d.print("\n" + d.space.draw(d.painter))
	return nil
}

func (d *demo) lookUp(ctx context.Context) error {
	d.heading("Two newcomers looked for the peer")
	d.print("\n")
	patient, cancel := context.WithTimeout(ctx, demoPatience)
	defer cancel()
	if err := d.search(patient, "the key alone", true); err != nil && !errors.Is(err, errNobodyHasIt) {
		return err
	}
	if err := d.search(ctx, "key and twin", false); err != nil {
		return err
	}
	d.print("\n  The key outlived its whole neighbourhood.\n\n")
	return nil
}

// search tells how a node that knows nothing yet fares in finding the peer.
func (d *demo) search(ctx context.Context, label string, single bool) error {
	seeker, err := d.visit(single)
	if err != nil {
		return err
	}
	began := time.Now()
	for peer, err := range seeker.Lookup(ctx, d.space.key) {
		if errors.Is(err, context.DeadlineExceeded) {
			break
		} else if err != nil {
			return err
		}
		d.print(fmt.Sprintf("     %-14s %s in %s, under the %s\n", label, d.paint(green, "√ found "+peer.Addr.String()),
			brief(time.Since(began)), d.paint(styleOf(peer.Placement), peer.Placement.String())))
		return nil
	}
	d.print(fmt.Sprintf("     %-14s %s in %s\n", label, d.paint(red, "× nothing"), brief(time.Since(began))))
	return errNobodyHasIt
}

// visit starts a read-only node that knows only of one that holds nothing.
func (d *demo) visit(single bool) (*node.Node, error) {
	config := demoConfig(d.nodes[d.space.bystander()])
	config.ReadOnly, config.Single = true, single
	n, err := node.Start(config)
	if err == nil {
		d.visitors = append(d.visitors, n)
	}
	return n, err
}

func demoConfig(seeds ...*node.Node) node.Config {
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	config := node.Config{
		Listen: []netip.AddrPort{netip.AddrPortFrom(loopback, 0)},
		Allow:  []netip.Prefix{netip.PrefixFrom(loopback, loopback.BitLen())},
	}
	for _, seed := range seeds {
		config.Bootstrap = append(config.Bootstrap, seed.Addrs()[0].String())
	}
	return config
}

func (d *demo) close() {
	for _, n := range append(d.visitors, d.nodes...) {
		n.Close()
	}
}
