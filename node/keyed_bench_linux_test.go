package node

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/seal"
)

// BenchmarkKeyedAnswering gives an open node and a keyed one the same queries
// over loopback, by turns, and compares their replies per CPU second. Each is
// one of nine, and one query in eight is for a key that it holds.
func BenchmarkKeyedAnswering(b *testing.B) {
	keys := []NetworkKey{NewNetworkKey()}
	open, keyed := newQueryLoad(b, Config{Private: true}), newQueryLoad(b, Config{NetworkKeys: keys})
	keyed.sealer, _ = seal.New(keys, [32]byte{1})
	runtime.LockOSThread() // so that this thread's time is the load's
	defer runtime.UnlockOSThread()
	for b.Loop() {
		open.run()
		keyed.run()
	}
	b.ReportMetric(open.rate(), "open-replies/cpu-s")
	b.ReportMetric(keyed.rate(), "keyed-replies/cpu-s")
	b.ReportMetric(100*keyed.rate()/open.rate(), "keyed-%-of-open")
}

const heldByServer = 1000

type queryLoad struct {
	b       *testing.B
	conn    *ipv4.PacketConn
	server  net.Addr
	sealer  *seal.Sealer // nil for an open node
	cookie  []byte
	random  *rand.Rand
	in, out []ipv4.Message

	replies int
	cpu     time.Duration
}

func newQueryLoad(b *testing.B, config Config) *queryLoad {
	l := &queryLoad{b: b, random: rand.New(rand.NewPCG(1, 1))}
	config.Listen = []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:0")}
	var server *Node
	for range 9 {
		n, err := Start(config)
		l.check(err)
		b.Cleanup(func() { n.Close() })
		server = n
		l.check(n.Ready(b.Context()))
		config.Bootstrap = append(config.Bootstrap, n.Addrs()[0].String())
	}
	for i := range heldByServer {
		_, err := server.Announce(b.Context(), Announcement{InfoHash: Twin(ID{byte(i), byte(i >> 8)}), Port: 7})
		l.check(err)
	}
	conn, err := net.ListenPacket("udp4", "127.0.0.1:0")
	l.check(err)
	b.Cleanup(func() { conn.Close() })
	l.conn, l.server = ipv4.NewPacketConn(conn), net.UDPAddrFromAddrPort(server.Addrs()[0])
	for range 128 {
		l.in = append(l.in, ipv4.Message{Buffers: [][]byte{make([]byte, 2048)}})
		l.out = append(l.out, ipv4.Message{Buffers: [][]byte{nil}, Addr: l.server})
	}
	return l
}

func (l *queryLoad) check(err error) {
	if err != nil {
		l.b.Fatal(err)
	}
}

func (l *queryLoad) rate() float64 { return float64(l.replies) / l.cpu.Seconds() }

// othersTime is the CPU time of every thread but this one.
func (l *queryLoad) othersTime() time.Duration {
	var process, thread unix.Timespec
	l.check(errors.Join(unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &process), unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &thread)))
	return time.Duration(process.Nano() - thread.Nano())
}

// run keeps the server busy for a fifth of a second. It spins, to spare the
// server the cost of waking it.
func (l *queryLoad) run() {
	before, end := l.othersTime(), time.Now().Add(time.Second/5)
	for waiting := 0; time.Now().Before(end) || waiting > 0 && time.Since(end) < time.Second; {
		if time.Now().Before(end) {
			waiting += l.send(len(l.out) - waiting)
		}
		n, err := l.conn.ReadBatch(l.in, unix.MSG_DONTWAIT)
		if !errors.Is(err, unix.EAGAIN) {
			l.check(err)
			for _, m := range l.in[:n] {
				l.take(m.Buffers[0][:m.N])
			}
			waiting -= n
		}
	}
	l.cpu += l.othersTime() - before
}

func (l *queryLoad) send(count int) int {
	if count == 0 {
		return 0
	}
	q := krpc.Message{Transaction: []byte("four"), Kind: krpc.Query, Method: krpc.GetPeers, Version: []byte(clientVersion), Cookie: l.cookie, ReadOnly: true}
	now := time.Now()
	for _, m := range l.out[:count] {
		q.InfoHash = krpc.Some(kbucket.RandomID(l.random))
		if i := l.random.IntN(8 * heldByServer); i < heldByServer {
			q.InfoHash.Value = Twin(ID{byte(i), byte(i >> 8)})
		}
		if m.Buffers[0] = q.Append(m.Buffers[0][:0]); l.sealer != nil {
			m.Buffers[0] = l.sealer.Seal(m.Buffers[0][:0], m.Buffers[0], now)
		}
	}
	sent, err := l.conn.WriteBatch(l.out[:count], 0)
	l.check(err)
	return sent
}

// take checks one reply in 64. To check them all would leave the server idle.
func (l *queryLoad) take(datagram []byte) {
	if l.replies++; l.replies%64 != 1 {
		return
	}
	var err error
	if l.sealer != nil {
		datagram, _, err = l.sealer.Open(datagram, time.Now())
	}
	var m krpc.Message
	if l.check(errors.Join(err, m.Decode(datagram))); m.Kind != krpc.Reply {
		l.b.Fatalf("the server said %q", datagram)
	}
	l.cookie = bytes.Clone(m.Cookie)
}
