package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/twinkad/twinkad/internal/swarm"
	"github.com/twinkad/twinkad/krpc"
)

// joinTime lets a server fill its routing table from a swarm that is healthy and near.
const joinTime = 3 * time.Second

// withServer starts node on one core, lets it join, and hands it to use with a
// load on another core.
func withServer(node string, use func(*contestant, *load) (figures, error)) (figures, error) {
	core, err := takeOneCore()
	if err != nil {
		return nil, err
	}
	s, err := startSwarm(swarm.Model{Nodes: 100_000, Seed: 1, MedianRTT: time.Millisecond})
	if err != nil {
		return nil, err
	}
	l, err := newLoad()
	if err != nil {
		return nil, err
	}
	c, err := invocation{node: node, verb: "serve", bootstrap: s.Router(), core: core}.start()
	if err != nil {
		return nil, err
	}
	time.Sleep(joinTime)
	taken, err := use(c, l)
	return taken, errors.Join(err, c.stop())
}

// takeOneCore pins this process to one core, and returns another.
func takeOneCore() (other string, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return "", err
	}
	if allowed.Count() < 2 {
		return "", errors.New("the node and its load need a core each, and there is only one")
	}
	var cores []string
	for core := 0; len(cores) < 2; core++ {
		if allowed.IsSet(core) {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	if err := exec.Command("taskset", "-a", "-p", "-c", cores[1], strconv.Itoa(os.Getpid())).Run(); err != nil {
		return "", fmt.Errorf("pinning the load to core %s: %w", cores[1], err)
	}
	runtime.GOMAXPROCS(1)
	return cores[0], nil
}

func defineServe(flags *flag.FlagSet) func(string) (figures, error) {
	length := flags.Duration("time", 5*time.Second, "length of the timed run")
	return func(node string) (figures, error) {
		return withServer(node, func(c *contestant, l *load) (figures, error) {
			if _, err := l.run(time.Second, publicMix); err != nil {
				return nil, err
			}
			start, cpu := time.Now(), c.cpuTime()
			t, err := l.run(*length, publicMix)
			return figures{
				"replies_per_cpu_s": float64(t.replies) / (c.cpuTime() - cpu).Seconds(),
				"replies_per_s":     float64(t.replies) / time.Since(start).Seconds(),
				"answered_pct":      percent(t.replies, t.replies+t.refused+t.lost),
				"eight_nodes_pct":   percent(t.fullNodes, t.wantedNodes),
				"with_peers_pct":    percent(t.withPeers, t.replies),
				"resident_mb":       c.residentBytes() / 1e6,
			}, err
		})
	}
}

// publicMix is mostly misses, as at a public node, over a set of live torrents.
func publicMix() (job, bool) {
	const liveTorrents = 50_000
	live := swarm.Mix(rand.Uint64N(liveTorrents))
	switch n := rand.N(100); {
	case n < 10:
		return job{method: krpc.Ping}, true
	case n < 45:
		return job{method: krpc.FindNode, key: rand.Uint64()}, true
	case n < 80:
		return job{method: krpc.GetPeers, key: rand.Uint64()}, true
	case n < 90:
		return job{method: krpc.GetPeers, key: live}, true
	default:
		return job{method: krpc.AnnouncePeer, key: live}, true
	}
}

func defineStore(flags *flag.FlagSet) func(string) (figures, error) {
	keys := flags.Int("keys", 1_000_000, "infohashes to announce, with one peer each")
	limit := flags.Duration("time", 5*time.Minute, "most time for writing them, and again for reading")
	return func(node string) (figures, error) {
		return withServer(node, func(c *contestant, l *load) (figures, error) {
			idle, start := c.residentBytes(), time.Now()
			wrote, err := l.run(*limit, eachKey(krpc.AnnouncePeer, *keys))
			if err != nil {
				return nil, err
			}
			took := time.Since(start)
			read, err := l.run(*limit, eachKey(krpc.GetPeers, *keys))
			return figures{
				"bytes_per_key":   (c.residentBytes() - idle) / float64(wrote.written),
				"announces_per_s": float64(wrote.written) / took.Seconds(),
				"read_back_pct":   percent(read.withPeers, *keys),
				"idle_mb":         idle / 1e6,
			}, err
		})
	}
}

// eachKey gives one job for each of count distinct infohashes.
func eachKey(method krpc.Method, count int) func() (job, bool) {
	n := 0
	return func() (job, bool) {
		n++
		return job{method: method, key: swarm.Mix(uint64(n))}, n <= count
	}
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(whole) }
