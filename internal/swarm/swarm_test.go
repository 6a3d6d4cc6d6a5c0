package swarm

import (
	"bytes"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

// An asker queries a swarm, a second apart so as not to be banned.
type asker struct {
	*Swarm

	addr netip.AddrPort
	now  time.Time
}

func newAsker(tb testing.TB, m Model) *asker {
	tb.Helper()
	s, err := New(m)
	if err != nil {
		tb.Fatal(err)
	}
	return &asker{s, netip.MustParseAddrPort("127.0.0.1:7001"), time.Unix(1e9, 0)}
}

func encode(method krpc.Method, body krpc.Body) []byte {
	return (&krpc.Message{Transaction: []byte("aa"), Kind: krpc.Query, Method: method, Body: body}).Append(nil)
}

func (a *asker) ask(to netip.AddrPort, method krpc.Method, body krpc.Body) (r krpc.Message, delay time.Duration, ok bool) {
	a.now = a.now.Add(time.Second)
	reply, delay := a.Answer(nil, encode(method, body), a.addr, to, a.now)
	ok = r.Decode(reply) == nil
	return r, delay, ok
}

func TestAddressesMapBackToHosts(t *testing.T) {
	for n := 0; n < MaxHosts; n += 997 {
		if back, ok := hostNumber(HostAddr(n)); !ok || back != n {
			t.Fatalf("host %d is at %v, which maps back to %d, %v", n, HostAddr(n), back, ok)
		}
	}
	for _, ip := range []string{"127.0.0.1", "127.1.0.0", "127.5.5.255", "127.254.0.1", "10.1.0.1", "::1"} {
		if n, ok := hostNumber(netip.MustParseAddr(ip)); ok {
			t.Errorf("%s is taken for host %d", ip, n)
		}
	}
}

func TestResponsibleNodesAreTheClosestThatAnswer(t *testing.T) {
	w := newWorld(Model{Nodes: 1000, Seed: 3, Silent: 0.5})
	var answering []int
	for node := range w.Nodes {
		if w.answers(node) {
			answering = append(answering, node)
		}
	}
	for _, target := range []uint64{0, math.MaxUint64, w.ids[500], Mix(1), Mix(2), Mix(3)} {
		if got, want := w.responsible(target), w.nearest(answering, target); !slices.Equal(got, want) {
			t.Errorf("target %x has nodes %v, want %v", target, got, want)
		}
	}
}

func TestSwarmFollowsItsModel(t *testing.T) {
	m := Public()
	m.Nodes = 20_000
	a := newAsker(t, m)
	var rtts Waits
	listed, dead := 0, 0
	for node := range m.Nodes {
		r, delay, ok := a.ask(nodeAddr(node), krpc.FindNode, krpc.Body{Target: krpc.Some(Widen(Mix(uint64(node), 9)))})
		if !ok {
			continue
		}
		rtts = append(rtts, delay.Seconds()*1000)
		for c := range r.Nodes[kbucket.IPv4].All(kbucket.IPv4) {
			listed++
			if n, _ := hostNumber(c.Addr.Addr()); !a.world.answers(n) {
				dead++
			}
		}
	}
	near := func(what string, got, want float64) {
		if math.Abs(got/want-1) > 0.04 {
			t.Errorf("%s is %.3f, want about %.3f", what, got, want)
		}
	}
	near("the share answered", float64(len(rtts))/float64(m.Nodes), 0.5*0.98*0.98)
	near("the median round trip", rtts.Quantile(0.5), 175)
	near("the round trip one sigma up", rtts.Quantile(0.841), 175*math.Exp(0.9))
	near("contacts in a reply", float64(listed)/float64(len(rtts)), 8)
	near("the share of contacts dead", float64(dead)/float64(listed), 0.55/1.55)
	near("queries counted", float64(a.Counts().Queries), float64(m.Nodes))
}

func TestTorrentsHavePeersAndTakeAnnounces(t *testing.T) {
	a := newAsker(t, Model{Nodes: 1000, MedianRTT: time.Second})
	torrent := a.Torrent(0)
	body := krpc.Body{InfoHash: krpc.Some(torrent.InfoHash), Port: 1}
	var want []time.Time
	for _, peer := range torrent.Peers {
		holder := netip.AddrPortFrom(peer.Addr(), Port)
		r, _, _ := a.ask(holder, krpc.GetPeers, body)
		if got := slices.Collect(r.Values.All()); !slices.Equal(got, []netip.AddrPort{peer}) {
			t.Errorf("%v knows %v, want %v", holder, got, peer)
		}
		other := krpc.Body{InfoHash: krpc.Some(kbucket.ID{1}), Port: 1, Token: r.Token}
		if refusal, _, _ := a.ask(holder, krpc.AnnouncePeer, other); refusal.Error.Code != krpc.ProtocolError {
			t.Errorf("%v took a token for another infohash", holder)
		}
		body.Token = r.Token
		_, delay, _ := a.ask(holder, krpc.AnnouncePeer, body)
		want = append(want, a.now.Add(delay/2))
		a.ask(holder, krpc.AnnouncePeer, body)
	}
	if got := a.Arrivals(torrent); len(got) != 8 || !slices.Equal(got, want) || a.Counts().Copies != 16 {
		t.Errorf("%d copies first arrived at %v, want 16 at %v", a.Counts().Copies, got, want)
	}
}

func TestAFloodIsBanned(t *testing.T) {
	a := newAsker(t, Model{Nodes: 1000})
	answered := 0
	for range 2 * banQueries {
		if reply, _ := a.Answer(nil, encode(krpc.Ping, krpc.Body{}), a.addr, a.Router(), a.now); reply != nil {
			answered++
		}
	}
	a.now = a.now.Add(time.Minute)
	if _, _, ok := a.ask(a.Router(), krpc.Ping, krpc.Body{}); ok || answered != banQueries-1 || a.Counts().Bans != 1 {
		t.Errorf("%d answered, a later one %v, %d bans; want %d, false, 1", answered, ok, a.Counts().Bans, banQueries-1)
	}
}

func TestTheSameSeedGivesTheSameAnswers(t *testing.T) {
	m := Model{Nodes: 1000, Seed: 7, MedianRTT: time.Second, Spread: 1, Loss: 0.3}
	a, b := newAsker(t, m), newAsker(t, m)
	query := encode(krpc.FindNode, krpc.Body{Target: krpc.Some(kbucket.ID{1})})
	for node := range m.Nodes {
		x, xDelay := a.Answer(nil, query, a.addr, nodeAddr(node), a.now)
		y, yDelay := b.Answer(nil, query, a.addr, nodeAddr(node), a.now)
		if !bytes.Equal(x, y) || xDelay != yDelay {
			t.Fatalf("node %d answers %q after %v, and then %q after %v", node, x, xDelay, y, yDelay)
		}
	}
}

func TestBadModelsAreRefused(t *testing.T) {
	for _, m := range []Model{{Nodes: 99}, {Nodes: maxNodes + 1}, {Nodes: 100, Loss: 2}, {Nodes: 100, Silent: 1}, {Nodes: 100, Spread: -1}} {
		if _, err := New(m); err == nil {
			t.Errorf("%+v was accepted", m)
		}
	}
}

// BenchmarkAnswer asks nodes near the target, which is the dearest case.
func BenchmarkAnswer(b *testing.B) {
	m := Public()
	m.Silent = 0
	a := newAsker(b, m)
	var reply []byte
	for n := uint64(0); b.Loop(); n++ {
		node := int(Mix(n) % uint64(m.Nodes))
		query := encode(krpc.GetPeers, krpc.Body{InfoHash: krpc.Some(Widen(a.world.ids[node] ^ 1<<43))})
		reply, _ = a.Answer(reply[:0], query, a.addr, nodeAddr(node), a.now)
	}
}
