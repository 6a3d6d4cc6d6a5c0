package node_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

const someID = "20:abcdefghij0123456789"

// badIDs are bencoded values that cannot be an ID.
func badIDs() []string {
	return []string{"0:", "19:" + strings.Repeat("x", 19), "21:" + strings.Repeat("x", 21), "i7e", "l" + someID + "e"}
}

// code sends a query with the given "a" entry, and returns its error code or zero.
func (p prompter) code(to *simnet.Host, method krpc.Method, arguments string) krpc.Code {
	p.Helper()
	p.socket.Send(to.Addr(), fmt.Appendf(nil, "d%s1:q%d:%s1:t2:zz1:y1:qe", arguments, len(method.String()), method))
	r := p.receive()
	if string(r.Transaction) != "zz" {
		p.Fatalf("%s with %q was answered under transaction %q", method, arguments, r.Transaction)
	}
	return r.Error.Code
}

func (p prompter) tokenFor(h *simnet.Host, infohash node.ID) krpc.Token {
	p.Helper()
	return p.ask(h, krpc.GetPeers, krpc.Body{InfoHash: krpc.Some(infohash)}).Token
}

func TestBadArgumentsGet203AndChangeNothing(t *testing.T) {
	s := emptyStage(t)
	h, p := s.launch(node.Config{}), s.prompter()
	arguments := []string{"", "1:ade", "1:ale", "1:ai1e", "1:a0:"}
	for _, bad := range badIDs() {
		arguments = append(arguments, "1:ad2:id"+bad+"e", "1:ad2:id"+someID+"6:target"+bad+"e", "1:ad2:id"+someID+"9:info_hash"+bad+"e")
	}
	for method := krpc.Ping; method < krpc.MethodCount; method++ {
		for _, a := range arguments {
			if code := p.code(h, method, a); code != krpc.ProtocolError {
				t.Errorf("%s with %q: code %d, want 203", method, a, code)
			}
		}
		if r := p.ask(h, krpc.Ping, krpc.Body{}); r.Kind != krpc.Reply {
			t.Errorf("the ping after a bad %s got %v", method, r.Error)
		}
	}
	if got := h.Status(); got.Store.Keys != 0 || got.Traffic.Queries != 0 || len(tableOf(h)) != 0 {
		t.Errorf("bad queries left a trace: %+v", got)
	}
}

func TestRepliesWithBadIDsGetSilenceAndNoPlace(t *testing.T) {
	for _, bad := range badIDs() {
		s := emptyStage(t)
		seed := s.prompter().socket
		seed.Handle(func(p simnet.Packet) {
			var q krpc.Message
			if q.Decode(p.Data) != nil || q.Kind != krpc.Query {
				t.Errorf("a reply with ID %q was answered with %q", bad, p.Data)
				return
			}
			seed.Send(p.From, fmt.Appendf(nil, "d1:rd2:id%s5:nodes26:%se1:t4:%s1:y1:re", bad, contactNear(node.ID{}, 1).AppendCompact(nil), q.Transaction))
		})
		h := s.startFrom(node.Config{}, seed.Addr())
		s.Sleep(time.Minute)
		if got := h.Status(); got.Joined || got.Endpoints[0].Remembered != 0 || len(tableOf(h)) != 0 {
			t.Errorf("a reply with ID %q was believed: %+v", bad, got.Endpoints)
		}
	}
}

func TestRepliesListTheNodesNearestTheTarget(t *testing.T) {
	s := newStage(t, 1, 30, node.Config{Private: true})
	h := s.hosts[0]
	socket, err := s.Listen(netip.MustParseAddrPort("10.2.0.1:1"))
	s.must(err)
	for _, target := range []node.ID{{}, node.ID(bytes.Repeat([]byte{0xff}, 20))} {
		want := tableOf(h)
		slices.SortFunc(want, func(a, b kbucket.Contact) int { return target.CompareDistance(a.ID, b.ID) })
		for _, method := range []krpc.Method{krpc.FindNode, krpc.Get, krpc.Unknown} {
			r := prompter{s, socket}.ask(h, method, krpc.Body{Target: krpc.Some(target)})
			if got := slices.Collect(r.Nodes[kbucket.IPv4].All(kbucket.IPv4)); !slices.Equal(got, want[:kbucket.K]) {
				t.Errorf("%s for %s lists %v, want %v", method, target, got, want[:kbucket.K])
			}
		}
	}
}

