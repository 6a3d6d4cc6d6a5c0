package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// python is the interpreter for which Debian installs libtorrent.
const python = "/usr/bin/python3"

//go:embed libtorrent.py
var libtorrentScript string

// listenAddr is where the node under test listens.
func listenAddr() netip.AddrPort { return netip.MustParseAddrPort("127.0.0.1:7001") }

// A contestant is a node under test. All take twinkad's command line: with
// lookup and announce they read one infohash a line, and lookup prints
// "INFOHASH IP:PORT" for each peer as it is found.
type contestant struct {
	cmd    *exec.Cmd
	stdin  io.Writer
	stdout io.Reader
	stderr bytes.Buffer
}

// An invocation says how to run a contestant.
type invocation struct {
	node      string // as named on the command line
	verb      string
	bootstrap netip.AddrPort
	args      []string // after the node's own flags
	core      string   // if not "", it is pinned there
}

// start runs the contestant with a fresh state folder. That, and the twinkad
// that was built, are in the temporary folder that measureAll removes.
func (in invocation) start() (*contestant, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	state, err := os.MkdirTemp("", "state")
	if err != nil {
		return nil, err
	}
	words := strings.Fields(in.node)
	program := words[:1]
	switch words[0] {
	case "twinkad":
		program = []string{filepath.Join(os.TempDir(), "twinkad")}
	case "libtorrent":
		program = []string{python, "-I", "-c", libtorrentScript}
	case "anacrolix", "echo":
		program = []string{self}
	}
	common := []string{in.verb, "--listen", listenAddr().String(), "--bootstrap", in.bootstrap.String()}
	return launch(slices.Concat(program, common, words[1:], in.args), in.core, "TWINKAD_STATE_DIR="+state, roleVariable+"="+words[0])
}

// launch runs a command line, pinned to core unless that is "".
func launch(words []string, core string, env ...string) (c *contestant, err error) {
	if core != "" {
		words = append([]string{"taskset", "-c", core}, words...)
	}
	c = &contestant{cmd: exec.Command(words[0], words[1:]...)}
	c.cmd.Env = append(os.Environ(), env...)
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	c.cmd.Stderr = &c.stderr
	if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if c.stdout, err = c.cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	return c, c.cmd.Start()
}

// stop kills the contestant. If it had ended already its figures mean nothing,
// and the error has what it said.
func (c *contestant) stop() error {
	_ = c.cmd.Process.Kill() // how it ended is seen below
	_ = c.cmd.Wait()
	if status, ok := c.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGKILL {
		return nil
	}
	return fmt.Errorf("the node ended early (%v), saying:\n%s", c.cmd.ProcessState, &c.stderr)
}

// cpuTime is user and system time so far, of all threads.
func (c *contestant) cpuTime() time.Duration {
	// This is how clock_getcpuclockid makes the ID of a process's clock.
	clock := int32(^c.cmd.Process.Pid<<3 | 2)
	var t unix.Timespec
	_ = unix.ClockGettime(clock, &t) // fails only if it has ended, which stop reports
	return time.Duration(t.Nano())
}

func (c *contestant) residentBytes() float64 {
	var size, resident int
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", c.cmd.Process.Pid)) // likewise
	_, _ = fmt.Sscan(string(statm), &size, &resident)
	return float64(resident) * float64(os.Getpagesize())
}
