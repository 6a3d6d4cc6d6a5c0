package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

// startAPI returns the URL of a read-only node, which changes no count of copies.
func startAPI(t testing.TB, bootstrap ...string) string {
	t.Helper()
	loopback := netip.MustParseAddrPort("127.0.0.1:0")
	n, err := node.Start(node.Config{Private: true, ReadOnly: true, Bootstrap: bootstrap, Listen: []netip.AddrPort{loopback}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Close() })
	server, err := httpapi.Start(n, httpapi.Config{Addr: loopback})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server.URL()
}

// execBothWays is "same N ARGUMENT...": twinkad must exit with N and print the
// same, alone and through $API.
func execBothWays(ts *testscript.TestScript, _ bool, args []string) {
	run := func(via string) string {
		status := 0
		if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("twinkad", append(args[1:], "--via="+via)...)); ok {
			status = exit.ExitCode()
		}
		return fmt.Sprintf("%d\n%s--\n%s", status, ts.ReadFile("stdout"), ts.ReadFile("stderr"))
	}
	if alone, via := run(""), run(ts.Getenv("API")); alone != via || !strings.HasPrefix(via, args[0]+"\n") {
		ts.Fatalf("alone: %s\nwith --via: %s", alone, via)
	}
}

func TestNothingPrivateGoesToAPublicNode(t *testing.T) {
	t.Parallel()
	public := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/status" {
			t.Errorf("it was asked for %s", r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"network":"public"}`)
	}))
	defer public.Close()

	torrent := filepath.Join(t.TempDir(), "private.torrent")
	if err := os.WriteFile(torrent, []byte("d4:infod6:lengthi1e4:name1:a12:piece lengthi16384e6:pieces20:aaaaaaaaaaaaaaaaaaaa7:privatei1eee"), 0o600); err != nil {
		t.Fatal(err)
	}
	for target, want := range map[string]string{torrent: "marked private", known: "on the public one"} {
		cmd := exec.CommandContext(t.Context(), "twinkad", "announce", "--via", public.URL, "--port", "7000", target)
		cmd.Env = confined()
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != int(exitUsage) || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v, %s", target, cmd.ProcessState, out)
		}
	}
}

func TestViaTakesWhatHTTPTakes(t *testing.T) {
	for text, want := range map[string]string{
		"7000": "127.0.0.1:7000", ":7000": "127.0.0.1:7000", "localhost": "localhost:6880", "::1": "[::1]:6880",
		"[::1]:7000": "[::1]:7000", "https://node.example": "https://node.example",
	} {
		if got := viaAddress(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
