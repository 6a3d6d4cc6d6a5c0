package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/twinkad/twinkad/node"
)

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// widthOf is the number of columns to draw in.
func widthOf(file *os.File) int {
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return 100
}

// A style is the parameters of an SGR escape sequence.
type style string

const (
	bold    style = "1"
	faint   style = "2"
	red     style = "31"
	green   style = "1;32"
	magenta style = "35"
	cyan    style = "36"
)

func styleOf(p node.Placement) style {
	if p == node.Primary {
		return cyan
	}
	return magenta
}

// A painter colours text, if it is true. Nothing is told by colour alone.
type painter bool

// painterFor leaves out the old Windows console, which sets neither TERM nor
// WT_SESSION and would print the escapes.
func painterFor(file *os.File) painter {
	return painter(isTerminal(file) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM")+os.Getenv("WT_SESSION") != "")
}

func (p painter) paint(s style, text string) string {
	if !p {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// placement names one of key's placements, and gives its hash.
func (p painter) placement(key node.ID, placement node.Placement) string {
	return p.paint(styleOf(placement), fmt.Sprintf("%-4s %s", placement, hashOf(key, placement)))
}

// hashOf is where a placement of key lies.
func hashOf(key node.ID, placement node.Placement) node.ID {
	if placement == node.Primary {
		return key
	}
	return node.Twin(key)
}

// printable escapes whatever a terminal would obey or hide, since much of what
// we print was written by others.
func printable(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && unicode.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return escaped.String()
}

// brief gives a duration to two or three figures.
func brief(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return fmt.Sprintf("%.2f ms", milliseconds(d))
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", milliseconds(d))
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}
