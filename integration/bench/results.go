package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const resultsVersion = 1

// figures are measurements by name. A name ends in its unit.
type figures map[string]float64

// finite leaves out what has no value, such as the wait for a peer never found.
func (f figures) finite() figures {
	maps.DeleteFunc(f, func(_ string, v float64) bool { return math.IsInf(v, 0) || math.IsNaN(v) })
	return f
}

func (f figures) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		pairs = append(pairs, fmt.Sprintf("%s=%.1f", name, f[name]))
	}
	return strings.Join(pairs, " ")
}

// A result is one measure of one node.
type result struct {
	Measure   string  `json:"measure"`
	Settings  string  `json:"settings,omitempty"`
	Node      string  `json:"node"`
	Processor string  `json:"processor"`
	Figures   figures `json:"figures"`
}

type resultsFile struct {
	Version int      `json:"version"`
	Results []result `json:"results"` // the newest last
}

// An archive is the paths of the saved results and of their chart.
type archive struct{ results, chart string }

// load returns the saved results, of which a file yet to be made has none.
func (a archive) load() ([]result, error) {
	for _, path := range []string{a.results, a.chart} {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return nil, fmt.Errorf("%w; run from the root of the repository, or give -results and -chart", err)
		}
	}
	text, err := os.ReadFile(a.results)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var file resultsFile
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", a.results, err)
	}
	if file.Version != resultsVersion {
		return nil, fmt.Errorf("%s has version %d, and this command reads %d", a.results, file.Version, resultsVersion)
	}
	return file.Results, nil
}

// add saves r in place of any earlier result of the same run, and redraws.
func (a archive) add(r result) error {
	results, err := a.load()
	if err != nil {
		return err
	}
	results = slices.DeleteFunc(results, func(old result) bool {
		return old.Measure == r.Measure && old.Settings == r.Settings && old.Node == r.Node
	})
	text, err := json.MarshalIndent(resultsFile{resultsVersion, append(results, r)}, "", "  ")
	if err != nil {
		return err
	}
	// By way of another file, so that a full disk loses no earlier result.
	if err := os.WriteFile(a.results+".new", append(text, '\n'), 0o644); err != nil {
		return err
	}
	if err := os.Rename(a.results+".new", a.results); err != nil {
		return err
	}
	return a.redraw()
}

func (a archive) redraw() error {
	results, err := a.load()
	if err != nil {
		return err
	}
	if len(results) == 0 {
		return fmt.Errorf("%s has no results to draw", a.results)
	}
	svg, err := drawChart(results)
	if err != nil {
		return err
	}
	return os.WriteFile(a.chart, svg, 0o644)
}
