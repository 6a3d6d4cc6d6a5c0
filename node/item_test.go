package node_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/twinkad/twinkad/node"
)

func signingKey(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func textValue(s string) node.Value { return node.BytesValue([]byte(s)) }

func publicKey(t *testing.T, digits string) (key node.PublicKey) {
	if err := key.UnmarshalText([]byte(digits)); err != nil {
		t.Fatal(err)
	}
	return key
}

func TestBEP44Vectors(t *testing.T) {
	key := publicKey(t, "77ff84905a91936367c01360803104f92432fcd904a43511876df5cdf3e7e548")
	for _, v := range []struct{ salt, hash, signature string }{
		{"", "4a533d47ec9c7d95b1ad75f576cffc641853b750", "305ac8aeb6c9c151fa120f120ea2cfb923564e11552d06a5d856091e5e853cff" +
			"1260d3f39e4999684aa92eb73ffd136e6f4f3ecbfda0ce53a1608ecd7ae21f01"},
		{"foobar", "411eba73b6f087ca51a3795d9c8c938d365e32c1", "6834284b6b24c3204eb2fea824d82f88883a3d95e8b4a21b8c0ded553d17d17d" +
			"df9a8a7104b1258f30bed3787e6cb896fca78c58f8e03b5f18f14951a87d9a08"},
	} {
		item := node.Item{Value: textValue("Hello World!"), Key: key, Salt: v.salt, Seq: 1}
		if _, err := hex.Decode(item.Signature[:], []byte(v.signature)); err != nil {
			t.Fatal(err)
		}
		if err := item.Check(); err != nil || item.Hash().String() != v.hash {
			t.Errorf("salt %q: hash %s, error %v", v.salt, item.Hash(), err)
		}
		if item.Seq++; item.Check() == nil {
			t.Errorf("salt %q: the signature also fits another seq", v.salt)
		}
	}
	immutable := node.Item{Value: textValue("Hello World!")}
	if got := immutable.Hash().String(); got != "e5f96f6f38320f0f33959cb4d3d656452117aadb" {
		t.Errorf("immutable hash %s", got)
	}
}

func TestBEP46Vectors(t *testing.T) {
	key := publicKey(t, "8543d3e6115f0f98c944077a4493dcd543e49c739fd998550a1f614ab36ed63e")
	for salt, want := range map[string]string{"": "cc3f9d90b572172053626f9980ce261a850d050b", "n": "59ee7c2cb9b4f7eb1986ee2d18fd2fdb8a56554f"} {
		if got := (node.ItemRef{Key: key, Salt: salt}).Target(); got.String() != want {
			t.Errorf("salt %q: %s, want %s", salt, got, want)
		}
	}
}

func TestTorrentValue(t *testing.T) {
	infohash := node.ID([]byte("abcdefghij0123456789"))
	for encoding, want := range map[string]bool{
		string(node.TorrentValue(infohash).Bencoded()): true,
		"d2:ih20:abcdefghij01234567894:name1:xe":       true,
		"d2:ih3:abce":                                  false,
		"20:abcdefghij0123456789":                      false,
		"de":                                           false,
	} {
		if got, ok := node.BencodedValue([]byte(encoding)).Torrent(); ok != want || ok && got != infohash {
			t.Errorf("%s: %s, %v", encoding, got, ok)
		}
	}
}

func TestBytesComeBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 0, node.MaxBytes).Draw(t, "data")
		item := node.Item{Value: node.BytesValue(data)}
		if got, ok := item.Value.Bytes(); !ok || !bytes.Equal(got, data) || item.Check() != nil {
			t.Fatalf("got %q, %v, %v", got, ok, item.Check())
		}
	})
	for _, encoding := range []string{"i7e", "l1:ae", "d1:a1:be", ""} {
		if got, ok := node.BencodedValue([]byte(encoding)).Bytes(); ok {
			t.Errorf("%q reads as the bytes %q", encoding, got)
		}
	}
}

func TestUnfitDraftsAreRefusedWithTheCause(t *testing.T) {
	n, key := newStage(t, 1, 1, node.Config{}).hosts[0], signingKey(1)
	for _, c := range []struct {
		draft node.Draft
		want  error
		says  string
	}{
		{node.Draft{Value: textValue(strings.Repeat("x", 997))}, node.ErrTooLarge, "limit is 996"},
		{node.Draft{Value: node.BencodedValue([]byte("l" + strings.Repeat("0:", 500) + "e"))}, node.ErrTooLarge, "limit is 1000"},
		{node.Draft{Value: textValue("x"), Key: key, Salt: strings.Repeat("s", 65)}, node.ErrTooLarge, "limit is 64"},
		{node.Draft{}, node.ErrConfig, "missing"},
		{node.Draft{Value: node.BencodedValue([]byte("d1:b0:1:a0:e"))}, node.ErrConfig, "canonical"},
		{node.Draft{Value: textValue("x"), Salt: "s"}, node.ErrConfig, "signing key"},
		{node.Draft{Value: textValue("x"), Key: key[:32]}, node.ErrConfig, "32 bytes"},
		{node.Draft{Value: textValue("x"), Key: key, Seq: new(int64(-1))}, node.ErrConfig, "seq is -1"},
		{node.Draft{Value: textValue("x"), Key: key, Seq: new(int64(3)), CAS: new(int64(3))}, node.ErrConfig, "cas is 3"},
		{node.Draft{Value: textValue("x"), Key: key, CAS: new(int64(1<<63 - 1))}, node.ErrConflict, "no seq comes after"},
	} {
		if _, _, err := n.Publish(t.Context(), c.draft); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %v with %q", err, c.want, c.says)
		}
	}
}
