package system

import (
	"context"
	"runtime"

	"github.com/twinkad/twinkad/node/internal/platform"
)

// maxCrew is about where the machine's lock, held for a seventh of a query's
// time, would keep more readers waiting.
const maxCrew = 7

// A forkedWire is a wire that several goroutines can read, each through a fork
// of its own.
type forkedWire interface {
	wire
	fork() forkedWire
	// poll is read, but returns nothing if nothing is waiting.
	poll() ([]platform.Datagram, error)
}

// A crew lends a connection more cores while its reader cannot keep up. Its
// members sleep otherwise, since one reader with full batches is cheapest.
type crew struct {
	conn    *conn
	wire    forkedWire
	machine platform.Machine
	life    context.Context
	spawn   func(func())
	backlog chan struct{}
	hired   int
}

// summon wakes a member, or adds one. Only the reader calls it.
func (c *crew) summon() {
	select {
	case c.backlog <- struct{}{}:
	default:
		if c.hired < min(runtime.GOMAXPROCS(0)-1, maxCrew) {
			c.hired++
			c.spawn(c.work)
		}
	}
}

// work takes batches for as long as they are full.
func (c *crew) work() {
	wire := c.wire.fork()
	for {
		batch, _ := wire.poll() // a lasting error is the reader's to deal with
		full := len(batch) == batchSize
		c.conn.hand(batch, c.machine)
		if full && c.life.Err() == nil {
			continue
		}
		select {
		case <-c.backlog:
		case <-c.life.Done():
			return
		}
	}
}
