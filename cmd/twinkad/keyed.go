package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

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

// memberFlags are those of serve that only a keyed network has a use for.
func memberFlags() []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{
			Name: "vnodes", EnvVars: variable("vnodes"), DefaultText: fmt.Sprint(node.DefaultVNodes),
			Usage: "take `N` positions, and so shares of the load, on a keyed network",
		},
		&cli.StringFlag{
			Name: "peer-ttl", EnvVars: variable("peer-ttl"), DefaultText: "30m",
			Usage: "have announcements last `D`, such as 90s or 7d, on a keyed network",
		},
	}
}

func readMemberFlags(c *cli.Context, config *node.Config) (err error) {
	if config.VNodes = c.Int("vnodes"); c.IsSet("vnodes") && config.VNodes < 1 {
		return errors.New("--vnodes must be at least 1")
	}
	if text := c.String("peer-ttl"); text != "" {
		if config.PeerTTL, err = parseDays(text); err != nil || config.PeerTTL <= 0 {
			return fmt.Errorf("--peer-ttl %q: want a time such as 90s, 30m, 12h or 7d", text)
		}
	}
	return nil
}

// parseDays is [time.ParseDuration], but also takes whole days.
func parseDays(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if number, found := strings.CutSuffix(text, "d"); found {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}
