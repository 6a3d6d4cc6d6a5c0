package node

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

// BenchmarkBacklog shows how answering scales across cores. A live load would
// need cores of its own, so this stops the node, fills its socket with queries,
// and times how soon it has answered them.
func BenchmarkBacklog(b *testing.B) {
	for cores := 1; cores <= runtime.NumCPU(); cores *= 2 {
		b.Run(fmt.Sprint("cores=", cores), func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
			answerBacklogs(b)
		})
	}
}

func answerBacklogs(b *testing.B) {
	const backlog, askers = 100_000, 64
	must := func(errs ...error) {
		if err := errors.Join(errs...); err != nil {
			b.Fatal(err)
		}
	}
	listen := func() *net.UDPConn {
		conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(err)
		b.Cleanup(func() { conn.Close() })
		return conn
	}
	start := func(cfg Config) *Node {
		n, err := Start(cfg)
		must(err)
		b.Cleanup(func() { n.Close() })
		must(n.Ready(b.Context()))
		return n
	}

	socket := listen()
	raw, err := socket.SyscallConn()
	must(err)
	must(raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, backlog<<10) }))
	if err != nil {
		b.Skipf("only root can have a socket hold %d queries: %v", backlog, err)
	}
	server := start(Config{Private: true, Conn: socket})
	for range 2 * kbucket.K {
		start(Config{Private: true, Conn: listen(), Bootstrap: []string{socket.LocalAddr().String()}})
	}
	var from [askers]*net.UDPConn
	for i := range from {
		from[i] = listen()
	}

	random := rand.New(rand.NewPCG(1, 1))
	answered := func() uint64 { return server.Status().Traffic.Answered[krpc.GetPeers] }
	cpuTime := func() time.Duration {
		var t unix.Timespec
		must(unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t))
		return time.Duration(t.Nano())
	}
	var datagram []byte
	var busy time.Duration
	for b.Loop() {
		b.StopTimer()
		all := answered() + backlog
		server.step(func(c *core) {
			for i := range backlog {
				conn := from[i%askers]
				q := krpc.Message{Transaction: []byte("four"), Kind: krpc.Query, Method: krpc.GetPeers, ReadOnly: true}
				q.InfoHash = krpc.Some(kbucket.RandomID(random))
				q.Cookie = c.prove(new([tokenSize]byte), cookieClaim(netip.MustParseAddrPort(conn.LocalAddr().String())))
				datagram = q.Append(datagram[:0])
				if _, err = conn.WriteToUDPAddrPort(datagram, c.endpoints[0].addr); err != nil {
					return
				}
			}
		})
		must(err)
		b.StartTimer()
		busy -= cpuTime()
		for end := time.Now().Add(time.Minute); answered() < all; time.Sleep(2 * time.Millisecond) {
			if time.Now().After(end) {
				b.Fatalf("%d queries were never answered", all-answered())
			}
		}
		busy += cpuTime()
	}
	b.ReportMetric(busy.Seconds()/b.Elapsed().Seconds(), "cores-busy")
	b.ReportMetric(float64(b.N)*backlog/b.Elapsed().Seconds(), "replies/s")
}
