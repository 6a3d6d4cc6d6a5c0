package integration

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/twinkad/twinkad/node"
)

func TestClientsAndTwinkadFindEachOther(t *testing.T) {
	t.Parallel()
	withEachClient(t, func(t *testing.T, host netip.Addr, start clientStarter) {
		nodes := startNetwork(t, 12, node.Config{Listen: []netip.AddrPort{anyPort(host)}})
		key, ours := infohash(t, 0), reservePeer(t, host)
		announce(t, startReader(t, nodes.entry()), key, ours.Port())

		c := start(t, nodes.entry(), key)
		c.awaitPeer(ours)
		awaitPeer(t, startReader(t, nodes.entry()), key, c.peer)
	})
}

// Here the client's node is the only one that serves, so it is its tokens that
// we spend and its replies that we read.
func TestClientsHoldOurAnnounces(t *testing.T) {
	t.Parallel()
	withEachClient(t, func(t *testing.T, host netip.Addr, start clientStarter) {
		silent := addrOf(openUDP(t, host))
		c := start(t, silent, infohash(t, 0))
		key, ours := infohash(t, 1), reservePeer(t, host)

		receipt := announce(t, startReader(t, c.node), key, ours.Port())
		if got := holders(receipt, node.Primary); !slices.Equal(got, []netip.AddrPort{c.node}) {
			t.Errorf("stored on %v, want %v", got, c.node)
		}
		awaitPeer(t, startReader(t, c.node), key, ours)
	})
}

func TestLibtorrentTransfersAFile(t *testing.T) {
	t.Parallel()
	nodes := startNetwork(t, 12, node.Config{})
	tor, downloads := newTorrent(t), t.TempDir()
	// Being read-only, neither can learn of the other but from a twinkad node.
	seed := startLibtorrent(t, loopback4(), settings{"dht_read_only": true})
	leech := startLibtorrent(t, loopback4(), settings{"dht_read_only": true})

	seed.addNode(nodes[3].Addrs()[0])
	seed.do("add_file", tor.file, tor.folder)
	seed.awaitComplete(tor.infohash)

	leech.addNode(nodes[7].Addrs()[0])
	leech.do("add_magnet", magnet(tor.infohash), downloads)
	leech.awaitComplete(tor.infohash)
	tor.checkCopy(t, downloads)
}
