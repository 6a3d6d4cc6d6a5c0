package node_test

import (
	"bytes"
	"net/netip"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// FuzzDatagram gives a busy node one datagram, unprompted and in answer to each
// of its queries. TTTT in it stands for the transaction, and TOKEN123 for a
// token of the key KKKK…, which no fuzzer would guess.
func FuzzDatagram(f *testing.F) {
	key := node.ID(bytes.Repeat([]byte("K"), 20))
	body := krpc.Body{
		ID: node.ID{1}, Target: krpc.Some(key), InfoHash: krpc.Some(key), Token: []byte("TOKEN123"), Port: 1,
		Want: krpc.WantOf(kbucket.IPv4) | krpc.WantOf(kbucket.IPv6), Scrape: true, Value: []byte("1:v"),
		Values: krpc.Values{}.Append(netip.MustParseAddrPort("44.0.0.9:1")).Append(netip.MustParseAddrPort("10.0.0.1:1")),
	}
	m := krpc.Message{Transaction: []byte("TTTT"), Seen: netip.MustParseAddrPort("44.1.1.1:1"), Body: body}
	for m.Kind, m.Method = krpc.Query, krpc.Unknown; m.Method < krpc.MethodCount; m.Method++ {
		f.Add(m.Append(nil))
	}
	listIn(&m, contactNear(key, 0), contactNear(key, 1), contactAt(netip.MustParseAddrPort("127.0.0.1:1")), contactAt(netip.MustParseAddrPort("[2001:db8::1]:1")))
	m.Kind, m.SeedFilter, m.PeerFilter, m.Samples = krpc.Reply, make([]byte, 256), make([]byte, 256), key[:]
	f.Add(m.Append(nil))
	signed := node.Sign(signingKey(1), "", 1, textValue("v"))
	m.Key, m.Signature, m.Seq, m.Interval, m.Num = signed.Key[:], signed.Signature[:], krpc.Some(signed.Seq), krpc.Some[int64](0), krpc.Some[int64](9)
	f.Add(m.Append(nil))
	for _, text := range []string{"", "de", "d1:eli201e1:xe1:t4:TTTT1:y1:ee", "d1:rd2:id0:e1:t4:TTTT1:y1:re", "d1:q4:ping1:t4:TTTT1:y1:qe"} {
		f.Add([]byte(text))
	}

	f.Fuzz(func(t *testing.T, datagram []byte) {
		s := emptyStage(t)
		p := s.prompter()
		h := s.launch(node.Config{Bootstrap: []string{p.socket.Addr().String()}}, simnet.DualStack())
		var token krpc.Token
		for p.send(h, krpc.GetPeers, body); token == nil; {
			token = p.receive().Token
		}
		datagram = bytes.ReplaceAll(datagram, []byte("TOKEN123"), token)
		s.Tap(func(out simnet.Packet) { checkSent(t, h, out) })
		p.socket.Handle(func(in simnet.Packet) {
			var q krpc.Message
			if q.Decode(in.Data) == nil && q.Kind == krpc.Query {
				p.socket.Send(in.From, bytes.ReplaceAll(datagram, []byte("TTTT"), q.Transaction))
			}
		})
		p.socket.Send(h.Addr(), datagram)

		start := s.Now()
		s.Go(func() { _ = lookupError(t.Context(), h.Node, key) })
		s.Go(func() { _, _ = h.Announce(t.Context(), node.Announcement{InfoHash: key, Port: 1}) })
		s.Go(func() { _, _ = h.Scrape(t.Context(), key) })
		s.Go(func() { _, _ = h.Get(t.Context(), node.ItemRef{Hash: signed.Hash()}) })
		s.Go(func() { _, _ = h.Put(t.Context(), node.Item{Value: signed.Value}, nil) })
		s.Go(func() { _, _ = h.Ping(t.Context(), p.socket.Addr()) })
		s.Go(func() {
			for _, err := range h.Sample(t.Context()) {
				if err != nil {
					return
				}
			}
		})
		if s.Wait(); s.Now().Sub(start) > 2*time.Minute {
			t.Errorf("its calls took %v", s.Now().Sub(start))
		}
		if r := s.prompter().ask(h, krpc.Ping, krpc.Body{}); r.Kind != krpc.Reply {
			t.Errorf("the next ping got %v", r.Error)
		}
	})
}

// checkSent holds what a public node sends to the rules that no input may bend.
func checkSent(t *testing.T, h *simnet.Host, p simnet.Packet) {
	if p.From != h.OuterAddrs()[kbucket.FamilyOf(p.From.Addr())] {
		return
	}
	var m krpc.Message
	if err := m.Decode(p.Data); err != nil || len(p.Data) > 1024 && m.Value == nil {
		t.Errorf("it sent %d bytes, %q: %v", len(p.Data), p.Data, err)
	}
	if kbucket.ScopeOf(p.To.Addr()) != kbucket.Global || p.To.Port() == 0 {
		t.Errorf("it sent to %v", p.To)
	}
}
