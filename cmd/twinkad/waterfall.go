package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twinkad/twinkad/node"
)

// The columns beside the bars take this much, without the address.
const (
	waterfallMargins = len("  " + " bits  " + " 0.00 ms  " + "8 nodes, 100 peers (x2)")
	minBarWidth      = 16
	maxBarWidth      = 80
)

// A waterfall draws one lookup: a row for each query, on one axis of time.
type waterfall struct {
	infohash  node.ID
	queries   []query
	peers     int
	firstPeer time.Duration
	end       time.Duration
}

// A query is one question to one node, however often it was sent.
type query struct {
	sent  time.Duration // first
	tries int
	last  node.Event // what became of it
}

func (q query) unanswered() bool { return q.last.Kind == node.Asked || q.last.Kind == node.GaveUp }

func (w *waterfall) add(e node.Event) {
	w.end = max(w.end, e.At)
	if e.Kind == node.Found {
		if w.peers++; w.peers == 1 {
			w.firstPeer = e.At
		}
		return
	}
	i := slices.IndexFunc(w.queries, func(q query) bool {
		return q.unanswered() && q.last.Contact.Addr == e.Contact.Addr && q.last.Placement == e.Placement && q.last.Aside == e.Aside
	})
	switch {
	case e.Kind == node.Asked && (i < 0 || e.Aside): // each aside is another question
		w.queries = append(w.queries, query{sent: e.At, tries: 1, last: e})
	case e.Kind == node.Asked:
		w.queries[i].last = e
		w.queries[i].tries++
	case i >= 0:
		w.queries[i].last = e
	}
}

func (w *waterfall) draw(p painter, width int) string {
	if len(w.queries) == 0 {
		return ""
	}
	addrWidth := 0
	for _, q := range w.queries {
		addrWidth = max(addrWidth, len(q.last.Contact.Addr.String()))
	}
	barWidth := min(max(width-addrWidth-waterfallMargins, minBarWidth), maxBarWidth)

	var b strings.Builder
	for _, placement := range []node.Placement{node.Primary, node.Secondary} {
		queries := slices.DeleteFunc(slices.Clone(w.queries), func(q query) bool { return q.last.Placement != placement })
		if len(queries) == 0 {
			continue
		}
		fmt.Fprintf(&b, "\n%s\n", p.placement(w.infohash, placement))
		heading := fmt.Sprintf("  %-*s bits  0%*s %7s  reply", addrWidth, "node", barWidth-1, brief(w.end), "took")
		fmt.Fprintln(&b, p.paint(faint, heading))
		for _, q := range queries {
			fmt.Fprintf(&b, "  %-*s %4d  %s\n", addrWidth, q.last.Contact.Addr, q.last.SharedBits, w.row(q, p, barWidth))
		}
	}
	fmt.Fprintf(&b, "\n%s\n", w.summary())
	return b.String()
}

// row is a query's bar, how long it took, and what came back.
func (w *waterfall) row(q query, p painter, width int) string {
	e := q.last
	stroke, look, reply := "─", styleOf(e.Placement), count(e.Nodes, "node", "nodes")
	switch {
	case q.unanswered():
		stroke, look, reply = "·", faint, "no answer"
	case e.Kind == node.Refused:
		stroke, look, reply = "×", red, "refused"
	case e.Peers > 0:
		stroke, look, reply = "━", green, reply+", "+count(e.Peers, "peer", "peers")
	}
	if e.Aside {
		reply += " (aside)"
	} else if q.tries > 1 {
		reply += fmt.Sprintf(" (×%d)", q.tries)
	}
	end := e.At
	if e.Kind == node.Asked {
		end = w.end // the lookup ended first
	}
	column := func(at time.Duration) int { return int(at * time.Duration(width) / (w.end + 1)) }
	from, to := column(q.sent), column(end)+1
	bar := strings.Repeat(" ", from) + p.paint(look, strings.Repeat(stroke, to-from)) + strings.Repeat(" ", width-to)
	return fmt.Sprintf("%s %7s  %s", bar, brief(end-q.sent), p.paint(look, reply))
}

func (w *waterfall) summary() string {
	sent, answered := 0, 0
	for _, q := range w.queries {
		if sent += q.tries; q.last.Kind == node.Answered {
			answered++
		}
	}
	text := fmt.Sprintf("%s in %s, %d answered; %s",
		count(sent, "query", "queries"), brief(w.end), answered, count(w.peers, "peer", "peers"))
	if w.peers > 0 {
		text += ", the first after " + brief(w.firstPeer)
	}
	return text
}
