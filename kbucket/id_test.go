package kbucket

import (
	"math/big"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestIDText(t *testing.T) {
	const digits = "c9e15763f722f23e98a29decdfae341b98d53056"
	var id ID
	if err := id.UnmarshalText([]byte(strings.ToUpper(digits))); err != nil {
		t.Fatal(err)
	}
	for _, wrong := range []string{"", digits[1:], digits + "00", "g" + digits[1:]} {
		if id.UnmarshalText([]byte(wrong)) == nil {
			t.Errorf("%q passes for an ID", wrong)
		}
	}
	if text, err := id.MarshalText(); err != nil || string(text) != digits || id.String() != digits {
		t.Errorf("%s came back as %s and %s: %v", digits, text, id, err)
	}
}

func TestDistanceAgainstBigIntegers(t *testing.T) {
	distance := func(a, b ID) *big.Int {
		return new(big.Int).Xor(new(big.Int).SetBytes(a[:]), new(big.Int).SetBytes(b[:]))
	}
	rapid.Check(t, func(t *rapid.T) {
		rng := newRand(rapid.Uint64().Draw(t, "seed"))
		a := RandomID(rng)
		for depth := range idBits + 1 {
			x := a.RandomAt(depth, rng)
			y := x.RandomAt(rng.IntN(idBits+1), rng)
			if shared := idBits - distance(a, x).BitLen(); shared != depth || a.SharedBits(x) != depth {
				t.Fatalf("%v and %v share %d bits; SharedBits says %d, want %d", a, x, shared, a.SharedBits(x), depth)
			}
			if got, want := a.CompareDistance(x, y), distance(a, x).Cmp(distance(a, y)); got != want {
				t.Fatalf("%v.CompareDistance(%v, %v) = %d, want %d", a, x, y, got, want)
			}
			if depth < idBits && distance(a, a.Flip(depth)).Cmp(new(big.Int).Lsh(big.NewInt(1), uint(idBits-1-depth))) != 0 {
				t.Fatalf("%v.Flip(%d) = %v", a, depth, a.Flip(depth))
			}
		}
	})
}

func TestBEP42Vectors(t *testing.T) {
	for address, digits := range map[string]string{
		"124.31.75.21": "5fbfbff10c5d6a4ec8a88e4c6ab4c28b95eee401",
		"21.75.31.124": "5a3ce9c14e7a08645677bbd1cfe7d8f956d53256",
		"65.23.51.170": "a5d43220bc8f112a3d426c84764f8c2a1150e616",
		"84.124.73.14": "1b0321dd1bb1fe518101ceef99462b947a01ff41",
		"43.213.53.83": "e56f6cbf5b7c4be0237986d5243b87aa6d51305a",
		// The BEP has no IPv6 vector. This is the CRC32C of a0010508052308d3.
		"2001:db8:85a3:8d3::1": "b5124b8b00000000000000000000000000000005",
	} {
		ip := netip.MustParseAddr(address)
		id, err := ParseID(digits)
		if err != nil {
			t.Fatal(err)
		}
		for bit := range idBits {
			other, free := id.Flip(bit), 21 <= bit && bit < idBits-3
			if other.ValidFor(ip) != free {
				t.Errorf("%v with bit %d flipped: valid for %v = %v", id, bit, ip, !free)
			}
			if bit < 21 && other.BoundTo(ip) != id {
				t.Errorf("%v.BoundTo(%v) = %v, want %v", other, ip, other.BoundTo(ip), id)
			}
		}
		if !id.ValidFor(ip) || !id.ValidFor(netip.MustParseAddr("10.0.0.1")) {
			t.Errorf("%v should be valid for %v, and on a LAN", id, ip)
		}
	}
}
