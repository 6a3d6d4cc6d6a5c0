package main

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/twinkad/twinkad/internal/swarm"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// The numbers of BEP 15, and the peers that each announce asks for.
const (
	trackerProtocol                = 0x41727101980
	trackerConnect, trackerListing = 0, 1
	wantedPeers                    = 50
)

func trackerAddr() netip.AddrPort { return netip.MustParseAddrPort("127.0.0.1:7002") }

func defineTracker(flags *flag.FlagSet) func(string) (figures, error) {
	torrents := flags.Int("torrents", 1000, "torrents that the clients are spread over")
	clients := flags.Int("clients", 100_000, "clients, each on a host of its own")
	length := flags.Duration("time", 15*time.Second, "length of the timed run; twinkad looks each torrent up again every 10 s")
	return func(node string) (figures, error) {
		if *torrents < 1 || *clients < *torrents || *clients > sourceHosts {
			return nil, fmt.Errorf("want at least a client for each torrent, and at most %d", sourceHosts)
		}
		core, err := takeOneCore()
		if err != nil {
			return nil, err
		}
		crowd, err := newCrowd(*clients, *torrents)
		if err != nil {
			return nil, err
		}
		c, err := startTracker(node, core, *torrents)
		if err != nil {
			return nil, err
		}
		taken, err := crowd.measure(c, *length)
		return taken, errors.Join(err, c.stop())
	}
}

// startTracker runs opentracker, or twinkad as a keyed network of one.
func startTracker(name, core string, torrents int) (*contestant, error) {
	folder, err := os.MkdirTemp("", "tracker")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(folder, "settings")
	if name != "opentracker" {
		err := os.WriteFile(path, []byte(node.NewNetworkKey().Line()), 0o600)
		if err != nil {
			return nil, err
		}
		args := []string{"--network-key-file", path, "--tracker", trackerAddr().String()}
		return invocation{node: name, verb: "serve", bootstrap: listenAddr(), args: args, core: core}.start()
	}
	// Debian's build tracks only the torrents on a list. A worker of its own
	// makes UDP faster than its default, the event loop.
	var list strings.Builder
	for n := range torrents {
		fmt.Fprintln(&list, torrentHash(n))
	}
	settings := fmt.Sprintf("listen.udp.workers 1\nlisten.udp %s\ntracker.rootdir %s\naccess.whitelist list\n", trackerAddr(), folder)
	err = errors.Join(os.Chmod(folder, 0o755),
		os.WriteFile(filepath.Join(folder, "list"), []byte(list.String()), 0o644), os.WriteFile(path, []byte(settings), 0o644))
	if err != nil {
		return nil, err
	}
	return launch([]string{name, "-f", path}, core)
}

func torrentHash(n int) kbucket.ID { return swarm.Widen(swarm.Mix(uint64(n))) }

// A crowd is the clients of a UDP tracker. A request's transaction is its client's index.
type crowd struct {
	conn        *ipv4.PacketConn
	sources     [][]byte
	connections []uint64
	torrents    int

	sent, announced, peers int
}

func newCrowd(clients, torrents int) (*crowd, error) {
	conn, err := listenAsMany(0)
	if err != nil {
		return nil, err
	}
	c := &crowd{conn: ipv4.NewPacketConn(conn), connections: make([]uint64, clients), torrents: torrents}
	for n := range clients {
		c.sources = append(c.sources, sendAs(swarm.HostAddr(swarm.MaxHosts-1-n)))
	}
	return c, nil
}

func (c *crowd) measure(tracker *contestant, length time.Duration) (figures, error) {
	time.Sleep(time.Second) // for it to start
	clients := len(c.sources)
	// Each client connects, and then announces for the first time.
	if err := c.run(time.Minute, func() (int, bool) { return c.sent % clients, c.sent < 2*clients }); err != nil {
		return nil, err
	}
	if c.announced == 0 {
		return nil, errors.New("it answered no announce")
	}
	c.sent, c.announced, c.peers = 0, 0, 0
	start, cpu := time.Now(), tracker.cpuTime()
	err := c.run(length, func() (int, bool) { return rand.N(clients), true })
	return figures{
		"announces_per_cpu_s": float64(c.announced) / (tracker.cpuTime() - cpu).Seconds(),
		"announces_per_s":     float64(c.announced) / time.Since(start).Seconds(),
		"answered_pct":        percent(c.announced, c.sent),
		"peers_each":          float64(c.peers) / float64(c.announced),
		"resident_mb":         tracker.residentBytes() / 1e6,
	}, err
}

// run keeps inFlight requests outstanding, from the clients that next names.
func (c *crowd) run(limit time.Duration, next func() (client int, ok bool)) error {
	in, out, to := newBatch(inFlight), newBatch(inFlight), net.UDPAddrFromAddrPort(trackerAddr())
	waiting, heard := 0, time.Now()
	for end := heard.Add(limit); ; {
		now, queued := time.Now(), 0
		if now.Sub(heard) > giveUp {
			waiting, heard = 0, now
		}
		for ; waiting < inFlight && now.Before(end); waiting++ {
			client, ok := next()
			if !ok {
				break
			}
			m := &out[queued]
			m.Buffers[0], m.OOB, m.Addr = c.request(m.Buffers[0][:0], client), c.sources[client], to
			queued++
			c.sent++
		}
		if err := writeAll(c.conn, out[:queued]); err != nil || waiting == 0 {
			return err
		}
		n, err := c.conn.ReadBatch(in, unix.MSG_DONTWAIT)
		if err != nil && !errors.Is(err, unix.EAGAIN) {
			return err
		}
		for _, m := range in[:max(n, 0)] {
			c.receive(m.Buffers[0][:m.N])
			waiting, heard = max(waiting-1, 0), now
		}
	}
}

func (c *crowd) request(dst []byte, client int) []byte {
	be := binary.BigEndian
	if c.connections[client] == 0 {
		return be.AppendUint32(be.AppendUint32(be.AppendUint64(dst, trackerProtocol), trackerConnect), uint32(client))
	}
	hash := torrentHash(client % c.torrents)
	dst = be.AppendUint32(be.AppendUint32(be.AppendUint64(dst, c.connections[client]), trackerListing), uint32(client))
	dst = append(append(dst, hash[:]...), make([]byte, 56)...)
	be.PutUint64(dst[64:], 1<<20) // bytes left
	return be.AppendUint16(be.AppendUint32(dst, wantedPeers), 6881)
}

func (c *crowd) receive(reply []byte) {
	be := binary.BigEndian
	switch {
	case len(reply) == 16 && be.Uint32(reply) == trackerConnect:
		c.connections[be.Uint32(reply[4:])%uint32(len(c.connections))] = be.Uint64(reply[8:])
	case len(reply) >= 20 && be.Uint32(reply) == trackerListing:
		c.announced++
		c.peers += (len(reply) - 20) / kbucket.IPv4.AddrSize()
	}
}
