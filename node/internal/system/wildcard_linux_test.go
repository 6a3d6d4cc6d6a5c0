package system

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/twinkad/twinkad/node/internal/platform"
)

// isolated reports whether this process has a network namespace of its own,
// with only loopback in it. If not, it runs the test again in one, so that
// wildcard sockets are never open to a real network.
func isolated(t *testing.T) bool {
	const marker = "TWINKAD_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		raiseLoopback(t)
		return true
	}
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
	}
	output, err := again.CombinedOutput()
	exit, ran := errors.AsType[*exec.ExitError](err)
	if err != nil && (!ran || exit.ExitCode() == exitNoNamespace) && os.Getenv("CI") != "true" {
		t.Skipf("needs a network namespace with IPv6, which this user cannot make: %v %s", err, output)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// exitNoNamespace is the status of a test process whose namespace is of no
// use: some systems grant one and withhold the right to configure it.
const exitNoNamespace = 77

func raiseLoopback(t *testing.T) {
	lo, err := unix.NewIfreq("lo")
	check(t, err)
	lo.SetUint16(unix.IFF_UP)
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM, 0)
	if err != nil || unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo) != nil {
		os.Exit(exitNoNamespace)
	}
	check(t, unix.Close(fd))
}

func wildcards(port uint16) []netip.AddrPort {
	return []netip.AddrPort{netip.AddrPortFrom(netip.IPv4Unspecified(), port), netip.AddrPortFrom(netip.IPv6Unspecified(), port)}
}

func TestWildcardsAnswerFromTheAddressAsked(t *testing.T) {
	if !isolated(t) {
		return
	}
	for _, s := range []*System{listen(t, netip.AddrPort{}), listen(t, netip.AddrPortFrom(netip.Addr{}, 6881)), adopt(t, openUDP(t, "udp", "[::]:0"))} {
		port := s.Sockets()[0].Port()
		if port == 0 || !slices.Equal(s.Sockets(), wildcards(port)) {
			t.Fatalf("sockets are %v", s.Sockets())
		}
		e := runEcho(t, s)
		v4, v6 := client(t), openUDP(t, "udp6", "[::1]:0")
		for _, asked := range []string{"127.0.0.1", "127.3.4.5", "::1", "127.0.0.2"} {
			addr, conn, socket := netip.MustParseAddr(asked), v4, 0
			if addr.Is6() {
				conn, socket = v6, 1
			}
			if local := e.exchange(t, conn, netip.AddrPortFrom(addr, port), socket); local != addr {
				t.Errorf("Local = %v, want %v", local, addr)
			}
		}
	}
}

func TestAdoptedWildcardsShowTheirFamilies(t *testing.T) {
	if !isolated(t) {
		return
	}
	for _, c := range []struct {
		system *System
		want   []netip.AddrPort
	}{
		{adopt(t, openUDP(t, "udp4", "0.0.0.0:1001")), wildcards(1001)[:1]},
		{adopt(t, openUDP(t, "udp6", "[::]:1002")), wildcards(1002)[1:]},
		{adopt(t, openUDP(t, "udp", "0.0.0.0:1003")), wildcards(1003)},
	} {
		if !slices.Equal(c.system.Sockets(), c.want) {
			t.Errorf("sockets are %v, want %v", c.system.Sockets(), c.want)
		}
	}
	e := runEcho(t, adopt(t, wrapper{openUDP(t, "udp", "[::]:1004")}))
	e.exchange(t, client(t), netip.MustParseAddrPort("127.0.0.1:1004"), 0)
	e.exchange(t, openUDP(t, "udp6", "[::1]:0"), netip.MustParseAddrPort("[::1]:1004"), 1)
}

func TestPortTakenInIPv6IsAnError(t *testing.T) {
	if !isolated(t) {
		return
	}
	openUDP(t, "udp6", "[::]:6881")
	if _, err := Listen([]netip.AddrPort{netip.AddrPortFrom(netip.Addr{}, 6881)}); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("got %v", err)
	}
	openUDP(t, "udp4", "0.0.0.0:6881")
}

func TestOnlyTheSendersAddressIsAllocated(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("sync.Pool drops entries at random under the race detector")
	}
	if !isolated(t) {
		return
	}
	s := listen(t, netip.AddrPort{})
	c, self := s.conns[0], netip.AddrPortFrom(loopback().Addr(), s.Sockets()[0].Port())
	batch := []platform.Datagram{{Remote: self, Local: self.Addr(), Data: []byte("hello")}}
	failed := func(_ platform.Datagram, err error) { t.Error(err) }
	allocs := testing.AllocsPerRun(100, func() {
		s.Send(batch, failed)
		if got, err := c.wire.read(); err != nil || len(c.admit(got)) != 1 {
			t.Errorf("read %v, %v", got, err)
		}
	})
	if allocs > 2 {
		t.Errorf("%v allocations a datagram, want only x/net's UDPAddr and its IP", allocs)
	}
}
