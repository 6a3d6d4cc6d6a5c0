// Package webtest lets an HTTP server be tested in virtual time.
package webtest

import (
	"context"
	"net"
)

// Pipes is a [net.Listener] in memory.
type Pipes chan net.Conn

// A pipeEnd has CloseWrite, as a TCP connection has.
type pipeEnd struct{ net.Conn }

func (pipeEnd) CloseWrite() error { return nil }

func (p Pipes) Addr() net.Addr { return new(net.TCPAddr) }
func (p Pipes) Close() error   { close(p); return nil }

func (p Pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// Dial suits [net/http.Transport.DialContext]. It never fails.
func (p Pipes) Dial(context.Context, string, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	p <- pipeEnd{theirs}
	return ours, nil
}
