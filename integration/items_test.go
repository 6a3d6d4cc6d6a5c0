package integration

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
)

func signingKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, 32)) }

func textValue(s string) node.Value { return node.BytesValue([]byte(s)) }

// joinedLibtorrent is read-only, so all that it puts and gets is on entry's network.
func joinedLibtorrent(t testing.TB, entry netip.AddrPort) *libtorrent {
	l := startLibtorrent(t, entry.Addr(), settings{"dht_read_only": true})
	l.addNode(entry)
	return l
}

// insist repeats a call until the output matches, since libtorrent does not
// say when it has joined.
func (l *libtorrent) insist(text, method string, args ...any) {
	l.t.Helper()
	var last time.Time
	eventually(l.t, "libtorrent prints "+text, func() bool {
		if time.Since(last) > time.Second/2 {
			last = time.Now()
			l.do(method, args...)
		}
		return bytes.Contains(l.wholeLines(), []byte(text))
	})
}

// expanded is a key as libtorrent takes it: the clamped scalar and the nonce prefix.
func expanded(key ed25519.PrivateKey) string {
	sum := sha512.Sum512(key.Seed())
	sum[0] &= 248
	sum[31] = sum[31]&63 | 64
	return hex.EncodeToString(sum[:])
}

func awaitItem(t testing.TB, n *node.Node, want node.Item) {
	t.Helper()
	ctx := patiently(t)
	eventually(t, fmt.Sprintf("twinkad gets %q", want.Value.Bencoded()), func() bool {
		got, err := n.Get(ctx, node.ItemRef{Hash: want.Hash(), Salt: want.Salt})
		if !errors.Is(err, node.ErrNotFound) {
			check(t, err)
		}
		return got.Item == want
	})
}

func TestItemsPassBetweenLibtorrentAndTwinkad(t *testing.T) {
	t.Parallel()
	t.Run("held by twinkad", func(t *testing.T) {
		entry := startNetwork(t, 12, node.Config{}).entry()
		l, n := joinedLibtorrent(t, entry), startReader(t, entry)
		swapImmutable(t, l, n)
		takeTurns(t, l, n, "")
		takeTurns(t, l, n, "salt")
	})
	// Each has its own holder, since we send a stock node only two queries a second.
	for name, exchange := range map[string]func(*testing.T, *libtorrent, *node.Node){
		"immutable": swapImmutable,
		"mutable":   func(t *testing.T, l *libtorrent, n *node.Node) { takeTurns(t, l, n, "") },
		"salted":    func(t *testing.T, l *libtorrent, n *node.Node) { takeTurns(t, l, n, "salt") },
	} {
		t.Run(name+", held by libtorrent", func(t *testing.T) {
			t.Parallel()
			entry := startLibtorrent(t, loopback4(), nil).node
			// Ours has no room to hold anything. It cannot be read-only: libtorrent
			// lists whoever puts, and its walks wait 15 seconds for a silent node.
			n := startNode(t, node.Config{Bootstrap: []string{entry.String()}, MemoryLimit: 1, Replicas: 1})
			exchange(t, joinedLibtorrent(t, entry), n)
		})
	}
}

func swapImmutable(t *testing.T, l *libtorrent, n *node.Node) {
	ours, _, err := n.Publish(patiently(t), node.Draft{Value: textValue("from twinkad")})
	check(t, err)
	l.insist(fmt.Sprintf("%v [ 'from twinkad' ]", ours.Hash()), "get_immutable", ours.Hash())
	theirs := node.Item{Value: node.BencodedValue([]byte("d4:listli1ei2ee4:text2:\x00\xffe"))}
	l.do("put_immutable", hex.EncodeToString(theirs.Value.Bencoded()))
	awaitItem(t, n, theirs)
}

// takeTurns has each side read the other's mutable item, and replace it.
func takeTurns(t *testing.T, l *libtorrent, n *node.Node, salt string) {
	key, hexSalt := signingKey(), hex.EncodeToString([]byte(salt))
	publish := func(seq int64) {
		ours := node.Sign(key, salt, seq, textValue("ours"))
		_, err := n.Put(patiently(t), ours, new(seq-1))
		check(t, err)
		l.insist(fmt.Sprintf("signed %d %x", seq, ours.Signature), "get_mutable", ours.Key, hexSalt)
	}
	publish(1)
	l.do("put_mutable", expanded(key), node.PublicKeyOf(key), hex.EncodeToString([]byte("theirs")), hexSalt)
	awaitItem(t, n, node.Sign(key, salt, 2, textValue("theirs")))
	publish(3)
}

func TestSamplesPassBetweenLibtorrentAndTwinkad(t *testing.T) {
	t.Parallel()
	ours, theirs := startNode(t, node.Config{}).Addrs()[0], startLibtorrent(t, loopback4(), nil).node
	var want []string
	for _, holder := range []netip.AddrPort{ours, theirs} {
		announcer := startNode(t, node.Config{Bootstrap: []string{holder.String()}, ReadOnly: true, Single: true})
		want = nil
		for i := range 2 {
			announce(t, announcer, infohash(t, i), reservePeer(t, loopback4()).Port())
			want = append(want, infohash(t, i).String())
		}
	}
	slices.Sort(want)
	joinedLibtorrent(t, ours).insist("sampled 2 "+strings.Join(want, " "), "sample", ours.Addr(), ours.Port())

	var got []string
	for sighting, err := range startReader(t, theirs).Sample(patiently(t)) {
		check(t, err)
		got = append(got, sighting.InfoHash.String())
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("sampled %v from libtorrent, want %v", got, want)
	}
}

