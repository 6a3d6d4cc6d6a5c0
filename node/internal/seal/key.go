package seal

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxKeys bounds a key list, since a stranger's datagram is tried against
	// every key. A rotation needs two.
	maxKeys = 8

	// keyPrefix tells a network key from any other secret, and carries the
	// version of the file format.
	keyPrefix   = "twinkad-network-1:"
	maxFileSize = 64 << 10
)

// A Key is the secret that the hosts of one network share. It prints as its
// fingerprint, so that it cannot leak into a log.
type Key [32]byte

// NewKey returns a random key.
func NewKey() (k Key) {
	rand.Read(k[:]) // never fails
	return k
}

// Line returns the secret itself, as one line of a key file.
func (k Key) Line() string {
	return keyPrefix + hex.EncodeToString(k[:]) + "\n"
}

// Fingerprint names the key without revealing it.
func (k Key) Fingerprint() string {
	return hex.EncodeToString(k.derive("twinkad/fingerprint/1")[:8])
}

// Format prints the fingerprint, whatever the verb.
func (k Key) Format(f fmt.State, _ rune) {
	fmt.Fprint(f, k.Fingerprint())
}

// MarshalText returns the fingerprint, for structured logs.
func (k Key) MarshalText() ([]byte, error) {
	return []byte(k.Fingerprint()), nil
}

func (k Key) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// CheckKeys reports whether a list is fit to seal with.
func CheckKeys(keys []Key) error {
	switch {
	case len(keys) == 0:
		return errors.New("there is no key")
	case len(keys) > maxKeys:
		return fmt.Errorf("there are %d keys, and the limit is %d", len(keys), maxKeys)
	case slices.Contains(keys, Key{}):
		return errors.New("a key is all zeros")
	}
	return nil
}

// ReadKeys reads a key file: a key on each line, and comments after "#". Its
// errors never quote the file.
func ReadKeys(r io.Reader) ([]Key, error) {
	keys, err := ReadSecrets(r, "network key", keyPrefix)
	if err == nil {
		err = CheckKeys(keys)
	}
	if err != nil {
		return nil, err
	}
	return keys, nil
}

// ReadSecrets is ReadKeys for any kind of secret, which its lines' prefix names.
func ReadSecrets(r io.Reader, kind, prefix string) ([]Key, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("it is over %d KiB, too large for a key file", maxFileSize>>10)
	}
	var keys []Key
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		digits, prefixed := strings.CutPrefix(line, prefix)
		secret, err := hex.DecodeString(digits)
		if !prefixed || err != nil || len(secret) != len(Key{}) {
			return nil, fmt.Errorf("line %d is not a %s, which is %q and 64 hex digits", i+1, kind, prefix)
		}
		if !slices.Contains(keys, Key(secret)) {
			keys = append(keys, Key(secret))
		}
	}
	return keys, nil
}
