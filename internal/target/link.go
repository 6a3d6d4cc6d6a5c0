package target

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// A Link names an updatable torrent (BEP 46): the item that this key signs
// with this salt has the current infohash.
type Link struct {
	Key  [32]byte
	Salt string
}

// String is the magnet link.
func (l Link) String() string {
	text := fmt.Sprintf("magnet:?xs=urn:btpk:%x", l.Key)
	if l.Salt != "" {
		text += fmt.Sprintf("&s=%x", l.Salt)
	}
	return text
}

// parseLink reads the key and the salt of a magnet link, which are in hex.
func parseLink(key, salt string) (Target, error) {
	var l Link
	raw, err := hex.DecodeString(key)
	if copy(l.Key[:], raw); err != nil || len(raw) != len(l.Key) || strings.Trim(key, "0") == "" {
		return Target{}, fmt.Errorf("urn:btpk takes a public key of %d hex digits", hex.EncodedLen(len(l.Key)))
	}
	if raw, err = hex.DecodeString(salt); err != nil {
		return Target{}, fmt.Errorf("the salt %s is not in hex", quote(salt))
	}
	l.Salt = string(raw)
	return Target{Link: &l}, nil
}
