package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/twinkad/twinkad/node"
)

const (
	// MaxConnections leaves the node some of a low limit on open files.
	MaxConnections = 1000
	// maxSurplus more are let in, to be told why they are refused.
	maxSurplus = 100
	// A connection that has asked nothing for quietEnough gives way to a new one.
	// A client sends its request as soon as it has connected.
	quietEnough = 250 * time.Millisecond
)

// A door keeps a server's connections within the limit.
type door struct {
	serving sync.WaitGroup

	mu      sync.Mutex
	open    map[net.Conn]*visit
	surplus int
}

// A visit is a connection that has been let in.
type visit struct {
	surplus bool
	quiet   time.Time // since when; zero during a request
}

type visitKey struct{}

func (d *door) enter(ctx context.Context, conn net.Conn) context.Context {
	d.serving.Add(1)
	d.mu.Lock()
	defer d.mu.Unlock()
	full := func() bool { return len(d.open)-d.surplus >= MaxConnections }
	if full() {
		d.closeQuietest()
	}
	v := &visit{surplus: full()}
	if v.surplus && d.surplus == maxSurplus {
		conn.Close()
	} else if d.open[conn] = v; v.surplus {
		d.surplus++
	}
	return context.WithValue(ctx, visitKey{}, v)
}

func (d *door) closeQuietest() {
	var quietest net.Conn
	since := time.Now().Add(-quietEnough)
	for conn, v := range d.open {
		if !v.quiet.IsZero() && v.quiet.Before(since) {
			quietest, since = conn, v.quiet
		}
	}
	if quietest != nil {
		d.shut(quietest)
	}
}

func (d *door) shut(conn net.Conn) {
	conn.Close()
	if d.open[conn].surplus {
		d.surplus--
	}
	delete(d.open, conn)
}

func (d *door) note(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		defer d.serving.Done()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch v := d.open[conn]; {
	case v == nil: // the door has closed it
	case state == http.StateClosed:
		d.shut(conn)
	case state == http.StateActive:
		v.quiet = time.Time{}
	default:
		v.quiet = time.Now()
	}
}

// Admit is for a request that has passed its server's guard. It refuses one whose
// connection is past the limit, and has that closed after the reply.
func Admit(w http.ResponseWriter, r *http.Request) error {
	if v, ok := r.Context().Value(visitKey{}).(*visit); ok && v.surplus {
		w.Header().Set("Connection", "close")
		return fmt.Errorf("%w: %d connections are in use; try again", node.ErrLimit, MaxConnections)
	}
	return nil
}
