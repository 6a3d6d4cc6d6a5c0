package httpapi

import (
	"net"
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
