// Package target reads the ways in which people name a torrent: an infohash,
// a magnet link or a torrent file, alone or in a list.
package target

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"unicode"

	"github.com/twinkad/twinkad/kbucket"
)

// A Target is one torrent.
type Target struct {
	// InfoHashes has one entry for each of the torrent's swarms: a hybrid has
	// two, v1 first.
	InfoHashes []kbucket.ID
	// Private marks a torrent that must stay off the public DHT (BEP 27).
	// Only a torrent file can say so.
	Private bool
	// Link is set, in place of InfoHashes, for an updatable torrent.
	Link *Link
}

const (
	hexLength    = 2 * len(kbucket.ID{})
	base32Length = 32
	v2HexLength  = 2 * sha256.Size

	// quoteLength keeps an error to about a line, and a v2 infohash whole.
	quoteLength = 80
)

// Parse reads an infohash in hex or base32, a magnet link, or the name of a
// torrent file. Spaces and quotation marks around it are ignored. Errors quote
// the text, so they are safe to print.
func Parse(text string) (Target, error) {
	text = unwrap(text)
	t, err := parse(text)
	if err != nil {
		return Target{}, fmt.Errorf("%s: %w", quote(text), err)
	}
	return t, nil
}

func parse(text string) (Target, error) {
	if id, ok := ParseInfoHash(text); ok {
		return Target{InfoHashes: []kbucket.ID{id}}, nil
	}
	scheme, rest, _ := strings.Cut(text, ":")
	switch strings.ToLower(scheme) + ":" {
	case "magnet:":
		return parseMagnet(rest)
	case "urn:":
		return parseMagnet("xt=" + text)
	case "http:", "https:":
		return Target{}, errors.New("twinkad fetches no URLs: download the torrent file first")
	}
	t, err := readTorrent(text)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.EINVAL) {
		return Target{}, explainUnknown(text)
	}
	// Parse names the file already, and quotes it.
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return Target{}, failure.Err
	}
	return t, err
}

// ParseInfoHash reads hex or base32, which it tells apart by length. The DHT
// knows a v2 infohash by its first 20 bytes (BEP 52).
func ParseInfoHash(text string) (kbucket.ID, bool) {
	var (
		raw []byte
		err error
	)
	switch len(text) {
	case hexLength, v2HexLength:
		raw, err = hex.DecodeString(text)
	case base32Length:
		raw, err = base32.StdEncoding.DecodeString(strings.ToUpper(text))
	}
	if err != nil || len(raw) < len(kbucket.ID{}) {
		return kbucket.ID{}, false
	}
	return kbucket.ID(raw), true
}

// explainUnknown guesses what was meant by text that is no target at all.
func explainUnknown(text string) error {
	switch {
	case strings.HasSuffix(strings.ToLower(text), ".torrent"):
		return errors.New("no such file")
	case text != "" && strings.Trim(text, "0123456789abcdefABCDEF") == "":
		return fmt.Errorf("an infohash has %d hex digits, or %d in v2, and this has %d", hexLength, v2HexLength, len(text))
	}
	return errors.New("not an infohash, a magnet link or the name of a torrent file")
}

// unwrap removes what shells, spreadsheets and chat programs put around a value.
func unwrap(text string) string {
	text = strings.TrimFunc(strings.TrimRight(strings.TrimFunc(text, invisible), ",;"), invisible)
	for _, marks := range [...][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"<", ">"}, {"“", "”"}, {"‘", "’"}} {
		rest, opened := strings.CutPrefix(text, marks[0])
		if inner, closed := strings.CutSuffix(rest, marks[1]); opened && closed {
			return strings.TrimFunc(inner, invisible)
		}
	}
	return text
}

// invisible covers zero-width spaces, the byte-order marks inside lists that
// were joined together, and the Ctrl-Z that ends a DOS file.
func invisible(r rune) bool {
	return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\x1a'
}

func quote(text string) string {
	if len(text) > quoteLength {
		return fmt.Sprintf("%q…%q", text[:quoteLength/2], text[len(text)-quoteLength/2:])
	}
	return fmt.Sprintf("%q", text)
}
