package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twinkad/twinkad/node"
)

const (
	// keySpaceColumns, at two characters each, fits an 80-column terminal.
	keySpaceColumns = 32
	keySpaceIndent  = "     "
)

// A keySpace draws where nodes stand between 00…00 and ff…ff, and what they
// hold of one key. Its marks are in the fonts of every system's terminal.
type keySpace struct {
	key    node.ID
	places []place
}

type place struct {
	id   node.ID
	role role
}

type role uint8

const (
	holdsNothing role = iota
	holdsKey
	holdsTwin
	isStopped
)

func (r role) mark(p painter) string {
	return [...]string{
		holdsNothing: p.paint(faint, "○"),
		holdsKey:     p.paint(styleOf(node.Primary), "●"),
		holdsTwin:    p.paint(styleOf(node.Secondary), "■"),
		isStopped:    p.paint(red, "×"),
	}[r]
}

func roleOf(placement node.Placement) role {
	if placement == node.Primary {
		return holdsKey
	}
	return holdsTwin
}

func columnOf(id node.ID) int { return int(id[0]) * keySpaceColumns / 256 }

func (s *keySpace) hold(holders []node.Holder) {
	for i, place := range s.places {
		if at := slices.IndexFunc(holders, func(h node.Holder) bool { return h.ID == place.id }); at >= 0 {
			s.places[i].role = roleOf(holders[at].Placement)
		}
	}
}

// bystander is the index of a running node that holds nothing.
func (s *keySpace) bystander() int {
	return slices.IndexFunc(s.places, func(p place) bool { return p.role == holdsNothing })
}

// draw stacks the nodes on an axis, and points out the two hashes below it.
func (s *keySpace) draw(p painter) string {
	var stacks [keySpaceColumns][]role
	height := 0
	for _, place := range s.places {
		stack := &stacks[columnOf(place.id)]
		*stack = append(*stack, place.role)
		slices.SortFunc(*stack, func(a, b role) int { return int(b) - int(a) })
		height = max(height, len(*stack))
	}

	var b strings.Builder
	for level := height - 1; level >= 0; level-- {
		row := keySpaceIndent + "    "
		for _, stack := range stacks {
			if level < len(stack) {
				row += stack[level].mark(p) + " "
			} else {
				row += "  "
			}
		}
		fmt.Fprintln(&b, strings.TrimRight(row, " "))
	}

	axis := slices.Repeat([]string{p.paint(faint, "─")}, 2*keySpaceColumns-1)
	labels := slices.Repeat([]string{" "}, len(axis))
	for _, placement := range []node.Placement{node.Primary, node.Secondary} {
		at, name := 2*columnOf(hashOf(s.key, placement)), placement.String()
		axis[at] = p.paint(styleOf(placement), "▲")
		from := min(max(at-1, 0), len(labels)-len(name))
		clear(labels[from : from+len(name)])
		labels[from] = p.paint(styleOf(placement), name)
	}
	fmt.Fprintln(&b, keySpaceIndent+p.paint(faint, "00…"), strings.Join(axis, ""), p.paint(faint, "ff…"))
	fmt.Fprintln(&b, keySpaceIndent+"   ", strings.TrimRight(strings.Join(labels, ""), " "))
	return b.String()
}

func (s *keySpace) legend(p painter) string {
	var b strings.Builder
	for _, placement := range []node.Placement{node.Primary, node.Secondary} {
		holders := 0
		for _, place := range s.places {
			if place.role == roleOf(placement) {
				holders++
			}
		}
		fmt.Fprintf(&b, "%s%s %s on %s\n", keySpaceIndent, roleOf(placement).mark(p), p.placement(s.key, placement),
			count(holders, "node", "nodes"))
	}
	return b.String()
}
