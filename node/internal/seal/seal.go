// Package seal is the envelope of a keyed network. It encrypts and
// authenticates datagrams, and opens each at most once.
//
// An envelope is a random nonce followed by the XChaCha20-Poly1305 encryption
// of the sender's session, a stamp and the payload. A session names one run of
// one node. A stamp is the sender's clock, made to increase strictly, so it is
// both a sequence number and a proof of freshness.
package seal

import (
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	nonceSize  = chacha20poly1305.NonceSizeX
	headerSize = 8 + 8 // session and stamp

	// overhead is how much longer an envelope is than its payload.
	overhead = nonceSize + headerSize + chacha20poly1305.Overhead
	// maxDatagram is what an MTU of 1,280 leaves after the IPv6 and UDP headers.
	maxDatagram = 1280 - 40 - 8
	// MaxPayload is the largest payload whose envelope fits that MTU.
	MaxPayload = maxDatagram - overhead

	// MaxSkew is how far a stamp may be from the receiver's clock. It is
	// Kerberos's allowance, which operators already keep to.
	MaxSkew = 5 * time.Minute
)

// The reasons for which [Sealer.Open] refuses a datagram.
var (
	ErrForeign  = errors.New("not sealed with any of our keys")
	ErrOwn      = errors.New("sealed by this node")
	ErrStale    = errors.New("stamped too far from our clock")
	ErrReplayed = errors.New("seen before")
	ErrCrowded  = errors.New("too many senders at once")
)

// A Sealer seals and opens one node's datagrams. It is not safe for concurrent
// use.
type Sealer struct {
	ciphers []cipher.AEAD
	random  *rand.ChaCha8
	session session
	stamp   int64 // the last that we used
	senders senders
	scratch [maxDatagram]byte
}

// New returns a Sealer. The seed must be secret and never used again.
func New(keys []Key, seed [32]byte) (*Sealer, error) {
	s := &Sealer{random: rand.NewChaCha8(seed)}
	s.session = session(s.random.Uint64())
	return s, s.SetKeys(keys)
}

// SetKeys replaces the keys: the first seals, and all open. After an error the
// old keys still stand.
func (s *Sealer) SetKeys(keys []Key) error {
	if err := CheckKeys(keys); err != nil {
		return err
	}
	ciphers := make([]cipher.AEAD, len(keys))
	for i, key := range keys {
		var err error
		if ciphers[i], err = chacha20poly1305.NewX(key.derive("twinkad/seal/1")); err != nil {
			return err
		}
	}
	s.ciphers = ciphers
	return nil
}

// Seal appends the envelope of payload to dst. The two may overlap.
func (s *Sealer) Seal(dst, payload []byte, now time.Time) []byte {
	clock := now.UnixNano()
	if clock < s.stamp-int64(time.Second) {
		// The clock was set back, and only a new session may follow it.
		s.session, s.stamp = session(s.random.Uint64()), 0
	}
	s.stamp = max(s.stamp+1, clock)

	plain := binary.BigEndian.AppendUint64(s.scratch[:0], uint64(s.session))
	plain = binary.BigEndian.AppendUint64(plain, uint64(s.stamp))
	plain = append(plain, payload...)

	// Copies of one virtual machine draw the same random numbers. Mixing in the
	// clock keeps their nonces apart.
	for range nonceSize / 8 {
		dst = binary.BigEndian.AppendUint64(dst, s.random.Uint64()^uint64(s.stamp))
	}
	return s.ciphers[0].Seal(dst, dst[len(dst)-nonceSize:], plain, nil)
}

// Open returns a datagram's payload, which overwrites the datagram. Ahead is
// the sender's clock less ours, and is also given with [ErrStale].
func (s *Sealer) Open(datagram []byte, now time.Time) (payload []byte, ahead time.Duration, err error) {
	plain, ok := s.decrypt(datagram)
	if !ok {
		return nil, 0, ErrForeign
	}
	from, stamp := session(binary.BigEndian.Uint64(plain)), int64(binary.BigEndian.Uint64(plain[8:]))
	if from == s.session {
		return nil, 0, ErrOwn
	}
	clock := now.UnixNano()
	ahead = time.Duration(stamp - clock)
	if ahead.Abs() > MaxSkew {
		return nil, ahead, ErrStale
	}
	if err := s.senders.admit(from, stamp, clock); err != nil {
		return nil, 0, err
	}
	return append(datagram[:0], plain[headerSize:]...), ahead, nil
}

// decrypt works in scratch, because a key that fails clears its output.
func (s *Sealer) decrypt(datagram []byte) (plain []byte, ok bool) {
	if len(datagram) < overhead {
		return nil, false
	}
	for _, c := range s.ciphers {
		if plain, err := c.Open(s.scratch[:0], datagram[:nonceSize], datagram[nonceSize:], nil); err == nil {
			return plain, true
		}
	}
	return nil, false
}
