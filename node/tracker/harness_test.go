package tracker

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anacrolix/torrent/bencode"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

const (
	movie    = "twenty bytes of hash"
	loopback = "127.0.0.1"
)

func movieID() node.ID { return node.ID([]byte(movie)) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A lan is a network in memory, on which real nodes run in a synctest bubble.
type lan struct {
	t      testing.TB
	config node.Config

	mu      sync.Mutex
	sockets map[netip.AddrPort]*socket
	down    bool
}

func newLAN(t testing.TB, config node.Config) *lan {
	config.Bootstrap = []string{siteIP(1)}
	config.Allow = []netip.Prefix{netip.MustParsePrefix("172.29.0.0/16"), netip.MustParsePrefix("fd29::/64")}
	return &lan{t: t, config: config, sockets: map[netip.AddrPort]*socket{}}
}

func keyed() node.Config { return node.Config{NetworkKeys: []node.NetworkKey{node.NewNetworkKey()}} }

// siteIP is the address of the nth node, and clientIP of a host without one.
func siteIP(n int) string   { return fmt.Sprintf("172.29.251.%d", n) }
func clientIP(n int) string { return fmt.Sprintf("172.29.%d.%d", 252+n/250, 1+n%250) }

func (l *lan) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
}

// A site is a node with a tracker.
type site struct {
	*registry
	t  testing.TB
	ip string
}

// site starts the nth node.
func (l *lan) site(n int) site {
	s := &socket{lan: l, addr: netip.MustParseAddrPort(siteIP(n) + ":6881"), inbox: make(chan packet, 4096), expired: make(chan struct{})}
	l.mu.Lock()
	l.sockets[s.addr] = s
	l.mu.Unlock()
	config := l.config
	config.Conn = s
	dht, err := node.Start(config)
	check(l.t, err)
	r := newRegistry(dht)
	l.t.Cleanup(func() {
		r.close()
		check(l.t, dht.Close())
	})
	return site{r, l.t, siteIP(n)}
}

type packet struct {
	from netip.AddrPort
	data []byte
}

// A socket has as much of a PacketConn as a node uses.
type socket struct {
	net.PacketConn
	lan     *lan
	addr    netip.AddrPort
	inbox   chan packet
	expired chan struct{}
}

func (s *socket) LocalAddr() net.Addr { return net.UDPAddrFromAddrPort(s.addr) }

func (s *socket) SetReadDeadline(t time.Time) error {
	if !t.IsZero() {
		close(s.expired)
	}
	return nil
}

func (s *socket) ReadFrom(b []byte) (int, net.Addr, error) {
	select {
	case p := <-s.inbox:
		return copy(b, p.data), net.UDPAddrFromAddrPort(p.from), nil
	case <-s.expired:
		return 0, nil, os.ErrDeadlineExceeded
	}
}

func (s *socket) WriteTo(b []byte, addr net.Addr) (int, error) {
	s.lan.mu.Lock()
	defer s.lan.mu.Unlock()
	if to, p := s.lan.sockets[addr.(*net.UDPAddr).AddrPort()], (packet{s.addr, slices.Clone(b)}); to != nil && !s.lan.down {
		time.AfterFunc(time.Millisecond, func() {
			select {
			case to.inbox <- p:
			default:
			}
		})
	}
	return len(b), nil
}

// A reply is any of the tracker's over HTTP.
type reply struct {
	Failure  string          `bencode:"failure reason"`
	Seeds    int             `bencode:"complete"`
	Leechers int             `bencode:"incomplete"`
	Interval int             `bencode:"interval"`
	Peers4   []byte          `bencode:"peers"`
	Peers6   []byte          `bencode:"peers6"`
	Files    map[string]size `bencode:"files"`
}

func (r reply) peers() []string { return peersOf(roster{r.Peers4, r.Peers6}) }

func peersOf(r roster) (peers []string) {
	for f, list := range r {
		for entry := range slices.Chunk(list, kbucket.Family(f).AddrSize()) {
			peer, _ := kbucket.ParseAddr(entry)
			peers = append(peers, peer.String())
		}
	}
	slices.Sort(peers)
	return peers
}

// get makes a request as the host at from would.
func (s site) get(from, target string) (r reply) {
	s.t.Helper()
	asked := s.ip
	if from == loopback {
		asked = loopback
	}
	ctx := context.WithValue(context.Background(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(asked)})
	request := httptest.NewRequestWithContext(ctx, http.MethodGet, "http://"+asked+target, nil)
	request.RemoteAddr = net.JoinHostPort(from, "40000")
	response := httptest.NewRecorder()
	httpFront{registry: s.registry}.ServeHTTP(response, request)
	if err := bencode.Unmarshal(response.Body.Bytes(), &r); err != nil {
		s.t.Errorf("%v: %q", err, response.Body)
	}
	return r
}

func announceTarget(hash string, port int, more string) string {
	return fmt.Sprintf("/announce?info_hash=%s&port=%d&%s", url.QueryEscape(hash), port, more)
}

// join announces the movie.
func (s site) join(from string, port int, more string) reply {
	s.t.Helper()
	return s.get(from, announceTarget(movie, port, more))
}

// listed returns the movie's peers, as the site's node finds them.
func (s site) listed() (peers []string) {
	s.t.Helper()
	for peer, err := range s.node.Lookup(context.Background(), movieID()) {
		check(s.t, err)
		peers = append(peers, peer.Addr.String())
	}
	slices.Sort(peers)
	return peers
}

func wantPeers(t testing.TB, got []string, want ...string) {
	t.Helper()
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got the peers %q, want %q", got, want)
	}
}
