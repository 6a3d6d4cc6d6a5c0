package node_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// BenchmarkLoopback times announces and lookups through real sockets, on a
// private network in this process: one at a time, and thousands at once.
func BenchmarkLoopback(b *testing.B) {
	for _, hosts := range []int{3, 20} {
		var bootstrap []string
		start := func(readOnly bool) *node.Node {
			n, err := node.Start(node.Config{
				Private: true, ReadOnly: readOnly, Bootstrap: bootstrap,
				Listen: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:0")},
			})
			if err != nil {
				b.Fatal(err)
			}
			b.Cleanup(func() { n.Close() })
			if err := n.Ready(b.Context()); err != nil {
				b.Fatal(err)
			}
			return n
		}
		bootstrap = []string{start(false).Addrs()[0].String()}
		for range hosts - 1 {
			start(false)
		}
		client := start(true)
		announce := func(key node.ID) error {
			_, err := client.Announce(b.Context(), node.Announcement{InfoHash: key, Port: 6881})
			return err
		}
		lookup := func(key node.ID) (err error) {
			for _, err = range client.Lookup(b.Context(), key) { //nolint:revive // only the last value can be an error
			}
			return err
		}
		for _, atOnce := range []int{1, 4096} {
			name := fmt.Sprintf("/hosts=%d/at-once=%d", hosts, atOnce)
			b.Run("announce"+name, func(b *testing.B) { timeCalls(b, client, atOnce, announce) })
			b.Run("lookup"+name, func(b *testing.B) { timeCalls(b, client, atOnce, lookup) })
		}
	}
}

func timeCalls(b *testing.B, client *node.Node, atOnce int, call func(node.ID) error) {
	b.ReportAllocs()
	before, keys := client.Status().Traffic, rand.New(rand.NewPCG(1, 1))
	var calls errgroup.Group
	calls.SetLimit(atOnce)
	for range b.N {
		key := kbucket.RandomID(keys)
		calls.Go(func() error { return call(key) })
	}
	if err := calls.Wait(); err != nil {
		b.Fatal(err)
	}
	after := client.Status().Traffic
	b.ReportMetric(float64(after.Queries-before.Queries)/float64(b.N), "queries/op")
	b.ReportMetric(float64(after.Replies-before.Replies)/float64(b.N), "replies/op")
}
