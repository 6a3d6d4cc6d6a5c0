//go:build unix

package node_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
)

// A test runs itself again as a child, which it tells apart by these.
const childDir, childRun = "NODE_TEST_CHILD_DIR", "NODE_TEST_CHILD_RUN"

func child(t *testing.T, dir string, run int) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // turns a hang into a failure
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childDir+"="+dir, fmt.Sprint(childRun, "=", run), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// writeUntilKilled keeps announcements and withdraws some, and says what has
// been acknowledged. Each line is one write, so it arrives whole or not at all.
func writeUntilKilled(t *testing.T, dir string) {
	const writers, perRun = 4, 100_000
	run, _ := strconv.Atoi(os.Getenv(childRun))
	fmt.Println("starting 0")
	n := startSaved(t, onLoopback(dir))
	var all sync.WaitGroup
	for w := range writers {
		all.Go(func() {
			for i := run*perRun + w; i < (run+1)*perRun; i += writers {
				mustSucceed(t, n.Keep(numbered(i)))
				if i%3 > 0 {
					fmt.Println("kept", i)
					continue
				}
				mustSucceed(t, n.Withdraw(t.Context(), numbered(i).InfoHash))
				fmt.Println("withdrawn", i)
			}
		})
	}
	all.Wait()
}

func TestAHundredKillsLoseNothingAcknowledged(t *testing.T) {
	if dir := os.Getenv(childDir); dir != "" {
		writeUntilKilled(t, dir)
		return
	}
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	want := map[node.Announcement]bool{}
	for run := range 100 {
		cmd := child(t, dir, run)
		out, _ := cmd.StdoutPipe() // it fails only as Start then does
		mustSucceed(t, cmd.Start())
		// One in five dies as it opens the folder, the first among them.
		trigger, delay := 2, time.Duration(random.IntN(5000))*time.Microsecond
		if run%5 == 0 {
			trigger = 1
		}
		for lines, count := bufio.NewScanner(out), 1; lines.Scan(); count++ {
			if count == trigger {
				time.AfterFunc(delay, func() { _ = cmd.Process.Kill() })
			}
			what, number, _ := strings.Cut(lines.Text(), " ")
			if i, err := strconv.Atoi(number); err != nil {
				t.Errorf("run %d: %s", run, lines.Text())
			} else if what != "starting" {
				want[numbered(i)] = what == "kept"
			}
		}
		if err := cmd.Wait(); cmd.ProcessState.Exited() {
			t.Fatalf("run %d ended by itself: %v", run, err)
		}
	}
	got := map[node.Announcement]bool{}
	for _, a := range keptBy(startSaved(t, onLoopback(dir))) {
		got[a] = true
	}
	for a, kept := range want {
		if got[a] != kept {
			t.Errorf("%v: kept is %v, though the opposite was acknowledged", a, got[a])
		}
	}
	if len(want) < 80 {
		t.Errorf("only %d writes were acknowledged", len(want))
	}
}

// The disk is filled by a limit on the size of files, which holds for a whole process.
func TestFullDiskGivesErrors(t *testing.T) {
	dir := os.Getenv(childDir)
	if dir == "" {
		if out, err := child(t, t.TempDir(), 0).CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	var roomy syscall.Rlimit
	mustSucceed(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	full := syscall.Rlimit{Cur: 16, Max: roomy.Max}
	n := startSaved(t, onLoopback(dir))
	for i := range 2 { // before there is a ledger, and after
		mustSucceed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &full))
		if err := n.Keep(numbered(100 + i)); !errors.Is(err, node.ErrState) || !errors.Is(err, syscall.EFBIG) {
			t.Errorf("Keep: %v", err)
		}
		if i > 0 && !errors.Is(n.Withdraw(t.Context(), numbered(0).InfoHash), node.ErrState) {
			t.Error("Withdraw did not fail")
		}
		mustSucceed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
		mustSucceed(t, n.Keep(numbered(i)))
	}
	_, err := n.Announce(t.Context(), numbered(2))
	mustSucceed(t, err)
	inMemory := keptBy(n)
	mustSucceed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &full))
	if err := n.Close(); !errors.Is(err, node.ErrState) {
		t.Errorf("Close: %v", err)
	}
	mustSucceed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	if onDisk := keptBy(startSaved(t, onLoopback(dir))); len(inMemory) != 2 || !slices.Equal(inMemory, onDisk) {
		t.Errorf("in memory %v, on disk %v", inMemory, onDisk)
	}
}
