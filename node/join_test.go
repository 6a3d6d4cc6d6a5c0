package node_test

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func (s *stage) readyWithin(h *simnet.Host, limit time.Duration) bool {
	ctx, cancel := s.WithTimeout(context.Background(), limit)
	defer cancel()
	return h.Ready(ctx) == nil
}

func (s *stage) wantReady(h *simnet.Host, limit time.Duration) {
	s.Helper()
	if !s.readyWithin(h, limit) {
		s.Fatalf("not joined after %v: %v", limit, h.Status().Problem)
	}
}

func (s *stage) contacts() (all []kbucket.Contact) {
	for _, h := range s.hosts {
		all = append(all, kbucket.Contact{ID: h.Status().Endpoints[0].ID, Addr: h.Addr()})
	}
	return all
}

// defaultRouter stands in for one of the well-known routers.
func (s *stage) defaultRouter() *puppet {
	router := s.puppet("44.200.0.1:25401")
	s.SetName("dht.libtorrent.org", router.Addr.Addr())
	return router
}

func TestDefaultRoutersLeadInAndStayOutOfTheTable(t *testing.T) {
	s := newStage(t, 1, 20, node.Config{})
	router := s.defaultRouter()
	router.knows = s.contacts()[:3]
	h := s.launch(node.Config{})
	s.wantReady(h, 10*time.Second)
	ping := krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: krpc.Ping, Body: krpc.Body{ID: router.ID}}
	router.socket.Send(h.Addr(), ping.Append(nil))
	s.announceFrom(h, node.Announcement{InfoHash: router.ID, Port: 1})
	s.Sleep(5 * time.Minute)
	if inTable(h, router.Addr) || router.asked[krpc.AnnouncePeer] > 0 {
		t.Errorf("the router is taken for a node: it was asked %v", router.asked)
	}

	before := router.queries()
	s.launch(node.Config{Private: true})
	s.startFrom(node.Config{}, s.prompter().socket.Addr())
	h.Kill()
	if s.Sleep(time.Minute); router.queries() != before {
		t.Error("a private node, or one with a bootstrap address of its own, asked the router")
	}
}

func TestARouterAloneIsNotTheNetwork(t *testing.T) {
	s := emptyStage(t)
	s.defaultRouter().knows = []kbucket.Contact{contactNear(node.ID{}, 1)}
	h := s.launch(node.Config{})
	if s.readyWithin(h, time.Minute) {
		t.Error("joined, with no contact")
	}
	if err := lookupError(t.Context(), h.Node, node.ID{1}); !errors.Is(err, node.ErrUnreachable) || !strings.Contains(err.Error(), "routers answer") {
		t.Errorf("a lookup that reached only the router ended with %v", err)
	}
}

func TestANodeStuckAtThreeContactsKeepsTrying(t *testing.T) {
	s := newStage(t, 1, 20, node.Config{})
	router, clique := s.defaultRouter(), []*puppet{s.puppet(""), s.puppet(""), s.puppet("")}
	for _, p := range clique {
		router.knows = append(router.knows, p.Contact)
	}
	for _, p := range clique {
		p.knows = router.knows
	}
	h := s.launch(node.Config{})
	if s.readyWithin(h, 5*time.Minute) {
		t.Error("joined the public swarm, with three contacts")
	}
	router.knows = s.contacts()[:3]
	s.wantReady(h, time.Minute)
	if got := len(tableOf(h)); got < kbucket.K {
		t.Errorf("it has %d contacts", got)
	}
}

func TestANodeThatStartsBeforeItsSeedBacksOffAndJoins(t *testing.T) {
	s, seed := emptyStage(t), netip.MustParseAddrPort("10.1.0.1:6881")
	h := s.startFrom(node.Config{Private: true}, seed)
	if s.readyWithin(h, 10*time.Minute) || !errors.Is(h.Status().Problem, node.ErrUnreachable) {
		t.Fatalf("with no seed, its problem is %v", h.Status().Problem)
	}
	if sent := h.Status().Traffic.Queries; sent > 150 {
		t.Errorf("%d queries to a dead seed in ten minutes", sent)
	}
	s.launch(node.Config{Private: true, Listen: []netip.AddrPort{seed}})
	s.wantReady(h, 40*time.Second)
}

func TestANodeFollowsItsSeedsName(t *testing.T) {
	s, private := emptyStage(t), node.Config{Private: true}
	old, moved := s.launch(private), s.launch(private)
	s.SetName("seed.test", old.Addr().Addr())
	h := s.launch(node.Config{Private: true, Bootstrap: []string{"seed.test"}})
	s.wantReady(h, time.Second)
	s.Sleep(time.Hour)
	old.Kill()
	s.SetName("seed.test", moved.Addr().Addr())
	s.announceFrom(moved, numbered(0))
	s.Sleep(time.Minute)
	s.wantPeer(h, moved, numbered(0))
}

