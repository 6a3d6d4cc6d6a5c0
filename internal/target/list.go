package target

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLineLength holds a magnet link with a thousand trackers.
const maxLineLength = 64 << 10

// A Line is one entry of a list: a target, or the reason why it is none.
type Line struct {
	Number int // from 1, counting blank lines and comments
	Target Target
	Err    error
}

// List yields each line of r as soon as it has arrived, but for blank lines
// and comments. It goes on after a bad line; a failure to read is the last.
func List(r io.Reader) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		lines := lineReader{in: bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))}
		for number := 1; ; number++ {
			text, err := lines.next()
			if err != nil && !errors.Is(err, io.EOF) {
				yield(Line{Number: number, Err: err})
				return
			}
			if line, ok := parseLine(number, text); ok && !yield(line) || err != nil {
				return
			}
		}
	}
}

func parseLine(number int, text string) (line Line, ok bool) {
	line.Number = number
	if len(text) > maxLineLength {
		line.Err = fmt.Errorf("longer than %d KiB, the limit for a line", maxLineLength>>10)
		return line, true
	}
	entry := withoutComment(text)
	if unwrap(entry) == "" {
		return line, false
	}
	line.Target, line.Err = Parse(entry)
	if line.Err != nil && entry != text {
		// The '#' may belong to a name, as in "Episode #3.torrent".
		if whole, err := Parse(text); err == nil {
			line.Target, line.Err = whole, nil
		}
	}
	return line, true
}

// withoutComment cuts text at the first '#' that begins a word.
func withoutComment(text string) string {
	if !strings.Contains(text, "#") {
		return text
	}
	previous := ' '
	for i, r := range text {
		if r == '#' && invisible(previous) {
			return text[:i]
		}
		previous = r
	}
	return text
}

// A lineReader splits at LF, CRLF or CR. Unlike a bufio.Scanner it gets past a
// line that is too long.
type lineReader struct {
	in       *bufio.Reader
	last     byte
	line     []byte
	skipping bool // the rest of a line that was too long
}

// next returns a line that is too long as soon as it is, since it may never end.
func (r *lineReader) next() (string, error) {
	for r.line = r.line[:0]; len(r.line) <= maxLineLength; {
		b, err := r.in.ReadByte()
		ends, secondOfPair := b == '\n' || b == '\r', b == '\n' && r.last == '\r'
		r.last = b
		switch {
		case secondOfPair:
		case r.skipping && err == nil:
			r.skipping = !ends
		case ends || err != nil:
			return string(r.line), err
		default:
			r.line = append(r.line, b)
		}
	}
	r.skipping = true
	return string(r.line), nil
}