func TestAnnouncedPorts(t *testing.T) {
	s := emptyStage(t)
	h, p, key := s.launch(node.Config{}), s.prompter(), numbered(0).InfoHash
	announce := func(implied, port int) krpc.Code {
		const form = "1:ad2:id%s12:implied_porti%de9:info_hash20:%s4:porti%de5:token8:%se2:roi1e"
		return p.code(h, krpc.AnnouncePeer, fmt.Sprintf(form, someID, implied, key[:], port, p.tokenFor(h, key)))
	}
	for _, port := range []int{0, -1, 65536} {
		if code := announce(0, port); code != krpc.ProtocolError {
			t.Errorf("port %d: code %d, want 203", port, code)
		}
	}
	announce(1, 1)
	r := p.ask(h, krpc.GetPeers, krpc.Body{InfoHash: krpc.Some(key)})
	if got := slices.Collect(r.Values.All()); !slices.Equal(got, []netip.AddrPort{p.socket.Addr()}) {
		t.Errorf("stored %v, want only the source, %v", got, p.socket.Addr())
	}
}

func TestATokenServesOneIPAndKeyForOneRotation(t *testing.T) {
	s := emptyStage(t)
	h, p, key := s.launch(node.Config{}), s.prompter(), numbered(0).InfoHash
	try := func(what string, from prompter, key node.ID, token krpc.Token, want krpc.Kind) {
		if r := from.ask(h, krpc.AnnouncePeer, krpc.Body{InfoHash: krpc.Some(key), Port: 1, Token: token}); r.Kind != want {
			t.Errorf("%s: got %c, want %c", what, r.Kind, want)
		}
	}
	try("zeros in the first second", p, key, make([]byte, 8), krpc.Failure)
	try("an empty token", p, key, []byte{}, krpc.Failure)
	token := p.tokenFor(h, key)
	try("another IP", s.prompter(), key, token, krpc.Failure)
	try("another key", p, node.Twin(key), token, krpc.Failure)
	s.Sleep(9 * time.Minute)
	try("after one rotation", p, key, token, krpc.Reply)
	s.Sleep(time.Minute)
	try("after two", p, key, token, krpc.Failure)
}

func TestWantChoosesContactsAndRepliesFit1024Bytes(t *testing.T) {
	s := newStage(t, 1, 12, node.Config{}, simnet.DualStack())
	h, key := s.hosts[0], numbered(0).InfoHash
	v4, v6 := krpc.WantOf(kbucket.IPv4), krpc.WantOf(kbucket.IPv6)
	for _, to := range h.OuterAddrs() {
		family := kbucket.FamilyOf(to.Addr())
		socket, err := s.Listen(netip.MustParseAddrPort([...]string{"44.0.0.1:1", "[2001:db8::1]:1"}[family]))
		s.must(err)
		ask := func(method krpc.Method, transaction int, body krpc.Body) krpc.Message {
			s.Sleep(50 * time.Millisecond) // within the limit on one source
			q := krpc.Message{Transaction: make([]byte, transaction), Kind: krpc.Query, Method: method, ReadOnly: true, Body: body}
			socket.Send(to, q.Append(nil))
			var r krpc.Message
			if p, ok := socket.Receive(5 * time.Second); ok && (r.Decode(p.Data) != nil || len(p.Data) > 1024) {
				t.Errorf("%s over %s, want %b, scrape %t, t of %d: a reply of %d bytes", method, family, body.Want, body.Scrape, transaction, len(p.Data))
			}
			return r
		}
		for i := range 150 { // enough peers and keys to fill any reply
			for _, k := range []node.ID{key, numbered(i).InfoHash} {
				body := krpc.Body{InfoHash: krpc.Some(k), Port: uint16(1 + i)}
				body.Token = ask(krpc.GetPeers, 2, body).Token
				ask(krpc.AnnouncePeer, 2, body)
			}
		}
		for want, listed := range map[krpc.Want]krpc.Want{0: krpc.WantOf(family), v4: v4, v6: v6, v4 | v6: v4 | v6} {
			r := ask(krpc.GetPeers, 2, krpc.Body{InfoHash: krpc.Some(key), Want: want})
			peers := slices.Collect(r.Values.All())
			if len(r.Nodes[kbucket.IPv4]) > 0 != listed.Has(kbucket.IPv4) || len(r.Nodes[kbucket.IPv6]) > 0 != listed.Has(kbucket.IPv6) ||
				len(peers) == 0 || slices.ContainsFunc(peers, func(p netip.AddrPort) bool { return kbucket.FamilyOf(p.Addr()) != family }) {
				t.Errorf("over %s, want %b: contacts %x, peers %v", family, want, r.Nodes, peers)
			}
			for _, transaction := range []int{2, 256, 900} {
				ask(krpc.GetPeers, transaction, krpc.Body{InfoHash: krpc.Some(key), Want: want})
				ask(krpc.GetPeers, transaction, krpc.Body{InfoHash: krpc.Some(key), Want: want, Scrape: true})
				ask(krpc.SampleInfohashes, transaction, krpc.Body{Target: krpc.Some(key), Want: want})
			}
		}
	}
}

