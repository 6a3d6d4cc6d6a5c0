// Twinkad is a BitTorrent Mainline DHT node that keeps every key under two
// hashes. The manual is in docs/command-line.md.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

func main() {
	app := newApp()
	// By default the parser exits by itself, with statuses that are not ours.
	asJSON := false
	app.ExitErrHandler = func(c *cli.Context, _ error) { asJSON = c.Bool("json") }
	err := app.Run(flagsFirst(app, os.Args))
	if isNews(err) {
		os.Stderr.Write(errorLine(err, asJSON))
	}
	os.Exit(int(statusOf(err)))
}

func newApp() *cli.App {
	app := &cli.App{
		Name:      "twinkad",
		Usage:     "a BitTorrent DHT node that keeps every key under two hashes",
		UsageText: "twinkad COMMAND [flags] [arguments]",
		Version:   version(),
		Commands: []*cli.Command{
			demoCommand(),
			serveCommand(),
			lookupCommand(),
			announceCommand(),
			withdrawCommand(),
			scrapeCommand(),
			sampleCommand(),
			putCommand(),
			getCommand(),
			pingCommand(),
			statusCommand(),
			keygenCommand(),
			completionCommand(),
		},
		Action:       unknownCommand,
		OnUsageError: usageError,
	}
	for _, command := range app.Commands {
		command.OnUsageError = usageError
		command.HideHelpCommand = true // "help" may be the name of a file or a host
	}
	return app
}

// version is the tag or commit that the go command stamped on this build.
func version() string {
	release := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		release = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", release, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func unknownCommand(c *cli.Context) error {
	if !c.Args().Present() {
		c.App.Writer = os.Stderr
		return errors.Join(cli.ShowAppHelp(c), exitUsage)
	}
	return usageError(c, fmt.Errorf("there is no command %q", c.Args().First()), false)
}

func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w (see %s --help)", err, c.Command.HelpName)
}

// wantArguments checks that a verb was given n arguments.
func wantArguments(c *cli.Context, n int) error {
	switch {
	case c.NArg() > n:
		return usageError(c, fmt.Errorf("unexpected argument %q", c.Args().Get(n)), false)
	case c.NArg() < n:
		return usageError(c, fmt.Errorf("missing %s", c.Command.ArgsUsage), false)
	}
	return nil
}

// flagsFirst puts a command line in the only order that the parser takes: the
// verb, its flags, its arguments. People type flags on either side of both.
func flagsFirst(app *cli.App, args []string) []string {
	at := slices.IndexFunc(args[1:], func(arg string) bool { return app.Command(arg) != nil }) + 1
	if at == 0 || at > 1 && !strings.HasPrefix(args[1], "-") {
		return args
	}
	verb := app.Command(args[at])
	flags, operands := []string{args[0], verb.Name}, []string{"--"}
	for rest := slices.Concat(args[1:at], args[at+1:]); len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case arg == "--":
			return slices.Concat(flags, operands, rest[1:])
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		case arg == "--help" || arg == "-h":
			return []string{args[0], verb.Name, arg}
		case !takesValue(verb, strings.TrimLeft(arg, "-")):
			flags = append(flags, arg)
		case len(rest) == 1:
			return append(flags, arg) // the parser will say that its value is missing
		default:
			flags, rest = append(flags, arg, rest[1]), rest[1:]
		}
	}
	return append(flags, operands...)
}

func takesValue(verb *cli.Command, name string) bool {
	return slices.ContainsFunc(verb.Flags, func(flag cli.Flag) bool {
		_, isSwitch := flag.(*cli.BoolFlag)
		return !isSwitch && slices.Contains(flag.Names(), name)
	})
}
