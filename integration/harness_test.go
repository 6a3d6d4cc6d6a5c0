package integration

import (
	"context"
	"crypto/sha1"
	"fmt"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

const (
	// patience bounds a wait that only a fault, or a very busy machine, makes long.
	patience = time.Minute
	// pollInterval is the pause between looks at something that gives no signal.
	pollInterval = 50 * time.Millisecond
)

// The only two loopback addresses that every system has.
func loopback4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }
func loopback6() netip.Addr { return netip.IPv6Loopback() }

// anyPort is a listen address that leaves the port to the system.
func anyPort(host netip.Addr) netip.AddrPort { return netip.AddrPortFrom(host, 0) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// missing skips a test for want of something that CI is bound to have.
func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("needs", what)
	}
	t.Skip("needs", what)
}

// needAddress skips a test unless host is an address of this machine.
func needAddress(t testing.TB, host netip.Addr) {
	t.Helper()
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(anyPort(host)))
	if err != nil {
		missing(t, fmt.Sprintf("the loopback address %v: %v", host, err))
	}
	check(t, conn.Close())
}

// patiently returns a context that ends with the test, or when patience runs out.
func patiently(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// eventually polls until done, and fails the test if patience runs out first.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

// infohash returns a test's nth infohash, the same on every run.
func infohash(t testing.TB, n int) kbucket.ID {
	return sha1.Sum(fmt.Append(nil, t.Name(), n))
}

// openUDP returns a socket on host that is closed when the test ends.
func openUDP(t testing.TB, host netip.Addr) *net.UDPConn {
	t.Helper()
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(anyPort(host)))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func addrOf(conn *net.UDPConn) netip.AddrPort { return conn.LocalAddr().(*net.UDPAddr).AddrPort() }

// reservePeer returns an address to announce to real clients. They will
// connect to it, so it is a port that the test holds and no other program's.
func reservePeer(t testing.TB, host netip.Addr) netip.AddrPort {
	t.Helper()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(anyPort(host)))
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().(*net.TCPAddr).AddrPort()
}
