package httpapi

import (
	"net"
	"net/http"
	"time"
)

// An impatientListener gives each write a deadline of its own. One for the
// whole reply would cut off a lookup that waits in the node's queue.
type impatientListener struct{ net.Listener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return impatientConn{conn.(halfCloser)}, nil
}

// A halfCloser lets the server deliver a refusal of what it has not read.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

type impatientConn struct{ halfCloser }

func (c impatientConn) Write(b []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(idleTimeout)); err != nil {
		return 0, err
	}
	return c.halfCloser.Write(b)
}

// An impatientReply does the same for a reply that waits for nothing but its
// reader. An HTTP/2 caller can stall one while it goes on reading the connection.
type impatientReply struct {
	http.ResponseWriter
	renewed time.Time
}

func (w *impatientReply) Write(b []byte) (int, error) {
	// Each renewal is a message to the connection's goroutine.
	if now := time.Now(); now.Sub(w.renewed) > time.Second {
		w.renewed = now
		if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(now.Add(idleTimeout)); err != nil {
			return 0, err
		}
	}
	return w.ResponseWriter.Write(b)
}
