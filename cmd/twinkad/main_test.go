package main

import (
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/twinkad/twinkad/node"
)

const (
	known   = "c9e15763f722f23e98a29decdfae341b98d53056"
	unknown = "00112233445566778899aabbccddeeff00112233"
)

// confined keeps every command of these tests on loopback, and out of the
// user's state folder.
func confined() []string {
	return []string{"TWINKAD_PRIVATE=true", "TWINKAD_LISTEN=127.0.0.1:0", "TWINKAD_STATE_DIR=", "GORACE=atexit_sleep_ms=0"}
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"twinkad": main})
}

// TestScripts gives each script a network of its own, with $NODE among its
// nodes and $API to ask it through, and an address at which nobody answers, $SILENT.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, confined()...)
			env.Setenv("KNOWN", known)
			env.Setenv("UNKNOWN", unknown)
			env.Setenv("SILENT", silentSocket(t).LocalAddr().String())
			nodes := startNetwork(t, 3)
			env.Setenv("TWINKAD_BOOTSTRAP", strings.Join(nodes, ","))
			env.Setenv("NODE", nodes[0])
			env.Setenv("API", startAPI(t, nodes...))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"same": execBothWays, "status": execWithStatus},
	})
}

// execWithStatus is "status N COMMAND...": like exec, but it must exit with N.
func execWithStatus(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// startNetwork returns the addresses of its nodes.
func startNetwork(t testing.TB, size int) []string {
	t.Helper()
	var addrs []string
	for range size {
		n, err := node.Start(node.Config{
			Private: true, Bootstrap: addrs, Listen: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:0")},
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { n.Close() })
		if err := n.Ready(t.Context()); err != nil {
			t.Fatal(err)
		}
		addrs = append(addrs, n.Addrs()[0].String())
	}
	return addrs
}

func silentSocket(t testing.TB) net.PacketConn {
	t.Helper()
	conn, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestFlagsGoAnywhere(t *testing.T) {
	for typed, want := range map[string]string{
		"":                               "",
		"--version":                      "--version",
		"help lookup":                    "help lookup",
		"lookup a --json b":              "lookup --json -- a b",
		"lookup - --timeout 1s":          "lookup --timeout 1s -- -",
		"lookup a --timeout=1s b":        "lookup --timeout=1s -- a b",
		"lookup a -- --json":             "lookup -- a --json",
		"lookup a --timeout":             "lookup --timeout",
		"lookup a --help":                "lookup --help",
		"lookup --state-dir --private a": "lookup --state-dir",
		"put --salt -1 --salt=--json a":  "put --salt -1 --salt=--json -- a",
		"lookup a —private –rate=5 json": "lookup --private --rate=5 -- a json",
		"put —anonymous":                 "put -- —anonymous",
		"--private announce a --port 1":  "announce --private --port 1 -- a",
	} {
		if got := flagsFirst(newApp(), strings.Fields("twinkad "+typed)); strings.Join(got[1:], " ") != want {
			t.Errorf("%q became %q, want %q", typed, got[1:], want)
		}
	}
}

func TestTheManualHasEveryVerbAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/command-line.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, verb := range newApp().Commands {
		words := []string{"twinkad " + verb.Name}
		for _, flag := range verb.Flags {
			words = append(words, "--"+flag.Names()[0])
		}
		for _, word := range words {
			if !strings.Contains(string(manual), word) {
				t.Errorf("the manual does not mention %q", word)
			}
		}
	}
}
