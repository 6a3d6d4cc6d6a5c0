package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/internal/target"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

const signingFlag = "signing-key-file"

func putCommand() *cli.Command {
	return &cli.Command{
		Name:      "put",
		Usage:     "store a value",
		ArgsUsage: "VALUE | -",
		Description: "Prints the item's hash. With -, the value is all of standard input, byte for byte.\n" +
			"A VALUE that starts with a dash goes after --.\n" +
			"Nodes keep an item for two hours. With --via, the running node republishes it until it is withdrawn.",
		Flags: nodeFlags(
			&cli.StringFlag{
				Name: signingFlag, EnvVars: variable(signingFlag), TakesFile: true,
				Usage: "sign with the key in `FILE`, so that the value can be replaced",
			},
			saltFlag(),
			&cli.StringFlag{Name: "seq", Usage: "number this version `N`", DefaultText: "the next"},
			&cli.StringFlag{Name: "cas", Usage: "fail if the network has a version other than `N`"},
			&cli.BoolFlag{Name: "torrent", Usage: "take VALUE as a TARGET, and publish it as an updatable torrent", DisableDefaultText: true},
			&cli.BoolFlag{Name: "once", Usage: "with --via, do not have the node republish it", DisableDefaultText: true},
		),
		Action: put,
	}
}

func saltFlag() cli.Flag {
	return &cli.StringFlag{Name: "salt", Usage: "the text `S` that tells one key's items apart"}
}

type putResult struct {
	httpapi.ItemName
	Copies int    `json:"copies"`
	Magnet string `json:"magnet,omitzero"`
}

func (r putResult) String() string { return r.Hash.String() }

func put(c *cli.Context) error {
	if err := wantArguments(c, 1); err != nil {
		return err
	}
	draft, err := readDraft(c)
	if err != nil {
		return err
	}
	return inSession(c, func(ctx context.Context, s *session) error {
		return s.attempt(ctx, func(ctx context.Context) error { return s.publish(ctx, draft, !c.Bool("once")) })
	})
}

// publish signs here, so that the key never goes to the node behind --via.
func (s *session) publish(ctx context.Context, draft node.Draft, keep bool) error {
	item, cas, err := draft.Complete(ctx, s.dht.Get)
	if err != nil {
		return err
	}
	receipt, err := s.dht.Put(ctx, item, cas)
	if err != nil {
		return err
	}
	if remote, ok := s.dht.(remoteNode); ok && keep {
		if err := remote.KeepItem(ctx, item); err != nil {
			return fmt.Errorf("%s is stored, but will not be republished: %w", item.Hash(), err)
		}
	}
	result := putResult{ItemName: httpapi.NewItemName(item), Copies: len(receipt.Holders)}
	if _, isTorrent := item.Value.Torrent(); isTorrent {
		if result.Magnet = (target.Link{Key: item.Key, Salt: item.Salt}).String(); !s.json {
			s.note([]byte(result.Magnet + "\n"))
		}
	}
	s.result(result)
	return nil
}

// readDraft finds every mistake that it can before a packet is sent.
func readDraft(c *cli.Context) (d node.Draft, err error) {
	d.Salt = c.String("salt")
	if d.Seq, err = readNumber(c, "seq"); err != nil {
		return d, err
	}
	if d.CAS, err = readNumber(c, "cas"); err != nil {
		return d, err
	}
	// An empty name is most likely a script's unset variable, and is an error.
	if c.IsSet(signingFlag) {
		d.Key, err = node.ReadSigningKey(c.String(signingFlag))
	} else if d.Salt != "" || d.Seq != nil || d.CAS != nil || c.Bool("torrent") {
		err = usageError(c, errors.New("--salt, --seq, --cas and --torrent need --"+signingFlag))
	}
	if err != nil {
		return d, err
	}
	if d.Value, err = readValue(c); err != nil {
		return d, err
	}
	return d, d.Check()
}

// readNumber is decimal only: the parser's own would read 010 as 8.
func readNumber(c *cli.Context, flag string) (*int64, error) {
	if !c.IsSet(flag) {
		return nil, nil
	}
	n, err := strconv.ParseInt(c.String(flag), 10, 64)
	if err != nil || n < 0 {
		return nil, fmt.Errorf("--%s %q: want a whole number from 0 to 2^63-1", flag, c.String(flag))
	}
	return &n, nil
}

func readValue(c *cli.Context) (node.Value, error) {
	switch text := c.Args().First(); {
	case c.Bool("torrent"):
		return readTorrentValue(c, text)
	case text != "-":
		return node.BytesValue([]byte(text)), nil
	}
	data, err := io.ReadAll(io.LimitReader(os.Stdin, int64(node.MaxBytes)+1))
	if len(data) > node.MaxBytes {
		err = fmt.Errorf("%w: standard input is over the limit of %d bytes (%d once bencoded)", node.ErrTooLarge, node.MaxBytes, node.MaxValue)
	}
	return node.BytesValue(data), err
}

// readTorrentValue takes a hybrid by its v1 infohash, which every client can use.
func readTorrentValue(c *cli.Context, text string) (node.Value, error) {
	t, err := readOneTarget(text)
	switch {
	case err != nil:
		return node.Value{}, err
	case t.Link != nil:
		return node.Value{}, errors.New("--torrent takes a fixed torrent, not the link of an updatable one")
	case t.Private:
		err = refusePrivate(c)
	}
	return node.TorrentValue(t.InfoHashes[0]), err
}

func readOneTarget(text string) (target.Target, error) {
	if text != "-" {
		return target.Parse(text)
	}
	var lines []target.Line
	for line := range target.List(os.Stdin) {
		if lines = append(lines, line); len(lines) > 1 {
			break
		}
	}
	if len(lines) != 1 {
		return target.Target{}, errors.New("with --torrent, standard input must have exactly one TARGET")
	}
	return lines[0].Target, lines[0].Err
}
