package node

import (
	"sync"

	"github.com/twinkad/twinkad/node/internal/platform"
)

// An outbox is what one step of the core leaves to be done outside the lock.
type outbox struct {
	datagrams []platform.Datagram
	bytes     []byte // behind the datagrams' Data
	errands   []errand
}

// An errand is work that may block or run a caller's code. It gets a goroutine.
type errand func(*Node)

var outboxes = sync.Pool{New: func() any { return new(outbox) }}

func newOutbox() *outbox {
	o, _ := outboxes.Get().(*outbox)
	return o
}

func (o *outbox) release() {
	clear(o.errands)
	o.datagrams, o.bytes, o.errands = o.datagrams[:0], o.bytes[:0], o.errands[:0]
	outboxes.Put(o)
}
