// Command bench measures twinkad from outside, beside libtorrent and
// anacrolix/dht on the same work, and draws the results. From the root of the
// repository,
//
//	go run ./integration/bench
//
// takes every measurement, in about a quarter of an hour, saves them in
// docs/performance.json and draws docs/performance.svg.
//
// Each node runs in a network namespace that holds only the loopback range, so
// nothing can reach another host. Measuring needs Linux, two cores, and
// Debian's python3-libtorrent and opentracker; and root, which all but
// opentracker can do without if user namespaces are allowed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
)

// A measure is one verb of the command.
type measure struct {
	name, about string
	nodes       []string // measured when none is named
	// mostlyWaits means that its nodes can be measured at the same time.
	mostlyWaits bool
	// define declares its flags, and returns what measures one node with them.
	// That runs in a process and a network namespace of its own.
	define func(*flag.FlagSet) func(node string) (figures, error)
}

// A plan is a measure with the flags and nodes that it was given.
type plan struct {
	measure

	settings []string // the flags that differ from their defaults
	take     func(node string) (figures, error)
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	if role := os.Getenv(roleVariable); role != "" {
		if err := playRole(role, os.Args[1:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Fatal(err)
	}
}

// roleVariable is set when the command runs itself, to say what as.
const roleVariable = "TWINKAD_BENCH_ROLE"

func run(ctx context.Context, args []string) error {
	var to archive
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.StringVar(&to.results, "results", "docs/performance.json", "`file` that results are added to")
	flags.StringVar(&to.chart, "chart", "docs/performance.svg", "`file` to draw all of its results in")
	flags.Usage = func() {
		printUsage(flags.Output())
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.Arg(0) == "chart" {
		return to.redraw()
	}
	plans, err := parsePlans(flags.Args())
	if err != nil {
		return err
	}
	return measureAll(ctx, plans, to)
}

func printUsage(w io.Writer) {
	var verbs strings.Builder
	for _, m := range measures() {
		fmt.Fprintf(&verbs, "  %-9s %s\n", m.name, m.about)
	}
	_, _ = fmt.Fprintf(w, `usage: bench [flags]                              take every measurement
       bench [flags] VERB [its flags] [NODE...]   take one; VERB -h lists its flags
       bench [flags] chart                        only draw the saved results

%s
A NODE is twinkad (built from this tree), libtorrent, anacrolix, echo (which does
no work), opentracker (for tracker), or the path of a twinkad. It may have
flags: 'twinkad --single'.

`, &verbs)
}

// parsePlans reads a verb and what follows it. No verb means all of them.
func parsePlans(args []string) ([]plan, error) {
	var plans []plan
	for _, m := range measures() {
		if len(args) > 0 && args[0] != m.name {
			continue
		}
		p, err := parsePlan(m, args[min(len(args), 1):])
		if err != nil {
			return nil, err
		}
		plans = append(plans, p)
	}
	if len(plans) == 0 {
		return nil, errors.New("there is no such measurement on this system; -h lists those that there are")
	}
	return plans, nil
}

func parsePlan(m measure, args []string) (plan, error) {
	flags := flag.NewFlagSet(m.name, flag.ContinueOnError)
	p := plan{measure: m, take: m.define(flags)}
	if err := flags.Parse(args); err != nil {
		return p, err
	}
	flags.Visit(func(f *flag.Flag) {
		if f.Value.String() != f.DefValue {
			p.settings = append(p.settings, fmt.Sprintf("-%s=%s", f.Name, f.Value))
		}
	})
	if flags.NArg() > 0 {
		p.nodes = flags.Args()
	}
	if slices.ContainsFunc(p.nodes, func(node string) bool { return strings.TrimSpace(node) == "" || node[0] == '-' }) {
		return p, fmt.Errorf("%q is not a list of nodes; a verb's flags go before them", p.nodes)
	}
	return p, nil
}
