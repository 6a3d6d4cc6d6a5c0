package target

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/twinkad/twinkad/kbucket"
)

// sha256Multihash opens a multihash of 32 bytes of SHA-256, the only kind in BEP 52.
const sha256Multihash = "1220"

// parseMagnet reads what follows "magnet:". Links in the wild are not URLs:
// their names hold a bare '#', '%' or ';', at which a URL parser stops or drops
// a parameter, and with it one of a hybrid's swarms.
func parseMagnet(query string) (Target, error) {
	var v1, v2 []kbucket.ID
	var keys []string
	var salt string
	for parameter := range strings.SplitSeq(strings.TrimLeft(strings.ToLower(query), "/?"), "&") {
		name, value, _ := strings.Cut(strings.TrimPrefix(parameter, "amp;"), "=")
		value, _, _ = strings.Cut(value, "#")
		urn, err := url.QueryUnescape(value)
		if name == "s" {
			salt = value
		}
		if name != "xt" && !strings.HasPrefix(name, "xt.") && (name != "xs" || !strings.HasPrefix(urn, "urn:btpk:")) {
			continue
		}
		if err != nil {
			return Target{}, fmt.Errorf("xt: %w", err)
		}
		switch kind, hash, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(urn), "urn:"), ":"); kind {
		case "btih":
			v1, err = addTopic(v1, hash)
		case "btpk":
			keys = slices.Compact(append(keys, hash))
		case "btmh":
			digest, ok := strings.CutPrefix(hash, sha256Multihash)
			if !ok || len(digest) != v2HexLength {
				return Target{}, fmt.Errorf("urn:btmh takes %s and then %d hex digits", sha256Multihash, v2HexLength)
			}
			v2, err = addTopic(v2, digest)
		}
		if err != nil {
			return Target{}, err
		}
	}
	switch {
	case len(v1)+len(v2) > 0:
		return Target{InfoHashes: append(v1, v2...)}, nil
	case len(keys) > 1:
		return Target{}, errors.New("the magnet link names more than one key")
	case len(keys) == 1:
		return parseLink(keys[0], salt)
	}
	return Target{}, errors.New("the magnet link has no xt=urn:btih, xt=urn:btmh or xs=urn:btpk")
}

// addTopic allows a link to repeat its infohash, but not to give another of
// the same version.
func addTopic(known []kbucket.ID, hash string) ([]kbucket.ID, error) {
	id, ok := ParseInfoHash(hash)
	if !ok {
		return nil, fmt.Errorf("%s is not an infohash in hex or base32", quote(hash))
	}
	if len(known) > 0 && known[0] != id {
		return nil, errors.New("the magnet link names more than one torrent")
	}
	return []kbucket.ID{id}, nil
}
