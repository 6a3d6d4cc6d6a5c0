package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/twinkad/twinkad/node"
)

// nodeFlags are the flags of a verb that runs a node or borrows one.
func nodeFlags(own ...cli.Flag) []cli.Flag {
	return append(ownNodeFlags(own...), viaFlag(), tokenFlag())
}

// ownNodeFlags are the flags of every verb that runs a node, after the verb's own.
func ownNodeFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.StringSliceFlag{
			Name: "listen", EnvVars: variable("listen"),
			Usage: "use the UDP address `ADDR`",
		},
		&cli.StringSliceFlag{
			Name: "bootstrap", EnvVars: variable("bootstrap"),
			Usage: "join through `HOST:PORT`, in place of the public routers",
		},
		&cli.BoolFlag{
			Name: "private", EnvVars: variable("private"), DisableDefaultText: true,
			Usage: "talk to no global address and no public router",
		},
		&cli.StringSliceFlag{
			Name: "allow", EnvVars: variable("allow"),
			Usage: "talk only to `CIDR`; implies --private",
		},
		&cli.StringFlag{
			Name: keyFileFlag, EnvVars: variable(keyFileFlag), TakesFile: true,
			Usage: "join the keyed network whose keys are in `FILE`",
		},
		&cli.StringFlag{
			Name: "state-dir", EnvVars: variable("state-dir"), Value: defaultStateDir(), TakesFile: true,
			Usage: "save contacts, and all that serve remembers, in `DIR`; \"\" saves nothing",
		},
		&cli.BoolFlag{
			Name: "single", EnvVars: variable("single"), DisableDefaultText: true,
			Usage: "use the key alone, without its twin",
		},
		&cli.GenericFlag{
			Name: "replicas", EnvVars: variable("replicas"), Value: new(positive), DefaultText: "8",
			Usage: "store on `N` hosts for each placement",
		},
		&cli.GenericFlag{
			Name: "rate", EnvVars: variable("rate"), Value: new(positive), DefaultText: "150 on the public network",
			Usage: "send at most `N` queries a second",
		},
		timeoutFlag(),
		jsonFlag(),
	)
}

func timeoutFlag() cli.Flag {
	return &cli.GenericFlag{
		Name: "timeout", EnvVars: variable("timeout"), Value: new(span), DefaultText: "none",
		Usage: "wait at most `D`, such as 10s, for each result",
	}
}

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{
		Name: "json", EnvVars: variable("json"), DisableDefaultText: true,
		Usage: "write one JSON object a line",
	}
}

// variable names the environment variable that stands for a flag.
func variable(flag string) []string {
	return []string{"TWINKAD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

// nodeConfig reads the node flags. An address without a port gets defaultPort.
func nodeConfig(c *cli.Context, defaultPort uint16) (node.Config, error) {
	config := node.Config{
		Bootstrap: values(c, "bootstrap"),
		Private:   isPrivate(c),
		Single:    c.Bool("single"),
		Replicas:  c.Int("replicas"),
		Rate:      c.Int("rate"),
		StateDir:  c.String("state-dir"),
	}
	// A script's unset variable must not put its keys on the public network.
	for _, flag := range []string{"via", "bootstrap"} {
		if typed(c, flag) && onPublicNetwork(c) && !isVia(c) && len(config.Bootstrap) == 0 {
			return config, fmt.Errorf("--%s is empty; leave it out to join through the public routers", flag)
		}
	}
	for _, text := range values(c, "listen") {
		addr, err := parseListen(text, defaultPort)
		if err != nil {
			return config, fmt.Errorf("--listen %q: %w", text, err)
		}
		config.Listen = append(config.Listen, addr)
	}
	for _, text := range values(c, "allow") {
		prefix, err := parseRange(text)
		if err != nil {
			return config, fmt.Errorf("--allow %q: want a range such as 10.0.0.0/8, or one address", text)
		}
		config.Allow = append(config.Allow, prefix)
	}
	keys, err := networkKeys(c)
	config.NetworkKeys = keys
	return config, err
}

func onPublicNetwork(c *cli.Context) bool { return !isPrivate(c) && !c.IsSet(keyFileFlag) }

// isPrivate counts an empty --allow as private: it is most likely a
// script's unset variable, and must not open the node to the world.
func isPrivate(c *cli.Context) bool { return c.Bool("private") || c.IsSet("allow") }

// values lists a repeatable flag. The parser has split it at commas; a
// variable often has spaces instead.
func values(c *cli.Context, flag string) []string {
	return strings.Fields(strings.Join(c.StringSlice(flag), " "))
}
