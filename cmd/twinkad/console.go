package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// gatherTime is the pause after a write. A line that follows a quiet spell
	// goes out at once; in a flood, a thousand writes a second carry them all.
	gatherTime = time.Millisecond
	// maxBacklog is how much may wait for a slow reader before the work does.
	maxBacklog = 1 << 20
	// lastWords is how long an interrupted command waits for a stalled reader.
	lastWords = 200 * time.Millisecond
)

// A console is standard output and standard error, for many goroutines at
// once. One goroutine does all the writing, so that the progress line is never
// in the way of a result.
type console struct {
	json     bool
	progress progress
	worst    atomic.Int64 // the highest exitStatus of what was reported

	mu       sync.Mutex
	room     sync.Cond // signalled when the backlog is taken, or the command is stopped
	stopped  bool
	out, err []byte

	wake, closing, closed chan struct{}
}

// withConsole runs work, reports its error, and returns the exitStatus of all
// that went wrong. A signal, a closed pipe or a failure of standard output
// cancels work.
func withConsole(parent context.Context, asJSON bool, work func(context.Context, *console) error) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	stopOnSignal(stop)

	c := &console{json: asJSON, wake: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{})}
	c.room.L = &c.mu
	context.AfterFunc(ctx, c.release)
	go c.write(stop)

	c.fail(work(ctx, c))
	close(c.closing)
	select {
	case <-c.closed:
	case <-ctx.Done():
		select {
		case <-c.closed:
		case <-time.After(lastWords):
			c.raise(statusOf(context.Cause(ctx)))
		}
	}
	if status := exitStatus(c.worst.Load()); status != exitDone {
		return status
	}
	return nil
}

// result writes r to standard output: its String, or with --json its fields.
func (c *console) result(r fmt.Stringer) {
	if c.json {
		c.queue(&c.out, jsonLine(r))
	} else {
		c.print(r.String() + "\n")
	}
}

// print writes text to standard output as it is.
func (c *console) print(text string) { c.queue(&c.out, []byte(text)) }

// note writes whole lines to standard error.
func (c *console) note(lines []byte) { c.queue(&c.err, lines) }

// warn reports an error that the command may yet get over.
func (c *console) warn(err error) { c.note(errorLine(err, c.json)) }

// fail reports err, if any, and has the exit status say so.
func (c *console) fail(err error) {
	if isNews(err) {
		c.warn(err)
	}
	c.raise(statusOf(err))
}

func (c *console) raise(status exitStatus) {
	for old := c.worst.Load(); old < int64(status) && !c.worst.CompareAndSwap(old, int64(status)); {
		old = c.worst.Load()
	}
}

func (c *console) queue(stream *[]byte, lines []byte) {
	c.mu.Lock()
	for len(*stream) > maxBacklog && !c.stopped {
		c.room.Wait()
	}
	*stream = append(*stream, lines...)
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// release frees whoever waits on a reader that may never read.
func (c *console) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.room.Broadcast()
}

// take swaps the backlog for two buffers that have been written.
func (c *console) take(out, err []byte) (_, _ []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out, out = out[:0], c.out
	c.err, err = err[:0], c.err
	c.room.Broadcast()
	return out, err
}

func (c *console) write(stop context.CancelCauseFunc) {
	defer close(c.closed)
	var redraw <-chan time.Time
	if isTerminal(os.Stderr) && !c.json {
		redraw = time.Tick(redrawInterval)
	}
	end := func(status exitStatus) {
		c.raise(status)
		stop(status)
	}
	piped := isPipe(os.Stdout)
	var out, messages []byte
	for last, broken := false, false; ; time.Sleep(gatherTime) {
		select {
		case <-redraw:
			c.progress.draw()
			continue
		case <-c.wake:
		case <-c.closing:
			last = true
		}
		c.progress.erase()
		out, messages = c.take(out, messages)
		if len(out) > 0 && !broken {
			if piped {
				redraw = nil // the pipe's reader may now be printing on this terminal
			}
			_, err := os.Stdout.Write(out)
			if broken = err != nil; broken && piped {
				end(exitClosedPipe)
			} else if broken {
				messages = append(messages, errorLine(err, c.json)...)
				end(exitUsage)
			}
		}
		if len(messages) > 0 {
			if _, err := os.Stderr.Write(messages); err != nil && isPipe(os.Stderr) {
				end(exitClosedPipe)
			}
		}
		if last {
			return
		}
	}
}

func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

func errorLine(err error, asJSON bool) []byte {
	text := printable(err.Error())
	if asJSON {
		return jsonLine(map[string]string{"error": text})
	}
	return []byte("twinkad: " + text + "\n")
}

func jsonLine(value any) []byte {
	line, err := json.Marshal(value)
	if err != nil {
		panic(err) // only our own plain structs come here
	}
	return append(line, '\n')
}
