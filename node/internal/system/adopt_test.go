package system

import (
	"errors"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twinkad/twinkad/node/internal/platform"
)

func TestAdoptedConnIsTheCallersAfterClose(t *testing.T) {
	owned, other := client(t), client(t)
	for _, conn := range []net.PacketConn{owned, wrapper{owned}} {
		s := adopt(t, conn)
		runEcho(t, s).exchange(t, other, s.Sockets()[0], 0)
		check(t, s.Close())
		late := platform.Datagram{Remote: addrPortOf(other.LocalAddr()), Data: []byte("late")}
		s.Send([]platform.Datagram{late}, func(_ platform.Datagram, err error) { t.Error(err) })

		send(t, other, s.Sockets()[0], []byte("yours"))
		data, from := receive(t, owned)
		send(t, owned, from, data)
		if data, _ := receive(t, other); string(data) != "yours" {
			t.Errorf("got %q", data)
		}
	}
}

func TestOwnerMayCloseFirst(t *testing.T) {
	owned := client(t)
	s := adopt(t, owned)
	runEcho(t, s)
	check(t, owned.Close())
	check(t, s.Close())
}

// A scriptedConn fails its reads with fault for as long as that is set.
type scriptedConn struct {
	net.PacketConn
	addr     net.Addr
	fault    atomic.Pointer[error]
	reads    atomic.Int64
	arrivals chan net.Addr
	expired  chan struct{}
}

func newScriptedConn() *scriptedConn {
	return &scriptedConn{addr: textAddr("127.0.0.1:1"), arrivals: make(chan net.Addr), expired: make(chan struct{})}
}

// A textAddr is an address of a type that package net does not know.
type textAddr string

func (textAddr) Network() string  { return "udp" }
func (a textAddr) String() string { return string(a) }

func (c *scriptedConn) LocalAddr() net.Addr { return c.addr }

func (c *scriptedConn) WriteTo(b []byte, _ net.Addr) (int, error) { return len(b), nil }

func (c *scriptedConn) SetReadDeadline(t time.Time) error {
	if !t.IsZero() {
		close(c.expired)
	}
	return nil
}

func (c *scriptedConn) ReadFrom([]byte) (int, net.Addr, error) {
	c.reads.Add(1)
	if fault := c.fault.Load(); fault != nil {
		return 0, nil, *fault
	}
	select {
	case from := <-c.arrivals:
		return 1, from, nil
	case <-c.expired:
		return 0, nil, os.ErrDeadlineExceeded
	}
}

func TestReadErrorsNeitherStopNorSpin(t *testing.T) {
	for name, fault := range map[string]error{
		"ECONNREFUSED":  syscall.ECONNREFUSED,
		"WSAECONNRESET": syscall.Errno(10054),
		"WSAEMSGSIZE":   syscall.Errno(10040),
		"WSAENETRESET":  syscall.Errno(10052),
		"deadline":      os.ErrDeadlineExceeded,
		"unknown":       errors.New("unheard of"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				conn := newScriptedConn()
				conn.fault.Store(&fault)
				e := runEcho(t, adopt(t, conn))
				time.Sleep(time.Minute)
				if perSecond := conn.reads.Load() / 60; perSecond > 300 {
					t.Errorf("%d failing reads a second", perSecond)
				}
				conn.fault.Store(nil)
				cleared := time.Now()
				conn.arrivals <- textAddr("127.0.0.1:2")
				<-e.received
				if took := time.Since(cleared); took > longestPause {
					t.Errorf("recovered after %v", took)
				}
			})
		})
	}
}

func TestSendersThatCannotBeAnsweredAreDropped(t *testing.T) {
	conn := newScriptedConn()
	e := runEcho(t, adopt(t, conn))
	for _, from := range []net.Addr{nil, textAddr("pipe"), textAddr("[::1]:2"), textAddr("[::ffff:127.0.0.1]:3")} {
		conn.arrivals <- from
	}
	if d := <-e.received; d.Remote.String() != "127.0.0.1:3" {
		t.Errorf("delivered a datagram from %v", d.Remote)
	}
}

func TestAdoptSaysWhyAConnWillNotDo(t *testing.T) {
	closed, nameless := client(t), newScriptedConn()
	check(t, closed.Close())
	nameless.addr = textAddr("pipe")
	dialled, err := net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(addrPortOf(client(t).LocalAddr())))
	check(t, err)
	defer dialled.Close()
	for want, conn := range map[string]net.PacketConn{"must be open": closed, "not an IP address": nameless, "dialled": dialled} {
		if _, err := Adopt(conn); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
