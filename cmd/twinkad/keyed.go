package main

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node"
)

const keyFileFlag = "network-key-file"

// networkKeys reads the key file, if one is named. An empty name is most likely
// a script's unset variable, and must not open the node to the world.
func networkKeys(c *cli.Context) ([]node.NetworkKey, error) {
	switch {
	case !c.IsSet(keyFileFlag):
		return nil, nil
	case c.String(keyFileFlag) == "":
		return nil, errors.New("--" + keyFileFlag + " is empty; name a file made by twinkad keygen network")
	}
	return node.ReadNetworkKeys(c.String(keyFileFlag))
}

// startNode starts a node. If it has a key file and heedsHangUp, it reads the
// file again at each SIGHUP for as long as the process runs.
func startNode(c *cli.Context, config node.Config, heedsHangUp bool) (*node.Node, error) {
	if config.NetworkKeys == nil || !heedsHangUp {
		return node.Start(config)
	}
	hangUps := make(chan os.Signal, 1)
	signal.Ignore(syscall.SIGHUP) // so that it no longer stops the command
	signal.Notify(hangUps, syscall.SIGHUP)
	n, err := node.Start(config)
	if err != nil {
		return nil, err
	}
	go func() {
		for range hangUps {
			keys, err := networkKeys(c)
			if err == nil {
				err = n.SetNetworkKeys(keys)
			}
			if err != nil {
				config.Logger.Error("keeping the network keys as they were", slog.Any("error", err))
			}
		}
	}()
	return n, nil
}
