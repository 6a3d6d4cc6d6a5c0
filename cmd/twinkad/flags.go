package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strconv"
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
			Usage: "save contacts in `DIR`; \"\" saves nothing",
		},
		&cli.BoolFlag{
			Name: "single", EnvVars: variable("single"), DisableDefaultText: true,
			Usage: "use the key alone, without its twin",
		},
		&cli.IntFlag{
			Name: "replicas", EnvVars: variable("replicas"), DefaultText: "8",
			Usage: "store on `N` hosts for each placement",
		},
		&cli.IntFlag{
			Name: "rate", EnvVars: variable("rate"), DefaultText: "150 on the public network",
			Usage: "send at most `N` queries a second",
		},
		timeoutFlag(),
		jsonFlag(),
	)
}

func timeoutFlag() cli.Flag {
	return &cli.DurationFlag{
		Name: "timeout", EnvVars: variable("timeout"), DefaultText: "none",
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
	// To the library a zero means the default, which is not what was asked for.
	for _, name := range []string{"replicas", "rate"} {
		if c.IsSet(name) && c.Int(name) < 1 {
			return config, fmt.Errorf("--%s must be at least 1", name)
		}
	}
	if c.Duration("timeout") < 0 {
		return config, errors.New("--timeout must not be negative")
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

// parseListen takes a host, a port or both. Without a host the address is the
// zero one, which to the node means both wildcards.
func parseListen(text string, defaultPort uint16) (netip.AddrPort, error) {
	addr, err := net.ResolveUDPAddr("udp", withPort(text, defaultPort))
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.AddrPortFrom(addr.AddrPort().Addr().Unmap(), addr.AddrPort().Port()), nil
}

// withPort makes HOST:PORT of either or both. A port alone has an empty host.
func withPort(text string, defaultPort uint16) string {
	if strings.Trim(text, "0123456789") == "" {
		return ":" + text
	}
	if _, _, err := net.SplitHostPort(text); err != nil {
		return net.JoinHostPort(strings.Trim(text, "[]"), strconv.Itoa(int(defaultPort)))
	}
	return text
}

// parseService is parseListen for a front end, where a port alone is on loopback.
func parseService(text string, defaultPort uint16) (netip.AddrPort, error) {
	if strings.Trim(text, "0123456789") == "" {
		text = "127.0.0.1:" + text
	}
	return parseListen(text, defaultPort)
}

func parseRange(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Prefix(addr.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}

// parseSize reads a number of bytes. KB, MB, GB and TB are powers of 1,000;
// KiB and plain K, and so on, are powers of 1,024.
func parseSize(text string) (int64, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	digits := strings.TrimRight(lower, "kmgtib")
	unit := map[string]float64{
		"": 1, "b": 1,
		"kb": 1e3, "k": 1 << 10, "ki": 1 << 10, "kib": 1 << 10,
		"mb": 1e6, "m": 1 << 20, "mi": 1 << 20, "mib": 1 << 20,
		"gb": 1e9, "g": 1 << 30, "gi": 1 << 30, "gib": 1 << 30,
		"tb": 1e12, "t": 1 << 40, "ti": 1 << 40, "tib": 1 << 40,
	}[lower[len(digits):]]
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if size := number * unit; err == nil && size >= 1 && size < math.MaxInt64 {
		return int64(size), nil
	}
	return 0, errors.New("want a size such as 256MiB or 2GB")
}
