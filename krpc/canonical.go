package krpc

import "bytes"

// maxDepth is the deepest nesting that fits an item's 1000 bytes (BEP 44): a
// level takes at least two.
const maxDepth = 1000 / 2

// Canonical reports whether value is exactly one bencoded value in its only
// legal form (BEP 3): dictionary keys in strictly ascending order, no leading
// zeros, no negative zero. BEP 44 requires this of an item's value.
//
// It does not check the size, but refuses nesting deeper than 500, which no
// value of legal size can reach.
func Canonical(value []byte) bool {
	r := reader{data: value}
	r.canonical(maxDepth)
	return !r.broken && r.pos == len(value)
}

// canonical reads one value that may nest up to depth levels, and fails the
// reader if it is not canonical.
func (r *reader) canonical(depth int) {
	switch {
	case depth > 0 && r.accept('l'):
		for r.more() {
			r.canonical(depth - 1)
		}
	case depth > 0 && r.accept('d'):
		for last := []byte(nil); r.more(); {
			key := r.canonicalString()
			if last != nil && bytes.Compare(last, key) >= 0 {
				r.fail()
			}
			last = key
			r.canonical(depth - 1)
		}
	case r.peek() == 'i':
		if n := r.numeral(); len(n) > 1 && (n[0] == '0' || string(n[:2]) == "-0") {
			r.fail()
		}
	default:
		r.canonicalString()
	}
}

func (r *reader) canonicalString() []byte {
	start, zero := r.pos, r.peek() == '0'
	s := r.key()
	if zero && r.pos != start+len("0:") {
		r.fail()
	}
	return s
}
