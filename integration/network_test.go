package integration

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// peerPort is announced where only twinkad nodes listen, since they never
// connect to a peer.
const peerPort = 6881

func localPeer(port uint16) netip.AddrPort { return netip.AddrPortFrom(loopback4(), port) }

// checkSpread fails the test unless an announce reached all the hosts that it
// should in a network of this size, and none for both placements. It may reach
// more: it writes early, and again if a closer node then turns up.
func checkSpread(t *testing.T, receipt node.Receipt, size int) {
	t.Helper()
	key, twin := holders(receipt, node.Primary), holders(receipt, node.Secondary)
	wantKey := min(size, kbucket.K)
	wantTwin := min(size-len(key), kbucket.K)
	shared := slices.ContainsFunc(key, func(host netip.AddrPort) bool { return slices.Contains(twin, host) })
	if len(key) < wantKey || len(twin) < wantTwin || shared {
		t.Fatalf("want %d hosts for the key and %d others for the twin, got %v and %v", wantKey, wantTwin, key, twin)
	}
}

func TestKeyOutlivesEitherPlacement(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ lost, left node.Placement }{{node.Primary, node.Secondary}, {node.Secondary, node.Primary}} {
		t.Run("without the "+c.lost.String(), func(t *testing.T) {
			t.Parallel()
			nodes, key := startNetwork(t, 20, node.Config{}), infohash(t, 0)
			receipt := announce(t, startReader(t, nodes.entry()), key, peerPort)
			checkSpread(t, receipt, len(nodes))

			// Every survivor asks, and so does a newcomer that knows only one.
			survivors := nodes.stop(t, holders(receipt, c.lost))
			for _, n := range append(survivors, startReader(t, survivors.entry())) {
				if peer := find(t, n, key, localPeer(peerPort)); peer.Placement != c.left {
					t.Errorf("found under the %v at %v, though all of its holders have stopped", peer.Placement, peer.From.Addr)
				}
			}
		})
	}
}

func TestSmallNetworks(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 2, 3, 9, 17} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			t.Parallel()
			nodes := startNetwork(t, size, node.Config{})
			everyone := append(slices.Clone(nodes), startReader(t, nodes.entry()))
			for i, announcer := range everyone {
				key := infohash(t, i)
				checkSpread(t, announce(t, announcer, key, peerPort), size)
				for _, n := range everyone {
					find(t, n, key, localPeer(peerPort))
				}
			}
			for peer, err := range nodes[0].Lookup(patiently(t), infohash(t, len(everyone))) {
				t.Errorf("a key that nobody announced gave %v, %v", peer, err)
			}
		})
	}
}

func TestThousandLookupsAtOnce(t *testing.T) {
	t.Parallel()
	const keys, lookups = 100, 1000
	nodes := startNetwork(t, 20, node.Config{})
	announcer := startReader(t, nodes.entry())
	for i := range keys {
		checkSpread(t, announce(t, announcer, infohash(t, i), uint16(peerPort+i)), len(nodes))
	}

	// All the replies come to one socket. A caller's own keeps the system's
	// default buffer, which holds only a few hundred of them.
	for name, reader := range map[string]*node.Node{
		"the node's socket": startReader(t, nodes.entry()),
		"a caller's socket": startNode(t, node.Config{Conn: openUDP(t, loopback4()), Bootstrap: []string{nodes.entry().String()}, ReadOnly: true}),
	} {
		ctx := patiently(t)
		var all sync.WaitGroup
		for i := range lookups {
			all.Go(func() {
				if _, found, err := search(ctx, reader, infohash(t, i%keys), localPeer(uint16(peerPort+i%keys))); !found {
					t.Errorf("on %s, lookup %d found nothing (error: %v)", name, i, err)
				}
			})
		}
		all.Wait()
	}
}
