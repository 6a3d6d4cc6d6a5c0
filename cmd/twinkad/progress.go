package main

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

const (
	redrawInterval = 100 * time.Millisecond
	// quietFrames keeps a command that is quick from flickering.
	quietFrames = 3
)

// progress is a line on the terminal that shows while targets are in hand.
// Anyone may count; only the console's writer draws.
type progress struct {
	started, finished atomic.Int64

	frame int // redraws since the command was last idle
	width int // of the line on the screen
}

func (p *progress) draw() {
	finished, started := p.finished.Load(), p.started.Load()
	if finished == started {
		p.frame = 0
		p.erase()
		return
	}
	if p.frame++; p.frame < quietFrames {
		return
	}
	line := fmt.Sprintf("%c asking the network, %.1f s", `|/-\`[p.frame%4], (time.Duration(p.frame) * redrawInterval).Seconds())
	if started > 1 {
		line += fmt.Sprintf(": %d done, %d under way", finished, started-finished)
	}
	// A line that wrapped could not be erased.
	p.width = min(max(p.width, len(line)), widthOf(os.Stderr)-1)
	fmt.Fprintf(os.Stderr, "\r%-*.*s", p.width, p.width, line)
}

func (p *progress) erase() {
	if p.width > 0 {
		os.Stderr.WriteString("\r" + strings.Repeat(" ", p.width) + "\r")
		p.width = 0
	}
}
