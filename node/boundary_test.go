package node_test

import (
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func TestAddressesOutOfBoundsAreNeitherContactedNorYielded(t *testing.T) {
	never := []string{"0.1.2.3:1", "224.0.0.251:1", "255.255.255.255:1", "[ff02::1]:1", "[fe80::1]:1", "[::ffff:127.0.0.1]:1", "127.0.0.1:1", "[::1]:1"}
	for name, c := range map[string]struct {
		config          node.Config
		informant, good string
		bad             []string
	}{
		"public": {node.Config{}, "44.0.0.1:1", "44.0.1.1:1",
			[]string{"10.0.0.1:1", "192.168.1.1:1", "100.64.0.1:1", "169.254.0.1:1", "[fd00::1]:1", "[::ffff:10.0.0.1]:1", "44.0.2.1:0"}},
		"private": {node.Config{Private: true}, "10.0.0.1:1", "192.168.1.1:1", []string{"44.0.0.1:1", "[2001:db8::1]:1", "[::ffff:44.0.0.1]:1"}},
		"allow": {node.Config{Allow: []netip.Prefix{netip.MustParsePrefix("10.9.0.0/16"), netip.MustParsePrefix("44.9.0.0/16")}},
			"10.9.0.1:1", "44.9.0.1:1", []string{"10.8.0.1:1", "44.8.0.1:1", "[fd00::1]:1"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := emptyStage(t)
			informant, good := s.puppet(c.informant), s.puppet(c.good)
			var values krpc.Values
			for _, text := range slices.Concat(never, c.bad, []string{c.good}) {
				addr := netip.MustParseAddrPort(text)
				informant.knows, values = append(informant.knows, contactAt(addr)), values.Append(addr)
			}
			informant.script = func(_, r *krpc.Message) { r.Values = values }
			c.config.Bootstrap = []string{c.informant}
			h := s.launch(c.config, simnet.DualStack())
			s.tapQueries(h, func(to netip.AddrPort, _ *krpc.Message) {
				if to != informant.Addr && to != good.Addr {
					t.Fatalf("it contacted %v", to)
				}
			})
			if got := s.peersOf(h, node.ID{1}); !slices.Equal(got, []netip.AddrPort{good.Addr}) {
				t.Errorf("it yielded %v", got)
			}
			if s.Sleep(20 * time.Minute); !inTable(h, good.Addr) {
				t.Error("the good contact among the bad went unused")
			}
		})
	}
}

func TestSevenGoodContactsOutliveOneWithPortZero(t *testing.T) {
	s := emptyStage(t)
	seed := s.puppet("")
	for range 7 {
		seed.knows = append(seed.knows, s.puppet("").Contact)
	}
	seed.knows = slices.Insert(seed.knows, 3, contactAt(netip.MustParseAddrPort("44.0.0.1:0")))
	h := s.startFrom(node.Config{}, seed.Addr)
	if s.wantReady(h, 10*time.Second); len(tableOf(h)) != 8 {
		t.Errorf("its table is %v, want the seed and the seven", tableOf(h))
	}
}

func TestAPrivateNodeHasNoDealingsWithOutsiders(t *testing.T) {
	s := emptyStage(t)
	h, outsider := s.launch(node.Config{Private: true}), s.prompter()
	outsider.send(h, krpc.Ping, krpc.Body{})
	if _, err := h.Ping(t.Context(), outsider.socket.Addr()); !errors.Is(err, node.ErrForbidden) {
		t.Errorf("pinging an outsider: %v", err)
	}
	s.SetName("seed.test", outsider.socket.Addr().Addr())
	s.launch(node.Config{Private: true, Bootstrap: []string{"seed.test"}})
	if p, ok := outsider.socket.Receive(time.Minute); ok {
		t.Errorf("the outsider got %q", p.Data)
	}
	if _, err := s.Start(node.Config{Private: true, Bootstrap: []string{outsider.socket.Addr().String()}}); !errors.Is(err, node.ErrConfig) {
		t.Errorf("a global bootstrap address: %v", err)
	}
}

func TestTheLANIsNotListedToTheInternet(t *testing.T) {
	s, key := emptyStage(t), numbered(0).InfoHash
	neighbour := s.puppet("192.168.1.2:1")
	h := s.startFrom(node.Config{}, neighbour.Addr)
	s.wantReady(h, time.Minute)
	socket, err := s.Listen(netip.MustParseAddrPort("192.168.1.3:1"))
	s.must(err)
	local := prompter{s, socket}
	local.ask(h, krpc.AnnouncePeer, krpc.Body{InfoHash: krpc.Some(key), Port: 1, Token: local.tokenFor(h, key)})
	for p, want := range map[prompter]bool{local: true, s.prompter(): false} {
		if r := p.ask(h, krpc.GetPeers, krpc.Body{InfoHash: krpc.Some(key)}); len(r.Nodes[kbucket.IPv4]) > 0 != want || len(r.Values) > 0 != want {
			t.Errorf("%v is told of contacts %x and peers %x", p.socket.Addr(), r.Nodes, r.Values)
		}
	}
}

func TestAnAllowedGlobalSubnetHoldsAWholeNetwork(t *testing.T) {
	for subnet, option := range map[string][]simnet.Option{"44.9.0.0/24": nil, "2001:db8::/64": {simnet.IPv6()}} {
		s := newStage(t, 1, 20, node.Config{Allow: []netip.Prefix{netip.MustParsePrefix(subnet)}}, option...)
		for i, h := range s.hosts {
			if copies := len(s.announceFrom(h, numbered(i)).Holders); copies < 16 {
				t.Fatalf("in %s: %d copies, want 16 or more", subnet, copies)
			}
			s.wantPeer(s.visitor(option...), h, numbered(i))
		}
	}
}
