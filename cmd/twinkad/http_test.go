//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node/httpapi"
)

func startServer(t testing.TB, args ...string) (server *process, url string) {
	t.Helper()
	server = start(t, append([]string{"serve", "--http", "0"}, args...)...)
	return server, server.await(server.err, `url=(http://127.0.0.1:\d+)`)
}

func TestServeKeepsWhatItIsHanded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	token := filepath.Join(dir, "token")
	if err := os.WriteFile(token, []byte("a-token-for-this-test\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--token-file", token, "--state-dir", filepath.Join(dir, "state")}
	server, url := startServer(t, flags...)

	stranger := start(t, "status", "--via", url)
	stranger.await(stranger.err, "--token-file")
	stranger.exits(exitUsage)

	// The result comes while standard input is still open.
	announcer := start(t, "announce", "--via", url, "--token-file", token, "--port", "7000", "-")
	fmt.Fprintln(announcer.stdin, known)
	announcer.await(announcer.out, "^"+known+" 1 copy")
	announcer.stdin.Close()
	announcer.exitsQuietly(exitDone)

	server.signal(syscall.SIGKILL)
	server.exits(-1)

	server, url = startServer(t, flags...)
	start(t, "withdraw", "--via", url, "--token-file", token, known).exitsQuietly(exitDone)
	server.signal(syscall.SIGTERM)
	server.exits(exitDone)
}

func TestAWholeListIsRegisteredBeforeAnyIsStored(t *testing.T) {
	t.Parallel()
	const size = 2 * maxReadAhead
	url := startAPI(t, silentSocket(t).LocalAddr().String())
	start(t, "status", "--via", url).exitsQuietly(exitUnreachable)

	p := start(t, "announce", "--via", url, "--port", "7000", "-")
	if _, err := p.stdin.Write(targetList(size)); err != nil {
		t.Fatal(err)
	}
	awaitKept(t, url, size)
	p.signal(os.Interrupt)
	p.exits(exitInterrupted)

	p = start(t, "announce", "--via", url, "--port", "7000", "--timeout", "1s", known)
	p.exits(exitUnreachable)
}

func awaitKept(t testing.TB, url string, size int) {
	t.Helper()
	client, err := httpapi.NewClient(url, httpapi.Token{})
	for status := (httpapi.Status{}); err == nil && status.Announcements < size; time.Sleep(5 * time.Millisecond) {
		status, err = client.Status(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	client.Close()
}

func TestTheDemoStaysUpForItsPage(t *testing.T) {
	t.Parallel()
	demo := start(t, "demo", "--http", "0")
	words := strings.Fields(demo.await(demo.out, `Open (http://\S+ and look up \w+)`))
	seeker := start(t, "lookup", "--via", words[0], words[len(words)-1])
	seeker.await(seeker.out, fmt.Sprint("127.0.0.1:", demoPort))
	demo.signal(os.Interrupt)
	demo.exitsQuietly(exitDone)
}

// BenchmarkHandOver times announce --via until it has printed every first
// round, and until the server had them all on disk. The server is one of three
// hosts of a private network.
func BenchmarkHandOver(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var registered time.Duration
			for b.Loop() {
				_, url := startServer(b, "--state-dir", b.TempDir(), "--bootstrap", startNetwork(b, 2)[0])
				var out bytes.Buffer
				cmd := exec.CommandContext(b.Context(), "twinkad", "announce", "--via", url, "--port", "7000", "-")
				cmd.Env, cmd.Stdin, cmd.Stdout = confined(), bytes.NewReader(targetList(size)), &out
				began := time.Now()
				if err := cmd.Start(); err != nil {
					b.Fatal(err)
				}
				awaitKept(b, url, size)
				registered += time.Since(began)
				if err := cmd.Wait(); err != nil || bytes.Count(out.Bytes(), []byte("\n")) != size {
					b.Fatalf("%d lines, %v", bytes.Count(out.Bytes(), []byte("\n")), err)
				}
			}
			b.ReportMetric(registered.Seconds()/float64(b.N), "s/registered")
		})
	}
}
