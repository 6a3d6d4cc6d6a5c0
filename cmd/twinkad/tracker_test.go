//go:build unix

package main

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func TestServeAsATracker(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--tracker", "0")
	entry := server.await(server.err, `msg=listening addr=(\S+)`)
	addr := server.await(server.err, `tracker" addr=(127\.0\.0\.1:\d+)`)

	response, err := http.Get("http://" + addr + "/announce?port=7000&info_hash=" + strings.Repeat("%ab", 20))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), "5:peers0:") {
		t.Fatalf("the tracker said %q", body)
	}
	seeker := start(t, "lookup", "--bootstrap", entry, strings.Repeat("ab", 20))
	seeker.await(seeker.out, " 127.0.0.1:7000")

	for value, want := range map[string]string{"udp://" + addr + "/announce": "in use", "70000": `--tracker "70000"`} {
		if said := start(t, "serve", "--tracker", value).exits(exitUsage); !strings.Contains(said, want) {
			t.Errorf("--tracker %s: it said %q", value, said)
		}
	}
	server.signal(syscall.SIGTERM)
	server.exits(exitDone)
}
