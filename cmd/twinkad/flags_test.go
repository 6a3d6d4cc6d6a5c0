package main

import (
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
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
		"512": 0, "4096B": 4096, "1048576": 1 << 20, "256MiB": 256 << 20, "256m": 256 << 20, "64Mi": 64 << 20, "2 GB": 2e9, "1.5GiB": 3 << 29,
		"": 0, "0": 0, "-1M": 0, "MiB": 0, "1BB": 0, "1,5G": 0, "NaN": 0, "1e30": 0,
	} {
		if got, err := parseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestNumbersAndTimes(t *testing.T) {
	for text, want := range map[string]string{"010": "10", "  5\r": "5", "0": "", "-1": "", "0x10": "", "1,000": ""} {
		checkValue(t, new(positive), text, want)
	}
	for text, want := range map[string]string{"10s": "10s", "  1H": "1h0m0s", "2d": "48h0m0s", "0": "0s", "10": "", "-1s": "", "1.5d": ""} {
		checkValue(t, new(span), text, want)
	}
}

// checkValue wants an error if want is empty.
func checkValue(t *testing.T, value cli.Generic, text, want string) {
	t.Helper()
	if err := value.Set(text); (err != nil) != (want == "") || err == nil && value.String() != want {
		t.Errorf("%q: got %v, %v; want %q", text, value, err, want)
	}
}

// It only reads the flags: a node that started here would join the public network.
func TestAnEmptyFlagNeverMeansThePublicRouters(t *testing.T) {
	for _, flag := range ownNodeFlags(viaFlag()) {
		name := variable(flag.Names()[0])[0]
		t.Setenv(name, "")
		os.Unsetenv(name)
	}
	check := func(flags string, refused bool) {
		t.Helper()
		app := &cli.App{Commands: []*cli.Command{{Name: "verb", Flags: nodeFlags(), Action: func(c *cli.Context) error {
			_, err := nodeConfig(c, 0)
			return err
		}}}}
		if err := app.Run(flagsFirst(app, strings.Fields("twinkad verb "+flags))); (err != nil) != refused {
			t.Errorf("%q: %v", flags, err)
		}
	}
	for flags, refused := range map[string]bool{
		"--bootstrap=": true, "--via=": true,
		"": false, "--bootstrap= --private": false, "--via= --private": false, "--via= --bootstrap=127.0.0.1": false,
	} {
		check(flags, refused)
	}
	// The flag overrides its variable, whatever that holds.
	for _, flag := range []string{"bootstrap", "via"} {
		for _, inherited := range []string{"127.0.0.1", ""} {
			t.Setenv(variable(flag)[0], inherited)
			check("--"+flag+"=", true)
			check("-- --"+flag+"=", false)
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
