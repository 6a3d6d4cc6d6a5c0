package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"html/template"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

//go:embed chart.tmpl
var chartTemplate string

// The chart's geometry, in pixels.
const (
	margin      = 28
	columnWidth = 432 // a panel and the gap after it
	headHeight  = 52  // of a panel, above its first bar
	barPitch    = 26
	rowGap      = 26
	longestBar  = 200
)

// A topic is one figure that the chart shows.
type topic struct {
	measure, figure string
	Title, Note     string
	unit            string
	moreIsBetter    bool
}

func topics() []topic {
	return []topic{
		{"serve", "replies_per_cpu_s", "Answering queries", "replies per CPU second; more is better", "", true},
		{"store", "bytes_per_key", "Storing peers", "resident bytes per infohash; less is better", " B", false},
		{"lookup", "first_p50_ms", "Lookup: first peer", "median, emulated swarm; less is better", " ms", false},
		{"lookup", "six_of_eight_p50_ms", "Lookup: six of eight peers", "median, emulated swarm; less is better", " ms", false},
		{"announce", "six_of_eight_p50_ms", "Announce: on six of the closest eight", "median, emulated swarm; less is better", " ms", false},
		{"lookup", "queries_each", "Lookup: cost", "queries each, upkeep included; less is better", "", false},
		{"tracker", "announces_per_cpu_s", "UDP tracker", "repeat announces per CPU second; more is better", "", true},
		{"get", "replies_per_cpu_s", "Serving signed items", "replies per CPU second; more is better", "", true},
		{"put", "puts_per_cpu_s", "Storing signed items", "verified puts per CPU second; more is better", "", true},
	}
}

type chart struct {
	Panels     []panel
	Height     int
	Processors string
}

type panel struct {
	topic

	X, Y, Height int
	Bars         []bar
	Settings     string
}

type bar struct {
	Node, Label string
	Class       string
	Y, Width    int
	rank        float64 // the best is least
}

// drawChart makes an SVG with a panel for each topic that has results.
func drawChart(results []result) ([]byte, error) {
	var c chart
	top, bottom := margin, margin
	for _, t := range topics() {
		p := newPanel(t, alike(results, t.measure))
		if len(p.Bars) == 0 {
			continue
		}
		column := len(c.Panels) % 2
		if column == 0 {
			top = bottom
		}
		p.X, p.Y = margin+column*columnWidth, top
		bottom = max(bottom, top+p.Height+rowGap)
		c.Panels = append(c.Panels, p)
	}
	var processors []string
	for _, r := range results {
		processors = append(processors, r.Processor)
	}
	slices.Sort(processors)
	c.Processors, c.Height = strings.Join(slices.Compact(processors), ", "), bottom+margin

	page, err := template.New("chart").Parse(chartTemplate)
	if err != nil {
		return nil, err
	}
	var svg bytes.Buffer
	err = page.Execute(&svg, c)
	return svg.Bytes(), err
}

// alike picks results of a measure that were taken with the same flags:
// the defaults if there are any such, or else the latest.
func alike(results []result, measure string) []result {
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.Measure != measure })
	settings := ""
	for _, r := range results {
		if settings = r.Settings; settings == "" {
			break
		}
	}
	return slices.DeleteFunc(results, func(r result) bool { return r.Settings != settings })
}

func newPanel(t topic, results []result) panel {
	p := panel{topic: t}
	largest := 1.0
	for _, r := range results {
		largest = max(largest, r.Figures[t.figure])
	}
	for _, r := range results {
		b := bar{Node: shortName(r.Node), Label: "no figure", rank: largest + 1}
		b.Class, _, _ = strings.Cut(b.Node, " ")
		if value, ok := r.Figures[t.figure]; ok {
			b.Label = message.NewPrinter(language.English).Sprintf("%.0f%s", value, t.unit)
			b.Width, b.rank = max(int(longestBar*value/largest), 2), value
			if t.moreIsBetter {
				b.rank = -value
			}
		}
		p.Bars = append(p.Bars, b)
	}
	slices.SortStableFunc(p.Bars, func(a, b bar) int { return cmp.Compare(a.rank, b.rank) })
	for i := range p.Bars {
		p.Bars[i].Y = headHeight + i*barPitch
	}
	p.Height = headHeight + len(p.Bars)*barPitch
	if len(results) > 0 && results[0].Settings != "" {
		p.Settings = results[0].Settings
		p.Height += barPitch / 2
	}
	return p
}

// shortName drops the folder of a node that was named by its path.
func shortName(node string) string {
	program, flags, _ := strings.Cut(node, " ")
	if program == "echo" {
		return "echo (no work)"
	}
	return strings.TrimSpace(filepath.Base(program) + " " + flags)
}
