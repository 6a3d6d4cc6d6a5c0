//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
)

// A process is a command that a test talks to while it runs.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr io.ReadCloser
	out, err       *bufio.Reader
}

func start(t testing.TB, args ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // turns a hang into a failure
	p := &process{t: t, cmd: exec.CommandContext(ctx, "twinkad", args...)}
	p.cmd.Env = confined()
	// These fail only when asked twice, or out of descriptors, as Start then does.
	p.stdin, _ = p.cmd.StdinPipe()
	p.stdout, _ = p.cmd.StdoutPipe()
	p.stderr, _ = p.cmd.StderrPipe()
	p.out, p.err = bufio.NewReader(p.stdout), bufio.NewReader(p.stderr)
	t.Cleanup(func() { cancel(); _ = p.cmd.Wait() })
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return p
}

// await reads up to a line that matches pattern, and returns its last group.
func (p *process) await(stream *bufio.Reader, pattern string) string {
	p.t.Helper()
	for {
		line, err := stream.ReadString('\n')
		if err != nil {
			p.t.Fatalf("waiting for %q: %v", pattern, err)
		}
		if match := regexp.MustCompile(pattern).FindStringSubmatch(line); match != nil {
			return match[len(match)-1]
		}
	}
}

func (p *process) signal(s os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
}

// exits checks the exit status, and returns the rest of standard error.
func (p *process) exits(want exitStatus) string {
	p.t.Helper()
	messages, _ := io.ReadAll(p.err)
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != int(want) {
		p.t.Fatalf("got %v, want %v\n%s", err, want, messages)
	}
	return string(messages)
}

func (p *process) exitsQuietly(want exitStatus) {
	p.t.Helper()
	if messages := p.exits(want); messages != "" {
		p.t.Fatalf("it said %q", messages)
	}
}

func TestServeAnnounceAndLookUp(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--json", "--memory-limit", "16MiB")
	addr := server.await(server.err, `"msg":"listening","addr":"(.+?)"`)

	announcer := start(t, "announce", "--bootstrap", addr, "--port", "7000", "-")
	fmt.Fprintln(announcer.stdin, known)
	announcer.await(announcer.out, "^"+known+" 1 copy")
	announcer.stdin.Close()

	// The peer comes while standard input is still open.
	seeker := start(t, "lookup", "--bootstrap", addr, "-")
	fmt.Fprintln(seeker.stdin, known)
	seeker.await(seeker.out, "^"+known+" 127.0.0.1:7000")
	seeker.signal(os.Interrupt)
	seeker.exitsQuietly(exitInterrupted)

	announcer.signal(os.Interrupt)
	announcer.exitsQuietly(exitDone)
	server.signal(syscall.SIGTERM)
	server.await(server.err, `"msg":"stopping"`)
	server.exits(exitDone)
}

// As under timeout(1), which sends its signal twice.
func TestABurstOfSignalsIsOneStop(t *testing.T) {
	t.Parallel()
	server := start(t, "serve")
	server.await(server.err, "listening")
	for began := time.Now(); time.Since(began) < echoSpan/20; {
		_ = server.cmd.Process.Signal(syscall.SIGTERM) // it may be gone already
	}
	server.exits(exitDone)
}

func TestAHangUpIsACleanStop(t *testing.T) {
	t.Parallel()
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("under nohup, the commands would ignore it too")
	}
	server := start(t, "serve", "--json")
	addr := server.await(server.err, `"msg":"listening","addr":"(.+?)"`)
	announcer := start(t, "announce", "--bootstrap", addr, "--port", "7000", "--once", "-")
	fmt.Fprintln(announcer.stdin, known)
	announcer.await(announcer.out, "1 copy")
	announcer.signal(syscall.SIGHUP)
	announcer.exitsQuietly(exitHungUp)
	server.signal(syscall.SIGHUP)
	server.exits(exitDone)
}

func TestAClosedPipeEndsTheCommand(t *testing.T) {
	t.Parallel()
	p := start(t, "announce", "--bootstrap", startNetwork(t, 1)[0], "--port", "7000", "-")
	p.stdout.Close()
	fmt.Fprintln(p.stdin, known)
	p.exitsQuietly(exitClosedPipe)
}

// As in "twinkad lookup - 2>&1 | head", when there is nothing but complaints.
func TestAClosedPipeOnStandardErrorEndsTheCommand(t *testing.T) {
	t.Parallel()
	p := start(t, "lookup", "-")
	p.stderr.Close()
	fmt.Fprintln(p.stdin, "nonsense")
	p.exits(exitClosedPipe)
}

func TestInterruptEndsACommandWhoseReaderHasStalled(t *testing.T) {
	t.Parallel()
	p := start(t, "lookup", "-")
	// Nobody reads the complaints, which are several times what a pipe holds.
	// Once this write is over, most of them have been made.
	fmt.Fprint(p.stdin, strings.Repeat(strings.Repeat("?", 79)+"\n", 4000))
	p.signal(os.Interrupt)
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != int(exitInterrupted) {
		t.Fatalf("got %v, want %v", err, exitInterrupted)
	}
}

func TestAnnounceOutwaitsAnOutage(t *testing.T) {
	t.Parallel()
	socket := silentSocket(t)
	args := []string{"announce", "--bootstrap", socket.LocalAddr().String(), "--port", "7000", "--timeout", "50ms"}

	impatient := start(t, append(args, known)...)
	impatient.await(impatient.err, "still trying")
	impatient.signal(os.Interrupt)
	impatient.await(impatient.err, "1 infohash never stored")
	impatient.exits(exitUnreachable)

	// With its input closed all along, it must still be there to see the end.
	p := start(t, append(args, "-")...)
	fmt.Fprintln(p.stdin, known+"\n"+unknown)
	p.stdin.Close()
	p.await(p.err, "still trying")
	n, err := node.Start(node.Config{Conn: socket, Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	if first, second := p.await(p.out, `^(\w+) 1 copy`), p.await(p.out, `^(\w+) 1 copy`); first == second {
		t.Errorf("%s was printed twice", first)
	}
	p.signal(syscall.SIGTERM)
	if messages := p.exits(exitDone); strings.Contains(messages, "still trying") {
		t.Errorf("it said so twice: %s", messages)
	}
}
