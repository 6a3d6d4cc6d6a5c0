package integration

import (
	"net/netip"
	"testing"

	"github.com/twinkad/twinkad/kbucket"
)

// A client is another implementation that has joined a network and wants one
// torrent, so that it announces itself and looks for other peers.
type client struct {
	node netip.AddrPort // where its DHT node listens
	peer netip.AddrPort // what it announces
	// awaitPeer waits until the client has learnt of a peer.
	awaitPeer func(netip.AddrPort)
}

// A clientStarter starts a client on entry's host that knows only entry.
type clientStarter func(t testing.TB, entry netip.AddrPort, wanted kbucket.ID) client

// withEachClient runs test for each implementation, on the host that it is to use.
func withEachClient(t *testing.T, test func(t *testing.T, host netip.Addr, start clientStarter)) {
	for _, c := range []struct {
		name  string
		host  netip.Addr
		start clientStarter
	}{
		{"aria2", loopback4(), aria2Client},
		{"libtorrent", loopback4(), libtorrentClient},
		{"libtorrent over IPv6", loopback6(), libtorrentClient},
		{"anacrolix", loopback4(), anacrolixClient},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			needAddress(t, c.host)
			test(t, c.host, c.start)
		})
	}
}
