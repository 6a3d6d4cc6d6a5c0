package node_test

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/internal/contacts"
	"github.com/twinkad/twinkad/node/internal/state"
)

// prefill saves count records in a cache of the network that onLoopback founds.
func prefill[T any](b *testing.B, count int, cache func(*state.Folder) *state.Cache[T], record func(kbucket.ID) T) node.Config {
	cfg, random := onLoopback(b.TempDir()), rand.New(rand.NewPCG(1, 2))
	folder, err := state.Serve(cfg.StateDir, state.Network{Kind: state.Private})
	mustSucceed(b, err)
	err = cache(folder).Save(func(add func(T)) bool {
		add(record(kbucket.RandomID(random)))
		count--
		return count > 0
	})
	mustSucceed(b, errors.Join(err, folder.Close()))
	return cfg
}

func millionHeld(b *testing.B) node.Config {
	now, peer := time.Now(), netip.MustParseAddrPort("10.0.0.1:6881")
	return prefill(b, 1_000_000, func(f *state.Folder) *state.Cache[bloomstore.Record] { return &f.Peers },
		func(id kbucket.ID) bloomstore.Record {
			return bloomstore.Record{Key: id, Peer: peer, Stamp: now, TTL: time.Hour}
		})
}

// timeStart times work on a node from before its start, and not its Close.
func timeStart(b *testing.B, cfg node.Config, work func(*node.Node)) {
	for b.Loop() {
		n, err := node.Start(cfg)
		mustSucceed(b, err)
		work(n)
		b.StopTimer()
		mustSucceed(b, n.Close())
		b.StartTimer()
	}
}

func BenchmarkSavedReadyWithAMillionHeld(b *testing.B) {
	timeStart(b, millionHeld(b), func(n *node.Node) {
		if err := n.Ready(b.Context()); err != nil || n.Status().Store.Keys != 1_000_000 {
			b.Fatal(err, n.Status().Store)
		}
	})
}

func BenchmarkSavedReadyWithAMillionKept(b *testing.B) {
	cfg, all := onLoopback(b.TempDir()), make([]node.Announcement, node.MaxKept)
	for i := range all {
		all[i] = numbered(i)
	}
	n := startSaved(b, cfg)
	mustSucceed(b, errors.Join(n.Keep(all...), n.Close()))
	timeStart(b, cfg, func(n *node.Node) { mustSucceed(b, n.Ready(b.Context())) })
}

func BenchmarkSavedStartWithAFullContactCache(b *testing.B) {
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	mustSucceed(b, err)
	defer silent.Close()
	now, addr, position := time.Now(), netip.MustParseAddrPort(silent.LocalAddr().String()), uint32(0)
	cfg := prefill(b, contacts.MaxEntries, func(f *state.Folder) *state.Cache[contacts.Entry] { return &f.Contacts },
		func(id kbucket.ID) contacts.Entry {
			binary.BigEndian.PutUint32(id[:], position) // in order, as a node saves them
			position += math.MaxUint32 / contacts.MaxEntries
			return contacts.Entry{Contact: kbucket.Contact{ID: id, Addr: addr}, Seen: now}
		})
	cfg.ReadOnly = true
	timeStart(b, cfg, func(*node.Node) {})
}

// It also reports the longest that a caller waited for the node meanwhile.
func BenchmarkSavedCloseWithAMillionHeld(b *testing.B) {
	cfg := millionHeld(b)
	var longest time.Duration
	for i := 0; b.Loop(); i++ {
		b.StopTimer()
		n := startSaved(b, cfg)
		_, err := n.Announce(b.Context(), numbered(i))
		mustSucceed(b, err)
		closed := make(chan error, 1)
		b.StartTimer()
		go func() { closed <- n.Close() }()
		for len(closed) == 0 {
			began := time.Now()
			n.Announcements()
			longest = max(longest, time.Since(began))
			time.Sleep(100 * time.Microsecond)
		}
		mustSucceed(b, <-closed)
	}
	b.ReportMetric(longest.Seconds()*1000, "ms-longest-wait")
}

func BenchmarkSavedTenThousandKeeps(b *testing.B) {
	const count = 10_000
	for name, callers := range map[string]int{"batched": 1, "64 callers": 64, "all at once": count} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				n := startSaved(b, onLoopback(b.TempDir()))
				calls := make(chan []node.Announcement, count)
				var call []node.Announcement
				for i := range count {
					if call = append(call, numbered(i)); callers > 1 || i == count-1 {
						calls <- call
						call = nil
					}
				}
				close(calls)
				var all sync.WaitGroup
				for range callers {
					all.Go(func() {
						for call := range calls {
							mustSucceed(b, n.Keep(call...))
						}
					})
				}
				all.Wait()
				mustSucceed(b, n.Close())
			}
		})
	}
}