func TestASeedAddressThatOnceLedBackIsTriedAgain(t *testing.T) {
	s := emptyStage(t)
	balancer := s.puppet("10.0.0.1:1")
	balancer.socket.Handle(func(p simnet.Packet) { balancer.socket.Send(p.From, p.Data) })
	h := s.startFrom(node.Config{Private: true}, balancer.Addr)
	s.wantReady(h, time.Second) // as the founder
	s.announceFrom(h, numbered(0))
	member := s.launch(node.Config{Private: true})
	balancer.knows = []kbucket.Contact{{ID: member.Status().Endpoints[0].ID, Addr: member.Addr()}}
	balancer.socket.Handle(balancer.answer)
	s.Sleep(time.Minute)
	s.wantPeer(member, h, numbered(0))
}

func TestASeedThatGivesNoTokenLeadsInAndIsNotWrittenTo(t *testing.T) {
	s := newStage(t, 1, 3, node.Config{})
	seed := s.puppet("")
	seed.knows, seed.script = s.contacts(), func(_, r *krpc.Message) { r.Token = nil }
	h := s.startFrom(node.Config{}, seed.Addr)
	s.wantReady(h, 10*time.Second)
	if got := s.announceFrom(h, numbered(0)).Holders; len(got) != 4 || seed.asked[krpc.AnnouncePeer] > 0 {
		t.Errorf("stored on %v; the seed was asked %v", got, seed.asked)
	}
}

func TestASeedIsHeededHoweverOftenItRestarts(t *testing.T) {
	s := emptyStage(t)
	seed := s.puppet("")
	h := s.startFrom(node.Config{ReadOnly: true}, seed.Addr)
	for i := range 4 {
		seed.ID[10]++
		if got := s.announceFrom(h, numbered(i)).Holders; len(got) != 1 {
			t.Fatalf("after %d restarts: stored on %v", i, got)
		}
	}
}

func TestWhatANodeAnnouncesAloneIsFoundAtOnceByAllWhoJoin(t *testing.T) {
	s, a := emptyStage(t), numbered(0)
	first := s.launch(node.Config{Private: true})
	s.announceFrom(first, a)
	for hosts := []*simnet.Host{first}; len(hosts) < 10; {
		for _, h := range hosts {
			start := s.Now()
			if s.wantPeer(h, first, a); s.Now().Sub(start) > 20*time.Millisecond {
				t.Errorf("among %d nodes a lookup took %v", len(hosts), s.Now().Sub(start))
			}
		}
		hosts = append(hosts, s.startFrom(node.Config{Private: true}, first.Addr()))
	}
}

func TestEachFamilyJoinsThroughOneNameAndKeepsToItself(t *testing.T) {
	s := newStage(t, 1, 10, node.Config{}, simnet.DualStack())
	cfg, a := node.Config{Bootstrap: []string{simnet.Router}}, numbered(0)
	four, six, dual := s.launch(cfg), s.launch(cfg, simnet.IPv6()), s.launch(cfg, simnet.DualStack())
	mapped := s.startFrom(node.Config{}, netip.AddrPortFrom(netip.AddrFrom16(s.hosts[0].Addr().Addr().As16()), s.hosts[0].Addr().Port()))
	s.Sleep(time.Minute)
	for _, h := range []*simnet.Host{four, six, dual, mapped} {
		for _, e := range h.Status().Endpoints {
			if !e.Joined || slices.ContainsFunc(e.Contacts, func(c kbucket.Entry) bool { return c.Addr.Addr().Is4() != e.Addr.Addr().Is4() }) {
				t.Errorf("%v: joined %t, with contacts %v", e.Addr, e.Joined, e.Contacts)
			}
		}
	}
	s.announceFrom(dual, a)
	for h, want := range map[*simnet.Host][]netip.AddrPort{four: dual.OuterAddrs()[:1], six: dual.OuterAddrs()[1:], s.hosts[0]: dual.OuterAddrs()} {
		for i := range want {
			want[i] = netip.AddrPortFrom(want[i].Addr(), a.Port)
		}
		if got := slices.SortedFunc(slices.Values(s.peersOf(h, a.InfoHash)), netip.AddrPort.Compare); !slices.Equal(got, want) {
			t.Errorf("%v found %v, want %v", h.OuterAddrs(), got, want)
		}
	}
}
