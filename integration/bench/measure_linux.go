package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// measures lists the verbs. To add one, list it here and give it a panel in
// the chart.
func measures() []measure {
	all := []string{"twinkad", "libtorrent", "anacrolix"}
	return []measure{
		{"serve", "replies per CPU second, to a public node's mix of queries", append(all[:3:3], "echo"), false, defineServe},
		{"store", "resident memory per stored infohash", all, false, defineStore},
		{"get", "replies per CPU second, to gets of signed items", all[:2], false, defineGet},
		{"put", "signed items verified and stored per CPU second", all[:2], false, definePut},
		{"lookup", "time to find the peers of rare torrents in an emulated swarm", all, true, defineLookup},
		{"announce", "time to reach a torrent's closest nodes in an emulated swarm", all, true, defineAnnounce},
		{"tracker", "repeat announces per CPU second, by UDP tracker", []string{"twinkad", "opentracker"}, false, defineTracker},
	}
}

// measureAll carries out plans, saving each result as it comes. One that
// fails does not stop the rest.
func measureAll(ctx context.Context, plans []plan, to archive) error {
	if _, err := to.load(); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "twinkad-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := prepare(ctx, plans, scratch); err != nil {
		return err
	}
	var failures []error
	for _, p := range plans {
		log.Printf("%s: %s", p.name, p.about)
		errs := make([]error, len(p.nodes))
		var running sync.WaitGroup
		for i, node := range p.nodes {
			running.Go(func() { errs[i] = measureOne(ctx, p, node, scratch, to) })
			if !p.mostlyWaits {
				running.Wait()
			}
		}
		running.Wait()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		failures = append(failures, errs...)
	}
	return errors.Join(failures...)
}

// prepare builds twinkad in scratch and looks for the others, if plans name them.
func prepare(ctx context.Context, plans []plan, scratch string) error {
	var programs []string
	for _, p := range plans {
		for _, node := range p.nodes {
			programs = append(programs, strings.Fields(node)[0])
		}
	}
	if slices.Contains(programs, "libtorrent") && exec.CommandContext(ctx, python, "-I", "-c", "import libtorrent").Run() != nil {
		return errors.New("libtorrent is missing: install python3-libtorrent, or name the other nodes")
	}
	if _, err := exec.LookPath("opentracker"); err != nil && slices.Contains(programs, "opentracker") {
		return errors.New("opentracker is missing: install it, or name the other nodes")
	}
	if slices.Contains(programs, "twinkad") {
		build := exec.CommandContext(ctx, "go", "build", "-o", scratch, "github.com/twinkad/twinkad/cmd/twinkad")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building twinkad: %w\n%s", err, output)
		}
	}
	return nil
}

func measureOne(ctx context.Context, p plan, node, scratch string, to archive) error {
	cmd := isolated(ctx, slices.Concat([]string{p.name}, p.settings, []string{node}))
	cmd.Env = append(os.Environ(), roleVariable+"=measurer", "TMPDIR="+scratch)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("making a network namespace needs root here: %w", err)
	}
	r := result{Measure: p.name, Settings: strings.Join(p.settings, " "), Node: node, Processor: processor()}
	if err == nil {
		err = json.Unmarshal(output, &r.Figures)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", p.name, node, err)
	}
	fmt.Printf("%-12s %s\n", node, r.Figures)
	return saveAlone(to, r)
}

// saveAlone adds r under a lock, since several runs may end at once.
func saveAlone(to archive, r result) error {
	folder, err := os.Open(filepath.Dir(to.results))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	return to.add(r)
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // the chart can do without
	for line := range strings.Lines(string(info)) {
		if key, name, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(name)
		}
	}
	return ""
}

// playRole is main for the processes that the command makes of itself.
func playRole(role string, args []string) error {
	if err := checkIsolated(); err != nil {
		return err
	}
	switch role {
	case "anacrolix":
		return runAnacrolix(args)
	case "echo":
		return runEcho()
	default:
		return runMeasurer(args)
	}
}

// runMeasurer measures one node, and prints the figures for measureOne.
func runMeasurer(args []string) error {
	plans, err := parsePlans(args)
	if err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("raising the loopback interface: %w", err)
	}
	taken, err := plans[0].take(plans[0].nodes[0])
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(taken.finite())
}
