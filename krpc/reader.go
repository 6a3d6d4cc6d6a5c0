package krpc

import (
	"math"

	"github.com/twinkad/twinkad/kbucket"
)

// A reader steps through bencode in place.
//
// Each typed method consumes one value of whatever type, and returns "absent"
// if it was of another. Bad syntax sets broken and moves to the end, so that
// callers' loops finish and they need check only once.
type reader struct {
	data   []byte
	pos    int
	broken bool
}

func (r *reader) fail() { r.pos, r.broken = len(r.data), true }

// peek returns the next byte, or at the end 0, which starts no value.
func (r *reader) peek() byte {
	if uint(r.pos) < uint(len(r.data)) {
		return r.data[r.pos]
	}
	return 0
}

// accept consumes the next byte if it is c.
func (r *reader) accept(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.pos++
	return true
}

// more reports whether the open list or dictionary goes on, and closes it if not.
func (r *reader) more() bool { return !r.accept('e') && !r.broken }

// since returns what was read from start on. Like every view that a reader
// gives, it has no spare capacity: appending to it cannot harm the datagram.
func (r *reader) since(start int) []byte { return r.data[start:r.pos:r.pos] }

func isDigit(c byte) bool { return c-'0' <= 9 }

// key reads a string where nothing else may stand.
func (r *reader) key() []byte {
	data, pos := r.data, r.pos
	var size uint64
	// Stopping at a size beyond the data also rules out overflow.
	for ; pos < len(data) && isDigit(data[pos]) && size <= uint64(len(data)); pos++ {
		size = 10*size + uint64(data[pos]-'0')
	}
	if pos == r.pos || size >= uint64(len(data)-pos) || data[pos] != ':' {
		r.fail()
		return nil
	}
	r.pos = pos + 1 + int(size)
	return r.since(pos + 1)
}

// numeral reads the integer that comes next, and returns its sign and digits.
func (r *reader) numeral() []byte {
	r.accept('i')
	start := r.pos
	r.accept('-')
	digits := r.pos
	for isDigit(r.peek()) {
		r.pos++
	}
	text := r.since(start)
	if r.pos == digits || !r.accept('e') {
		r.fail()
		return nil
	}
	return text
}

// raw reads any value, and returns its encoding. It only counts brackets, so
// nesting costs no stack and needs no limit.
func (r *reader) raw() []byte {
	start := r.pos
	for depth := 0; !r.broken; {
		switch c := r.peek(); {
		case c == 'l', c == 'd':
			r.pos++
			depth++
		case c == 'e' && depth > 0:
			r.pos++
			depth--
		case c == 'i':
			r.numeral()
		default:
			r.key()
		}
		if depth == 0 {
			break
		}
	}
	return r.since(start)
}

// open enters a list ('l') or dictionary ('d'), or skips any other value.
func (r *reader) open(bracket byte) bool {
	if r.accept(bracket) {
		return true
	}
	r.raw()
	return false
}

func (r *reader) bytes() []byte {
	if isDigit(r.peek()) {
		return r.key()
	}
	r.raw()
	return nil
}

// sized reads a string that is of use at one length only.
func (r *reader) sized(size int) []byte {
	if s := r.bytes(); len(s) == size {
		return s
	}
	return nil
}

// id reads an ID into dst, and reports whether there was one.
func (r *reader) id(dst *kbucket.ID) bool {
	s := r.sized(len(dst))
	if s == nil {
		*dst = kbucket.ID{}
		return false
	}
	*dst = kbucket.ID(s)
	return true
}

// integer reads an integer that fits 64 bits.
func (r *reader) integer() Optional[int64] {
	if r.peek() != 'i' {
		r.raw()
		return Optional[int64]{}
	}
	return parseInteger(r.numeral())
}

// parseInteger converts a numeral. strconv.ParseInt allocates its errors, so
// a sender could make garbage with it.
func parseInteger(numeral []byte) Optional[int64] {
	limit, sign := uint64(math.MaxInt64), int64(1)
	if len(numeral) > 0 && numeral[0] == '-' {
		limit, sign, numeral = limit+1, -1, numeral[1:]
	}
	var n uint64
	for _, digit := range numeral {
		if n > limit/10 {
			return Optional[int64]{}
		}
		n = 10*n + uint64(digit-'0')
	}
	if n > limit {
		return Optional[int64]{}
	}
	return Some(sign * int64(n))
}

// list reads a list, and returns the encoding of its elements.
func (r *reader) list() []byte {
	if list := r.raw(); !r.broken && list[0] == 'l' {
		end := len(list) - 1
		return list[1:end:end]
	}
	return nil
}