// askFrom sends one query from a new socket on host.
func askFrom(t testing.TB, host netip.Addr, to netip.AddrPort, method krpc.Method, body krpc.Body) krpc.Message {
	t.Helper()
	conn := openUDP(t, host)
	defer conn.Close()
	body.ID = kbucket.ID{1}
	return roundTrip(t, conn, to, &krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: method, ReadOnly: true, Body: body})
}

func roundTrip(t testing.TB, conn *net.UDPConn, to netip.AddrPort, query *krpc.Message) (reply krpc.Message) {
	t.Helper()
	buffer := make([]byte, 1500)
	_, err := conn.WriteToUDPAddrPort(query.Append(nil), to)
	check(t, errors.Join(err, conn.SetReadDeadline(time.Now().Add(patience))))
	n, err := conn.Read(buffer)
	check(t, errors.Join(err, reply.Decode(buffer[:n])))
	return reply
}

func TestScrapeAgreesWithLibtorrent(t *testing.T) {
	t.Parallel()
	needAddress(t, loopback4().Next())
	const seeds, leechers = 20, 80
	key := krpc.Some(infohash(t, 0))
	var replies []krpc.Message
	for _, holder := range []netip.AddrPort{startNode(t, node.Config{}).Addrs()[0], startLibtorrent(t, loopback4(), nil).node} {
		_, err := startReader(t, holder).Ping(patiently(t), holder)
		check(t, err)
		for i := range seeds + leechers {
			peer := netip.AddrFrom4([4]byte{127, 0, 1, byte(1 + i)})
			token := askFrom(t, peer, holder, krpc.GetPeers, krpc.Body{InfoHash: key}).Token
			askFrom(t, peer, holder, krpc.AnnouncePeer, krpc.Body{InfoHash: key, Token: token, ImpliedPort: true, Port: 1, Seed: i < seeds})
		}
		replies = append(replies, askFrom(t, loopback4(), holder, krpc.GetPeers, krpc.Body{InfoHash: key, Scrape: true}))

		swarm, err := startReader(t, holder).Scrape(patiently(t), key.Value)
		if err != nil || max(swarm.Seeds-seeds, seeds-swarm.Seeds) > 1 || max(swarm.Leechers-leechers, leechers-swarm.Leechers) > 3 {
			t.Errorf("scrape of %v: %+v, %v", holder, swarm, err)
		}
	}
	ours, theirs := replies[0], replies[1]
	if ours.SeedFilter == nil || !bytes.Equal(ours.SeedFilter, theirs.SeedFilter) || !bytes.Equal(ours.PeerFilter, theirs.PeerFilter) {
		t.Errorf("our filters are\n%x\n%x\nand libtorrent's\n%x\n%x", ours.SeedFilter, ours.PeerFilter, theirs.SeedFilter, theirs.PeerFilter)
	}
}

// BenchmarkPingsDuringForgedPuts sends signed puts at twice the rate at which a
// core can check them, and times the pings among them.
func BenchmarkPingsDuringForgedPuts(b *testing.B) {
	const putsPerMillisecond = 50
	holder, flooder := startNode(b, node.Config{}), openUDP(b, loopback4())
	addr, forged := holder.Addrs()[0], node.Sign(signingKey(), "", 1, textValue("forged"))
	// As a twinkad on a private network, it gets a cookie that lifts the per-source limit.
	m := krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: krpc.Get, ReadOnly: true, Version: []byte("TW\x00\x01")}
	m.ID, m.Target = kbucket.ID{1}, krpc.Some(forged.Hash())
	leave := roundTrip(b, flooder, addr, &m)
	m.Method, m.Cookie, m.Token = krpc.Put, leave.Cookie, leave.Token
	m.Value, m.Key, m.Signature, m.Seq = forged.Value.Bencoded(), forged.Key[:], forged.Signature[:], krpc.Some[int64](2)
	put, pinger := m.Append(nil), startReader(b, addr)

	var trips []time.Duration
	for tick := time.Tick(time.Millisecond); b.Loop(); <-tick {
		for range putsPerMillisecond {
			_, err := flooder.WriteToUDPAddrPort(put, addr)
			check(b, err)
		}
		began := time.Now()
		_, err := pinger.Ping(b.Context(), addr)
		check(b, err)
		trips = append(trips, time.Since(began))
	}
	slices.Sort(trips)
	traffic := holder.Status().Traffic
	b.ReportMetric(trips[len(trips)/2].Seconds()*1000, "ping-p50-ms")
	b.ReportMetric(trips[len(trips)*99/100].Seconds()*1000, "ping-p99-ms")
	b.ReportMetric(float64(traffic.Refused)/b.Elapsed().Seconds(), "checked/s")
	b.ReportMetric(float64(traffic.Limited)/b.Elapsed().Seconds(), "dropped/s")
}
