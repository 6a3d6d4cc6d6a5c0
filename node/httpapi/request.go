package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/twinkad/twinkad/internal/target"
	"github.com/twinkad/twinkad/node"
)

// A request has passed the guard, and has no parameter that its route lacks.
type request struct {
	*http.Request
	query url.Values
	body  io.Reader
}

// hash reads the path's wildcard of that name.
func (r *request) hash(name string) (node.ID, error) {
	text := r.PathValue(name)
	id, ok := target.ParseInfoHash(text)
	if !ok {
		return id, badRequest("%s %.80q: want 40 hex digits, or 32 of base32", name, text)
	}
	return id, nil
}

// flag reads a parameter that is true when it has no value.
func (r *request) flag(name string) (bool, error) {
	text := r.query.Get(name)
	if text == "" {
		return r.query.Has(name), nil
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, badRequest("%s must be true or false", name)
	}
	return on, nil
}

// natural reads a number that is not negative. It is nil if it was not given.
func (r *request) natural(name string) (*int64, error) {
	if !r.query.Has(name) {
		return nil, nil
	}
	n, err := strconv.ParseInt(r.query.Get(name), 10, 64)
	if err != nil || n < 0 {
		return nil, badRequest("%s must be a whole number from 0 to 2^63-1", name)
	}
	return &n, nil
}

// A meteredBody counts what is read of it among the bodies of all requests.
type meteredBody struct {
	io.Reader
	all  *atomic.Int64
	read int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if b.read += int64(n); b.all.Add(int64(n)) > maxAllBodyBytes {
		return 0, fmt.Errorf("%w: the requests under way have %d bytes of bodies; try again", node.ErrLimit, maxAllBodyBytes)
	} else if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return 0, fmt.Errorf("%w: a request's body is at most %d bytes", node.ErrTooLarge, maxBodyBytes)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return 0, badRequest("%w", err)
	}
	return n, err
}

func (b *meteredBody) release() { b.all.Add(-b.read) }

// readObjects reads a body of JSON objects, one after another. Each is taken before
// the next is read: two bytes of JSON can stand for hundreds in memory.
func readObjects[T any](r *request, take func(T) error) error {
	body, err := io.ReadAll(withoutByteOrderMark(r.body))
	if err != nil {
		return err
	} else if !utf8.Valid(body) || hasLoneSurrogate(body) {
		return badRequest("the body is not UTF-8") // the decoder would change the bytes
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	for number := 1; ; number++ {
		var object T
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return badRequest("object %d: %.200s", number, err.Error())
		} else if err := take(object); err != nil {
			return err
		}
	}
}

// escapes matches those of JSON, and captures one that is half of a UTF-16 pair.
var escapes = regexp.MustCompile(`(?i)\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)`)

// hasLoneSurrogate finds what Python, for one, makes of bytes that are not text.
func hasLoneSurrogate(body []byte) bool {
	for {
		at := escapes.FindSubmatchIndex(body)
		if len(at) == 0 || at[2] >= 0 {
			return len(at) > 0
		}
		body = body[at[1]:]
	}
}

// withoutByteOrderMark reads text as Windows may have saved it.
func withoutByteOrderMark(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
