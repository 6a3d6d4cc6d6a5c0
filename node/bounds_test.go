package node_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func TestALookupYieldsTenThousandPeersAtMost(t *testing.T) {
	const nodes, peersEach = 70, 200
	s, key := emptyStage(t), numbered(0).InfoHash
	var closer []kbucket.Contact
	for i := range nodes { // each names the last, which is closer
		p := s.puppet("")
		p.ID, p.knows = contactNear(key, i).ID, closer
		p.script = func(_, r *krpc.Message) {
			for port := range uint16(peersEach) {
				r.Values = r.Values.Append(netip.AddrPortFrom(p.Addr.Addr(), 1+port))
			}
		}
		closer = []kbucket.Contact{p.Contact}
	}
	h := s.startFrom(node.Config{ReadOnly: true, Single: true}, closer[0].Addr)
	if got := len(s.peersOf(h, key)); got != 10_000 {
		t.Errorf("of %d peers, it yielded %d", nodes*peersEach, got)
	}
}

func TestSixteenContactsOfAReplyAreTaken(t *testing.T) {
	s := emptyStage(t)
	seed := s.puppet("")
	for i := range 17 {
		seed.knows = append(seed.knows, contactNear(node.ID{}, i))
	}
	h := s.startFrom(node.Config{ReadOnly: true}, seed.Addr)
	asked := map[netip.AddrPort]bool{}
	s.tapQueries(h, func(to netip.AddrPort, _ *krpc.Message) { asked[to] = true })
	s.peersOf(h, node.ID{})
	if known := h.Status().Endpoints[0].Remembered; known != 1+16 || asked[seed.knows[16].Addr] {
		t.Errorf("it knows %d nodes, and asked %v", known, asked)
	}
}

func TestAnAnnounceSaysWhyNothingWasStored(t *testing.T) {
	token := func(size int) func(_, r *krpc.Message) {
		return func(_, r *krpc.Message) { r.Token = bytes.Repeat([]byte("t"), size) }
	}
	for want, script := range map[string]func(q, r *krpc.Message){
		"":                token(64),
		"gave a token":    token(65),
		"the store is in": refusing(krpc.AnnouncePeer, "the store is in use"),
	} {
		s := emptyStage(t)
		only := s.puppet("")
		only.script = script
		_, err := s.startFrom(node.Config{ReadOnly: true}, only.Addr).Announce(t.Context(), numbered(0))
		if want == "" && err != nil || want != "" && (!errors.Is(err, node.ErrNotStored) || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func refusing(method krpc.Method, why string) func(q, r *krpc.Message) {
	return func(q, r *krpc.Message) {
		if q.Method == method {
			r.Kind, r.Error = krpc.Failure, krpc.Error{Code: krpc.ServerError, Text: []byte(why)}
		}
	}
}

func TestANameGivesAThousandAndTwentyFourAddressesAtMost(t *testing.T) {
	s := emptyStage(t)
	var ips []netip.Addr
	for i := range 1025 {
		ips = append(ips, contactNear(node.ID{}, i).Addr.Addr())
	}
	s.SetName("many.invalid", ips...)
	h := s.launch(node.Config{Bootstrap: []string{"many.invalid"}})
	if addrs, err := h.Resolve(t.Context(), "many.invalid"); err != nil || len(addrs) != 1024 {
		t.Errorf("%d addresses, %v", len(addrs), err)
	}
	if s.Sleep(time.Second); h.Status().Traffic.Queries > 32 {
		t.Errorf("a second into its join it has sent %d queries", h.Status().Traffic.Queries)
	}
}

func TestASweepWaitsForItsReader(t *testing.T) {
	model := smallSwarm()
	model.Nodes, model.Samples = 10_000, 20
	tr := newTrial(t, model, node.Config{})
	samples := 0
	tr.Tap(func(p simnet.Packet) {
		if bytes.Contains(p.Data, []byte("sample_infohashes")) {
			samples++
		}
	})
	keys, paused := 0, 0
	for _, err := range tr.host.Sample(t.Context()) {
		if mustSucceed(t, err); keys == 0 {
			tr.Sleep(5 * time.Minute)
			paused = samples
		}
		keys++
	}
	if paused > 1500 || keys < 90_000 {
		t.Errorf("it sent %d queries while nobody read, and saw %d of 100,000 keys", paused, keys)
	}
}

func TestAFullStoreRefusesItemsAndKeepsThoseItHas(t *testing.T) {
	s := emptyStage(t)
	h, p := s.launch(node.Config{MemoryLimit: 256 << 10}), s.prompter()
	item := func(i int) node.Item { return node.Item{Value: textValue(fmt.Sprintf("%900d", i))} }
	held := 0
	for ; held < 1000 && p.put(h, item(held), nil) == 0; held++ {
		s.Sleep(time.Second) // within its limit on one source
	}
	if again, fresh := p.put(h, item(0), nil), p.put(h, item(held), nil); again != 0 || fresh != krpc.ServerError || h.Status().Store.Items != held {
		t.Errorf("after %d items, a renewal got %d and a new one %d, and it has %d", held, again, fresh, h.Status().Store.Items)
	}
}
