package system

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/twinkad/twinkad/node/internal/platform"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds a wait that only a fault makes long.
const patience = 30 * time.Second

func loopback() netip.AddrPort { return netip.MustParseAddrPort("127.0.0.1:0") }

// An echo is a machine that sends back what it gets, and keeps a copy.
type echo struct {
	system   *System
	received chan platform.Datagram
	woken    chan time.Time
}

func (e *echo) Receive(batch []platform.Datagram) {
	for _, d := range batch {
		d.Data = bytes.Clone(d.Data)
		e.received <- d
	}
	e.system.Send(batch, func(platform.Datagram, error) {})
}

func (e *echo) Wake() { e.woken <- time.Now() }

func runEcho(t *testing.T, s *System) *echo {
	e := &echo{system: s, received: make(chan platform.Datagram, 1000), woken: make(chan time.Time, 10)}
	s.Run(e)
	t.Cleanup(func() { check(t, s.Close()) })
	return e
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB, addrs ...netip.AddrPort) *System {
	t.Helper()
	s, err := Listen(addrs)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func adopt(t testing.TB, conn net.PacketConn) *System {
	t.Helper()
	s, err := Adopt(conn)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func openUDP(t testing.TB, network, addr string) *net.UDPConn {
	t.Helper()
	conn, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(addr)))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func client(t testing.TB) *net.UDPConn { return openUDP(t, "udp4", "127.0.0.1:0") }

func send(t testing.TB, conn *net.UDPConn, to netip.AddrPort, data []byte) {
	t.Helper()
	_, err := conn.WriteToUDPAddrPort(data, to)
	check(t, err)
}

func receive(t testing.TB, conn *net.UDPConn) ([]byte, netip.AddrPort) {
	t.Helper()
	// Closing, not a deadline, ends the wait: that would hide one left behind.
	defer time.AfterFunc(patience, func() { _ = conn.Close() }).Stop()
	buffer := make([]byte, 2*maxDatagram)
	n, from, err := conn.ReadFromUDPAddrPort(buffer)
	check(t, err)
	return buffer[:n], from
}

// exchange checks that e sees a datagram from conn on the given socket, and
// answers from the address that was asked. It returns the datagram's Local.
func (e *echo) exchange(t *testing.T, conn *net.UDPConn, to netip.AddrPort, socket int) netip.Addr {
	t.Helper()
	send(t, conn, to, []byte("hello"))
	if data, from := receive(t, conn); string(data) != "hello" || from != to {
		t.Fatalf("asked %v; got %q from %v", to, data, from)
	}
	d := <-e.received
	if want := addrPortOf(conn.LocalAddr()); d.Socket != socket || d.Remote != want {
		t.Fatalf("seen on socket %d from %v, want %d from %v", d.Socket, d.Remote, socket, want)
	}
	return d.Local
}

// A wrapper hides that its connection is a *net.UDPConn.
type wrapper struct{ net.PacketConn }

// onEachPath runs test on a loopback system of each kind.
func onEachPath(t *testing.T, test func(*testing.T, *System)) {
	t.Run("own", func(t *testing.T) { test(t, listen(t, loopback())) })
	t.Run("adopted", func(t *testing.T) { test(t, adopt(t, client(t))) })
	t.Run("wrapped", func(t *testing.T) { test(t, adopt(t, wrapper{client(t)})) })
	t.Run("unbatched", func(t *testing.T) {
		udp := client(t)
		s := adopt(t, udp)
		s.conns[0].wire = &plainWire{conn: udp}
		test(t, s)
	})
}

func TestLocalIsTheBoundAddress(t *testing.T) {
	onEachPath(t, func(t *testing.T, s *System) {
		if local := runEcho(t, s).exchange(t, client(t), s.Sockets()[0], 0); local != loopback().Addr() {
			t.Errorf("Local = %v", local)
		}
	})
}

func TestEachSocketAnswersForItself(t *testing.T) {
	s := listen(t, loopback(), netip.MustParseAddrPort("[::ffff:127.0.0.1]:0"), loopback())
	e, conn := runEcho(t, s), client(t)
	for i, addr := range s.Sockets() {
		e.exchange(t, conn, addr, i)
	}
}

func TestLongDatagramsAreDropped(t *testing.T) {
	onEachPath(t, func(t *testing.T, s *System) {
		conn := client(t)
		for _, size := range []int{maxDatagram + 1, maxDatagram, 2 * maxDatagram, 0} {
			send(t, conn, s.Sockets()[0], make([]byte, size))
		}
		runEcho(t, s)
		for _, want := range []int{maxDatagram, 0} {
			if data, _ := receive(t, conn); len(data) != want {
				t.Errorf("got %d bytes back, want %d", len(data), want)
			}
		}
	})
}

// A backlog is shared among readers, so only its order may change.
func TestBacklogArrivesWhole(t *testing.T) {
	const count = 2*batchSize + 3
	onEachPath(t, func(t *testing.T, s *System) {
		conn := client(t)
		for i := range count {
			send(t, conn, s.Sockets()[0], []byte{byte(i)})
		}
		runEcho(t, s)
		var seen [count]bool
		for i := range count {
			data, _ := receive(t, conn)
			if len(data) != 1 || int(data[0]) >= count || seen[data[0]] {
				t.Fatalf("reply %d is %v", i, data)
			}
			seen[data[0]] = true
		}
	})
}

func TestRefusedDatagramsDoNotLoseTheRest(t *testing.T) {
	const count = 2*batchSize + 3
	refused := []byte{0, 5, 6, batchSize, count - 1}
	onEachPath(t, func(t *testing.T, s *System) {
		conn := client(t)
		batch := make([]platform.Datagram, count)
		for i := range batch {
			batch[i] = platform.Datagram{Remote: addrPortOf(conn.LocalAddr()), Data: []byte{byte(i)}}
		}
		for _, i := range refused {
			batch[i].Remote = netip.MustParseAddrPort("[::1]:9") // of the wrong family
		}
		var failed []byte
		s.Send(batch, func(d platform.Datagram, _ error) { failed = append(failed, d.Data[0]) })
		if !bytes.Equal(failed, refused) {
			t.Errorf("failed %v, want %v", failed, refused)
		}
		for i := range byte(count) {
			if slices.Contains(refused, i) {
				continue
			}
			if data, _ := receive(t, conn); data[0] != i {
				t.Fatalf("got datagram %d, want %d", data[0], i)
			}
		}
	})
}

func TestConcurrentSendsKeepTheirSocketsAndData(t *testing.T) {
	s := listen(t, loopback(), loopback())
	const senders, each = 8, 50
	var conns []*net.UDPConn
	var sending sync.WaitGroup
	for sender := range senders {
		conn := client(t)
		conns = append(conns, conn)
		sending.Go(func() {
			var batch []platform.Datagram
			for i := range each {
				socket := i / 3 % 2
				batch = append(batch, platform.Datagram{Socket: socket, Remote: addrPortOf(conn.LocalAddr()), Data: []byte{byte(sender), byte(socket)}})
			}
			s.Send(batch, func(_ platform.Datagram, err error) { t.Error(err) })
		})
	}
	sending.Wait()
	for sender, conn := range conns {
		for range each {
			if data, from := receive(t, conn); int(data[0]) != sender || from != s.Sockets()[data[1]] {
				t.Fatalf("client %d got %v from %v", sender, data, from)
			}
		}
	}
}

func TestFailedListenReleasesItsPorts(t *testing.T) {
	first := listen(t, loopback())
	free, taken := first.Sockets()[0], addrPortOf(client(t).LocalAddr())
	check(t, first.Close())
	if _, err := Listen([]netip.AddrPort{free, taken}); err == nil {
		t.Fatal("bound a port that was taken")
	}
	listen(t, free)
}

func TestAlarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := newSystem(nil), time.Now()
		s.WakeAt(start.Add(-time.Second))
		e := runEcho(t, s)
		expect := func(want time.Duration) {
			t.Helper()
			if got := (<-e.woken).Sub(start); got != want {
				t.Errorf("woken after %v, want %v", got, want)
			}
		}
		expect(0)
		s.WakeAt(start.Add(time.Second))
		s.WakeAt(start.Add(time.Minute))
		expect(time.Minute)
		s.WakeAt(start.Add(time.Hour))
		s.WakeAt(start.Add(2 * time.Minute))
		expect(2 * time.Minute)

		s.WakeAt(start.Add(3 * time.Minute))
		check(t, s.Close())
		time.Sleep(2 * time.Hour)
		if len(e.woken) > 0 {
			t.Error("woken after Close")
		}
	})
}

func TestCloseWaitsForTasksAndStartsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, finished := newSystem(nil), false
		s.Go(func() {
			time.Sleep(time.Minute)
			s.Go(func() { t.Error("a task started during Close") })
			finished = true
		})
		check(t, s.Close())
		if !finished {
			t.Error("Close did not wait")
		}
	})
}

func TestAwait(t *testing.T) {
	s, signal := newSystem(nil), make(chan struct{}, 1)
	ctx, cancel := context.WithCancel(t.Context())
	signal <- struct{}{}
	check(t, s.Await(ctx, signal))
	cancel()
	if err := s.Await(ctx, signal); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestResolveDoesNotMap(t *testing.T) {
	addrs, err := newSystem(nil).Resolve(t.Context(), "127.0.0.1")
	check(t, err)
	if !slices.Equal(addrs, []netip.Addr{loopback().Addr()}) {
		t.Errorf("got %v", addrs)
	}
}

func TestSeedsDiffer(t *testing.T) {
	if first, second := newSystem(nil).Seed(), newSystem(nil).Seed(); first == second {
		t.Errorf("both seeds are %x", first)
	}
}
