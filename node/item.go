package node

import (
	"crypto/ed25519"
	"crypto/sha1"
	"encoding/hex"
	"fmt"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/krpc"
)

// MaxSalt is BEP 44's limit on a salt, in bytes.
const MaxSalt = 64

// A PublicKey is the Ed25519 key that a mutable item is signed with.
type PublicKey [ed25519.PublicKeySize]byte

// PublicKeyOf is the public half of key.
func PublicKeyOf(key ed25519.PrivateKey) PublicKey { return PublicKey(key[ed25519.SeedSize:]) }

// String is the key in lower-case hex.
func (k PublicKey) String() string { return hex.EncodeToString(k[:]) }

// MarshalText writes what String does.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads 64 hex digits of either case.
func (k *PublicKey) UnmarshalText(text []byte) error {
	raw, err := hex.DecodeString(string(text))
	if err != nil || len(raw) != len(k) || PublicKey(raw) == (PublicKey{}) {
		return fmt.Errorf("%w: a public key is %d hex digits, not all zero", ErrConfig, hex.EncodedLen(len(k)))
	}
	*k = PublicKey(raw)
	return nil
}

// An Item is a value that the network stores (BEP 44). With a Value alone it is
// immutable, and lives at the hash of that value. With the rest it is mutable:
// it lives at the hash of its Key and Salt, and a higher Seq replaces it.
type Item struct {
	Value Value

	Key PublicKey
	// Salt lets one key sign many items.
	Salt      string
	Seq       int64
	Signature [ed25519.SignatureSize]byte
}

// Sign returns a mutable item. Like [ed25519.Sign], it panics if key is malformed.
func Sign(key ed25519.PrivateKey, salt string, seq int64, v Value) Item {
	it := Item{Value: v, Key: PublicKeyOf(key), Salt: salt, Seq: seq}
	copy(it.Signature[:], ed25519.Sign(key, it.signedText()))
	return it
}

// Mutable reports whether the item is signed.
func (it *Item) Mutable() bool { return it.Key != PublicKey{} }

// Hash is where the item lives.
func (it *Item) Hash() ID {
	if it.Mutable() {
		return ItemRef{Key: it.Key, Salt: it.Salt}.Target()
	}
	return sha1.Sum(it.Value.Bencoded())
}

// Check says why nodes would refuse the item, if they would: [ErrTooLarge], or
// [ErrConfig] for anything else, such as a wrong signature.
func (it *Item) Check() error {
	if err := it.checkForm(); err != nil {
		return err
	}
	if it.Mutable() && !it.verify() {
		return fmt.Errorf("%w: the item's signature does not match its key, salt, seq and value", ErrConfig)
	}
	return nil
}

// checkForm is all of Check that is cheap.
func (it *Item) checkForm() error {
	switch {
	case !it.Mutable() && *it != Item{Value: it.Value}:
		return fmt.Errorf("%w: only a signed item has a salt or a seq", ErrConfig)
	case it.Seq < 0:
		return fmt.Errorf("%w: seq is %d, and must be from 0 to 2^63-1", ErrConfig, it.Seq)
	}
	if err := checkSalt(it.Salt); err != nil {
		return err
	}
	return it.Value.check()
}

func checkSalt(salt string) error {
	if len(salt) > MaxSalt {
		return fmt.Errorf("%w: the salt has %d bytes, and the limit is %d", ErrTooLarge, len(salt), MaxSalt)
	}
	return nil
}

// verify takes as long as answering fifty queries.
func (it *Item) verify() bool { return ed25519.Verify(it.Key[:], it.signedText(), it.Signature[:]) }

func (it *Item) signedText() (text []byte) {
	if it.Salt != "" {
		text = fmt.Appendf(text, "4:salt%d:%s", len(it.Salt), it.Salt)
	}
	return fmt.Appendf(text, "3:seqi%de1:v%s", it.Seq, it.Value.bencoded)
}

// An ItemRef names an item, by its Key or else by its Hash. A salted item needs
// its Salt either way: the signature covers it, and nodes do not return it.
type ItemRef struct {
	Hash ID
	Key  PublicKey
	Salt string
}

// Target is the hash of the item that r names.
func (r ItemRef) Target() ID {
	if r.Key == (PublicKey{}) {
		return r.Hash
	}
	return sha1.Sum(append(r.Key[:], r.Salt...))
}

// itemIn copies the item out of a put or a reply, and verifies nothing.
func itemIn(b *krpc.Body, salt string) Item {
	it := Item{Value: BencodedValue(b.Value)}
	if b.Key != nil {
		it.Key, it.Salt, it.Seq = PublicKey(b.Key), salt, b.Seq.Value
		copy(it.Signature[:], b.Signature)
	}
	return it
}

// writeTo makes b the arguments of a put, which are views of it.
func (it *Item) writeTo(b *krpc.Body) {
	// anacrolix/dht wants a seq even in an immutable put, and others ignore it.
	b.Value, b.Seq = it.Value.Bencoded(), krpc.Some(it.Seq)
	if it.Mutable() {
		b.Key, b.Signature = it.Key[:], it.Signature[:]
	}
	if it.Salt != "" {
		b.Salt = []byte(it.Salt)
	}
}

func itemFromStore(held *bloomstore.Item) Item {
	return Item{BencodedValue(held.Value), held.PublicKey, string(held.Salt), held.Seq, held.Signature}
}

// forStore leaves the lease and the source to the caller.
func (it *Item) forStore() bloomstore.Item {
	return bloomstore.Item{
		Target: it.Hash(), Value: it.Value.Bencoded(), Mutable: it.Mutable(),
		PublicKey: it.Key, Salt: []byte(it.Salt), Seq: it.Seq, Signature: it.Signature,
	}
}
