package main

import (
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func newArchive(t *testing.T) archive {
	t.Helper()
	dir := t.TempDir()
	return archive{results: filepath.Join(dir, "results.json"), chart: filepath.Join(dir, "chart.svg")}
}

// chartBars reads the chart back as XML, and returns the text beside each bar.
func chartBars(t *testing.T, a archive) (bars []string) {
	t.Helper()
	text, err := os.ReadFile(a.chart)
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Bars []struct {
			Text []string `xml:"text"`
		} `xml:"g>g"`
	}
	if err := xml.Unmarshal(text, &svg); err != nil {
		t.Fatal(err)
	}
	for _, b := range svg.Bars {
		bars = append(bars, strings.Join(b.Text, ": "))
	}
	return bars
}

func TestSeparateRunsAddUpToOneChart(t *testing.T) {
	a := newArchive(t)
	for _, r := range []result{
		{Measure: "store", Node: "libtorrent", Figures: figures{"bytes_per_key": 1}},
		{Measure: "store", Node: "<b>&", Figures: figures{"bytes_per_key": math.Inf(1)}.finite()},
		{Measure: "store", Node: "libtorrent", Figures: figures{"bytes_per_key": 1930}},
		{Measure: "store", Node: "/opt/twinkad --single", Figures: figures{"bytes_per_key": 60}},
		{Measure: "store", Node: "anacrolix", Settings: "-keys=5", Figures: figures{"bytes_per_key": 7}},
	} {
		if err := a.add(r); err != nil {
			t.Fatal(err)
		}
	}
	want := []string{"twinkad --single: 60 B", "libtorrent: 1,930 B", "<b>&: no figure"}
	if got := chartBars(t, a); !slices.Equal(got, want) {
		t.Errorf("the chart has %q, want %q", got, want)
	}
	if results, err := a.load(); len(results) != 4 {
		t.Errorf("saved %v (%v), want all but the result that was taken again", results, err)
	}
}

func TestUnreadableResultsAreNotOverwritten(t *testing.T) {
	for _, text := range []string{`{"version": 2}`, `{"version": 1, "results": [`} {
		a := newArchive(t)
		if err := os.WriteFile(a.results, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := a.add(result{Measure: "store"})
		if after, _ := os.ReadFile(a.results); err == nil || string(after) != text {
			t.Errorf("adding to %s gave error %v and left %s", text, err, after)
		}
	}
}