func TestAReadOnlyNodeIsSilentAndInNoTable(t *testing.T) {
	s := newStage(t, 1, 5, node.Config{})
	visitor, p := s.visitor(), s.prompter()
	s.tapQueries(visitor, func(_ netip.AddrPort, q *krpc.Message) {
		if !q.ReadOnly {
			t.Errorf("a %s without ro", q.Method)
		}
	})
	s.announceFrom(visitor, numbered(0))
	p.send(visitor, krpc.Ping, krpc.Body{})
	p.socket.Send(visitor.Addr(), []byte("d1:q4:ping1:t2:zz1:y1:qe"))
	if packet, ok := p.socket.Receive(5 * time.Minute); ok {
		t.Errorf("it answered %q", packet.Data)
	}
	for _, h := range s.hosts {
		if inTable(h, visitor.Addr()) {
			t.Errorf("it is in the table of %v", h.Addr())
		}
	}
}

func TestAFlooderGetsLittleBackWhileOthersAreAnswered(t *testing.T) {
	s := newStage(t, 1, 10, node.Config{})
	h, flooder, bystander := s.hosts[0], s.prompter().socket, s.prompter()
	subnet := kbucket.Subnet(flooder.Addr().Addr())
	q := krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: krpc.GetPeers, Version: []byte("TW\x00\x01")}
	q.InfoHash = krpc.Some(node.ID{})
	sent, returned := 0, 0
	s.Tap(func(p simnet.Packet) {
		var r krpc.Message
		if subnet.Contains(p.To.Addr()) && r.Decode(p.Data) == nil {
			returned += len(p.Data)
			if r.Cookie != nil {
				t.Error("a source on the public network was given a cookie")
			}
		}
	})
	s.Go(func() {
		for range 20 {
			bystander.ask(h, krpc.Ping, krpc.Body{})
		}
	})
	for i := range 20_000 { // 2,000 a second, from every address of one subnet
		ip := subnet.Addr().As4()
		ip[3], q.ID = byte(i), numbered(i).InfoHash
		datagram := q.Append(nil)
		flooder.SendAs(netip.AddrPortFrom(netip.AddrFrom4(ip), uint16(1+i)), h.Addr(), datagram)
		sent += len(datagram)
		s.Sleep(500 * time.Microsecond)
	}
	s.Wait()
	if returned == 0 || returned > sent/10 {
		t.Errorf("the flooder sent %d bytes and drew %d", sent, returned)
	}
}

func TestACookieLiftsTheLimitForItsOwnSocketOnly(t *testing.T) {
	s := emptyStage(t)
	h := s.launch(node.Config{Private: true})
	q := krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: krpc.Ping, ReadOnly: true, Version: []byte("TW\x00\x01")}
	burst := func(socket *simnet.Endpoint, count int) (answered int) {
		for range count {
			socket.Send(h.Addr(), q.Append(nil))
		}
		for p, ok := socket.Receive(time.Second); ok; p, ok = socket.Receive(time.Second) {
			var r krpc.Message
			s.must(r.Decode(p.Data))
			q.Cookie = r.Cookie
			answered++
		}
		return answered
	}
	owner, err := s.Listen(netip.MustParseAddrPort("10.2.0.1:1"))
	s.must(err)
	other, err := s.Listen(netip.MustParseAddrPort("10.2.0.2:1"))
	s.must(err)
	if without, with, borrowed := burst(owner, 1000), burst(owner, 1000), burst(other, 1000); without > 300 || with != 1000 || borrowed > 300 {
		t.Errorf("of 1,000 at once, answered %d without a cookie, %d with, and %d with another's", without, with, borrowed)
	}
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only ages pools
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestMemoryLevelsOffUnderAnnouncesFromEverywhere(t *testing.T) {
	const limit, sources = 1 << 20, 500_000
	s := emptyStage(t)
	h, forger := s.launch(node.Config{MemoryLimit: limit}), s.prompter().socket
	send := func(from netip.AddrPort, method krpc.Method, token krpc.Token) {
		id := contactAt(from).ID
		q := krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: method, Body: krpc.Body{ID: id, InfoHash: krpc.Some(id), Port: 1, Token: token}}
		forger.SendAs(from, h.Addr(), q.Append(nil))
	}
	s.Tap(func(p simnet.Packet) {
		var r krpc.Message
		if p.From == h.Addr() && r.Decode(p.Data) == nil && r.Token != nil {
			send(p.To, krpc.AnnouncePeer, r.Token)
		}
	})
	var heap [2]int64
	for round := range heap {
		for i := round * sources; i < (round+1)*sources; i++ {
			send(netip.AddrPortFrom(netip.AddrFrom4([4]byte{44 + byte(i>>16), byte(i >> 8), byte(i), 1}), 1), krpc.GetPeers, nil)
			s.Sleep(time.Millisecond)
		}
		s.Sleep(time.Minute)
		heap[round] = liveHeap()
	}
	if got := h.Status(); got.Store.Keys == 0 || got.Traffic.Refused == 0 || heap[1]-heap[0] > limit/2 {
		t.Errorf("%d keys held and %d refused; the second %d sources cost %d bytes", got.Store.Keys, got.Traffic.Refused, sources, heap[1]-heap[0])
	}
}
