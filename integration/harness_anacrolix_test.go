package integration

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/anacrolix/dht/v2"
	"github.com/anacrolix/dht/v2/krpc"
	peerstore "github.com/anacrolix/dht/v2/peer-store"
	"golang.org/x/time/rate"

	"github.com/twinkad/twinkad/kbucket"
)

// startAnacrolix starts an anacrolix/dht node that knows only entry.
func startAnacrolix(t testing.TB, entry netip.AddrPort) (*dht.Server, netip.AddrPort) {
	t.Helper()
	conn := openUDP(t, entry.Addr())
	config := dht.NewDefaultServerConfig()
	config.Conn = conn
	config.StartingNodes = func() ([]dht.Addr, error) {
		return []dht.Addr{dht.NewAddr(net.UDPAddrFromAddrPort(entry))}, nil
	}
	config.PeerStore = &anacrolixPeers{peers: map[peerstore.InfoHash][]krpc.NodeAddr{}}
	// The default limiter is shared by every server in the process.
	config.SendLimiter = rate.NewLimiter(rate.Inf, 1)
	server, err := dht.NewServer(config)
	check(t, err)
	t.Cleanup(server.Close)
	return server, addrOf(conn)
}

// anacrolixPeers stands in for the library's own store, which loses the port.
type anacrolixPeers struct {
	mu    sync.Mutex
	peers map[peerstore.InfoHash][]krpc.NodeAddr
}

func (s *anacrolixPeers) AddPeer(infohash peerstore.InfoHash, peer krpc.NodeAddr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers[infohash] = append(s.peers[infohash], peer)
}

func (s *anacrolixPeers) GetPeers(infohash peerstore.InfoHash) []krpc.NodeAddr {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.peers[infohash])
}

func anacrolixClient(t testing.TB, entry netip.AddrPort, wanted kbucket.ID) client {
	server, addr := startAnacrolix(t, entry)
	self := reservePeer(t, entry.Addr())
	search := func(options ...dht.AnnounceOpt) (found []string) {
		walk, err := server.AnnounceTraversal(wanted, options...)
		check(t, err)
		defer walk.Close()
		for reply := range walk.Peers {
			for _, peer := range reply.Peers {
				found = append(found, peer.String())
			}
		}
		return found
	}
	search(dht.AnnouncePeer(dht.AnnouncePeerOpts{Port: int(self.Port())}))
	return client{
		node: addr,
		peer: self,
		awaitPeer: func(peer netip.AddrPort) {
			eventually(t, "anacrolix/dht finds "+peer.String(), func() bool { return slices.Contains(search(), peer.String()) })
		},
	}
}
