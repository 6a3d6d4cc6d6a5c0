package node

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/anacrolix/torrent/bencode"

	"github.com/twinkad/twinkad/krpc"
)

const (
	// MaxValue is BEP 44's limit on a value once it is bencoded.
	MaxValue = 1000
	// MaxBytes is the longest string that fits it.
	MaxBytes = MaxValue - len("996:")
)

// A Value is the content of an [Item]. Most are strings of bytes, but BEP 44
// allows any bencoded type. Values can be compared with ==.
type Value struct{ bencoded string }

// BytesValue is the value that holds data.
func BytesValue(data []byte) Value { return Value{strconv.Itoa(len(data)) + ":" + string(data)} }

// BencodedValue is a value of any type, given in its canonical encoding.
func BencodedValue(encoding []byte) Value { return Value{string(encoding)} }

// TorrentValue is the value of an updatable torrent that stands at infohash (BEP 46).
func TorrentValue(infohash ID) Value { return Value{"d2:ih20:" + string(infohash[:]) + "e"} }

// Bytes returns what [BytesValue] was given. It is not ok for an integer, a
// list or a dictionary.
func (v Value) Bytes() (data []byte, ok bool) {
	if v.bencoded == "" || v.bencoded[0] > '9' {
		return nil, false
	}
	_, text, ok := strings.Cut(v.bencoded, ":")
	return []byte(text), ok
}

// Bencoded returns the value's encoding, which is what is hashed and signed.
func (v Value) Bencoded() []byte { return []byte(v.bencoded) }

// Torrent returns the infohash that v names, if it is an updatable torrent's.
func (v Value) Torrent() (infohash ID, ok bool) {
	var fields struct {
		InfoHash string `bencode:"ih"`
	}
	if bencode.Unmarshal(v.Bencoded(), &fields) != nil || len(fields.InfoHash) != len(infohash) {
		return infohash, false
	}
	return ID([]byte(fields.InfoHash)), true
}

func (v Value) check() error {
	data, isBytes := v.Bytes()
	switch {
	case isBytes && len(data) > MaxBytes:
		return fmt.Errorf("%w: the value has %d bytes, and the limit is %d (%d once bencoded)", ErrTooLarge, len(data), MaxBytes, MaxValue)
	case len(v.bencoded) > MaxValue:
		return fmt.Errorf("%w: the bencoded value has %d bytes, and the limit is %d", ErrTooLarge, len(v.bencoded), MaxValue)
	case !krpc.Canonical(v.Bencoded()):
		return fmt.Errorf("%w: the value is missing, or is not canonical bencode", ErrConfig)
	}
	return nil
}
