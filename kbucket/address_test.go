package kbucket

import (
	"net/netip"
	"strings"
	"testing"
)

func TestScopeAtTheEdgesOfEachRange(t *testing.T) {
	for want, addresses := range map[Scope]string{
		Unusable: "0.0.0.0 0.255.255.255 224.0.0.0 240.0.0.1 255.255.255.255 :: ::2 ::ffff:192.0.2.1 ::ffff:127.0.0.1 fe80::1 fe80::1%eth0 febf::1 ff02::1",
		Loopback: "127.0.0.0 127.255.255.255 ::1",
		Local: "10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 169.254.0.1 172.16.0.0 172.31.255.255 192.168.0.1 " +
			"fc00:: fdff::1 fec0:: feff::1",
		Global: "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.0.1 169.255.0.1 " +
			"172.15.255.255 172.32.0.0 192.167.0.1 192.169.0.1 192.0.2.1 223.255.255.255 2001:db8::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := ScopeOf(netip.MustParseAddr(address)); got != want {
				t.Errorf("ScopeOf(%s) = %v, want %v", address, got, want)
			}
		}
	}
	if got := ScopeOf(netip.Addr{}); got != Unusable {
		t.Errorf("the zero address has scope %v", got)
	}
}

func TestCompactForms(t *testing.T) {
	const id = "abcdefghij0123456789"
	for _, test := range []struct{ addr, compact, family, subnet string }{
		{"192.0.2.1:6881", "\xc0\x00\x02\x01\x1a\xe1", "IPv4", "192.0.2.0/24"},
		{"[2001:db8:0:1:2::3]:4", "\x20\x01\x0d\xb8\x00\x00\x00\x01\x00\x02\x00\x00\x00\x00\x00\x03\x00\x04", "IPv6", "2001:db8:0:1::/64"},
		{"[::ffff:192.0.2.1]:0", "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\xc0\x00\x02\x01\x00\x00", "IPv6", "::/64"},
	} {
		c := Contact{ID([]byte(id)), netip.MustParseAddrPort(test.addr)}
		compact, f := c.AppendCompact(nil), FamilyOf(c.Addr.Addr())
		if string(compact) != id+test.compact || len(compact) != f.ContactSize() || f.String() != test.family {
			t.Errorf("%s is %v, and encodes as %q", test.addr, f, compact)
		}
		if got, ok := ParseContact(compact); !ok || got != c {
			t.Errorf("%s came back as %v", test.addr, got)
		}
		if got := Subnet(c.Addr.Addr()); got.String() != test.subnet {
			t.Errorf("%s is in subnet %v, want %s", test.addr, got, test.subnet)
		}
	}
	for size := range 50 {
		if _, ok := ParseContact(make([]byte, size)); ok != (size == 26 || size == 38) {
			t.Errorf("ParseContact of %d bytes reports %v", size, ok)
		}
	}
}
