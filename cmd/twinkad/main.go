// Twinkad is a BitTorrent Mainline DHT node that keeps every key under two
// hashes. The manual is in docs/command-line.md.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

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
		OnUsageError: func(c *cli.Context, err error, _ bool) error { return usageError(c, err) },
	}
	for _, command := range app.Commands {
		command.OnUsageError = app.OnUsageError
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
	return usageError(c, fmt.Errorf("there is no command %q", c.Args().First()))
}

func usageError(c *cli.Context, err error) error {
	return fmt.Errorf("%w (see %s --help)", err, c.Command.HelpName)
}
