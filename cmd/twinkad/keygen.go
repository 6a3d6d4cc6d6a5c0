package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node"
)

func keygenCommand() *cli.Command {
	return &cli.Command{
		Name:      "keygen",
		Usage:     "write a new key to a file that only its owner can read",
		ArgsUsage: "network|signing FILE",
		Description: "A network key is shared by the hosts of a keyed network, as their --network-key-file.\n" +
			"A signing key is for put --signing-key-file. Its public key is printed.",
		Action: keygen,
	}
}

func keygen(c *cli.Context) error {
	if err := wantArguments(c, 2); err != nil {
		return err
	}
	switch kind, path := c.Args().Get(0), c.Args().Get(1); kind {
	case "network":
		return writeNetworkKey(path)
	case "signing":
		return writeSigningKey(path)
	default:
		return usageError(c, fmt.Errorf("there is no kind of key %q", kind))
	}
}

func writeSigningKey(path string) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err == nil {
		err = writeSecret(path, node.SigningKeyFile(key))
	}
	if err == nil {
		_, err = fmt.Println(node.PublicKeyOf(key))
	}
	return err
}

func writeNetworkKey(path string) error {
	key := node.NewNetworkKey()
	if err := writeSecret(path, key.Line()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "wrote network key %s to %q\n", key.Fingerprint(), path)
	return nil
}

// writeSecret creates a file for its owner alone, and leaves it whole or not at all.
func writeSecret(path, text string) error {
	if path == "-" {
		return errors.New("a key is written only to a file, never to standard output")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%q already exists, and a key is never written over anything", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
