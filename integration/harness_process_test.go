package integration

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"
)

// shownOutput is how much of the end of a program's output a failed test shows.
const shownOutput = 8 << 10

// A process is another program, which runs until its test ends.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	stdin  io.Writer
	exited chan struct{}

	mu     sync.Mutex
	output []byte // standard output and error together
}

func startProcess(t testing.TB, program string, args ...string) *process {
	t.Helper()
	p := &process{t: t, exited: make(chan struct{})}
	cmd := exec.CommandContext(t.Context(), program, args...)
	p.cmd, cmd.Stdout, cmd.Stderr = cmd, p, p
	var err error
	p.stdin, err = cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	go func() {
		defer close(p.exited)
		err = cmd.Wait()
	}()
	t.Cleanup(func() {
		<-p.exited
		if t.Failed() {
			t.Logf("%s (%v) printed:\n%s", program, err, p.output[max(len(p.output)-shownOutput, 0):])
		}
	})
	return p
}

// Write collects the program's output.
func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output = append(p.output, b...)
	return len(b), nil
}

// await waits until a whole line of the output so far matches pattern, and
// returns the text of the pattern's last group.
func (p *process) await(pattern string) string {
	p.t.Helper()
	line := regexp.MustCompile("(?m)" + pattern)
	var match [][]byte
	eventually(p.t, "the program prints "+pattern, func() bool {
		exited := p.hasExited()
		match = line.FindSubmatch(p.wholeLines())
		return match != nil || exited
	})
	if match == nil {
		p.t.Fatal("the program exited without printing", pattern)
	}
	return string(match[len(match)-1])
}

func (p *process) wholeLines() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output[:bytes.LastIndexByte(p.output, '\n')+1]
}

func (p *process) signal(s os.Signal) {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(s))
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
