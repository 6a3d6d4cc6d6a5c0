package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/twinkad/twinkad/internal/target"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

func getCommand() *cli.Command {
	return &cli.Command{
		Name:      "get",
		Usage:     "fetch a value, and verify it",
		ArgsUsage: "HASH | LINK | --public-key HEX",
		Description: "Prints the value byte for byte, or on a terminal with control characters escaped.\n" +
			"For the LINK of an updatable torrent it prints the current infohash.",
		Flags: nodeFlags(
			&cli.StringFlag{Name: "public-key", Usage: "fetch the item signed by the key `HEX`"},
			saltFlag(),
		),
		Action: get,
	}
}

type getResult struct{ httpapi.Copy }

// String is the result for a link.
func (r getResult) String() string { return r.InfoHash.String() }

func get(c *cli.Context) error {
	ref, isLink, err := readItemRef(c)
	if err != nil {
		return err
	}
	return inSession(c, func(ctx context.Context, s *session) error {
		fetch := s.dht.Get
		if isLink {
			fetch = s.getTorrent
		}
		return s.attempt(ctx, func(ctx context.Context) error {
			switch found, err := fetch(ctx, ref); {
			case err != nil:
				return err
			case s.json || isLink:
				s.result(getResult{httpapi.NewCopy(found)})
			default:
				s.print(shown(found.Value, term.IsTerminal(int(os.Stdout.Fd()))))
			}
			return nil
		})
	})
}

func readItemRef(c *cli.Context) (ref node.ItemRef, isLink bool, err error) {
	ref.Salt = c.String("salt")
	if c.IsSet("public-key") {
		if err := ref.Key.UnmarshalText([]byte(strings.TrimSpace(c.String("public-key")))); err != nil {
			return ref, false, fmt.Errorf("--public-key: %w", err)
		}
		return ref, false, wantArguments(c, 0)
	}
	if err := wantArguments(c, 1); err != nil {
		return ref, false, err
	}
	text := strings.TrimSpace(c.Args().First())
	if ref.Hash.UnmarshalText([]byte(text)) == nil {
		return ref, false, nil
	}
	if !strings.Contains(strings.ToLower(text), "btpk") {
		return ref, false, fmt.Errorf("%.80q: an item's hash is 40 hex digits; a key goes after --public-key", text)
	}
	switch t, err := target.Parse(text); {
	case err != nil:
		return ref, false, err
	case t.Link == nil || ref.Salt != "":
		return ref, false, errors.New("a link must name only a key, and carries its own salt")
	default:
		return refOf(t.Link), true, nil
	}
}

// shown is a value's bytes, or its bencode if it is of another type.
func shown(v node.Value, onTerminal bool) string {
	data, ok := v.Bytes()
	if !ok {
		data = v.Bencoded()
	}
	if !onTerminal {
		return string(data)
	}
	var text strings.Builder
	for line := range strings.Lines(string(data)) {
		text.WriteString(printable(strings.TrimSuffix(line, "\n")) + "\n")
	}
	return text.String()
}

func refOf(link *target.Link) node.ItemRef { return node.ItemRef{Key: link.Key, Salt: link.Salt} }

// getTorrent is Get for an item that must name a torrent.
func (s *session) getTorrent(ctx context.Context, ref node.ItemRef) (node.Copy, error) {
	found, err := s.dht.Get(ctx, ref)
	if _, ok := found.Value.Torrent(); err == nil && !ok {
		err = fmt.Errorf("%w: the item %s is not a torrent", node.ErrNotFound, ref.Target())
	}
	return found, err
}

// follow finds the torrent that a link now stands for.
func (s *session) follow(ctx context.Context, link *target.Link) (t target.Target, err error) {
	err = s.attempt(ctx, func(ctx context.Context) error {
		found, err := s.getTorrent(ctx, refOf(link))
		infohash, _ := found.Value.Torrent()
		t.InfoHashes = []node.ID{infohash}
		return err
	})
	if err != nil {
		return t, fmt.Errorf("%s: %w", link, s.withoutRepeatedAdvice(err))
	}
	return t, nil
}
