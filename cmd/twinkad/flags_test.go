package main

import (
	"net/netip"
	"path/filepath"
	"runtime"
	"testing"
)

func TestListenAddresses(t *testing.T) {
	everywhere := netip.AddrPortFrom(netip.Addr{}, 7000)
	for text, want := range map[string]netip.AddrPort{
		"7000":           everywhere,
		":7000":          everywhere,
		"127.0.0.1":      netip.MustParseAddrPort("127.0.0.1:6881"),
		"127.0.0.1:7000": netip.MustParseAddrPort("127.0.0.1:7000"),
		"0.0.0.0:7000":   netip.MustParseAddrPort("0.0.0.0:7000"),
		"::1":            netip.MustParseAddrPort("[::1]:6881"),
		"[::1]":          netip.MustParseAddrPort("[::1]:6881"),
		"[::]:7000":      netip.MustParseAddrPort("[::]:7000"),
	} {
		if got, err := parseListen(text, servePort); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"4096": 4096, "256MiB": 256 << 20, "256m": 256 << 20, "64Mi": 64 << 20, "2 GB": 2e9, "1.5GiB": 3 << 29,
		"": 0, "0": 0, "-1M": 0, "MiB": 0, "1BB": 0, "1,5G": 0, "NaN": 0, "1e30": 0,
	} {
		if got, err := parseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestDefaultStateDir(t *testing.T) {
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		t.Skip("these are the XDG folders")
	}
	home := t.TempDir()
	for _, c := range []struct{ home, xdg, want string }{
		{home, "", filepath.Join(home, ".local/state/twinkad")},
		{home, "relative", filepath.Join(home, ".local/state/twinkad")},
		{"", home, filepath.Join(home, "twinkad")},
		{"", "", ""},
		{"/", "", ""},
		{filepath.Join(home, "missing"), "", ""},
	} {
		t.Setenv("HOME", c.home)
		t.Setenv("XDG_STATE_HOME", c.xdg)
		if got := defaultStateDir(); got != c.want {
			t.Errorf("HOME=%q XDG_STATE_HOME=%q: got %q, want %q", c.home, c.xdg, got, c.want)
		}
	}
}
