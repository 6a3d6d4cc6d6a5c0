package node_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func TestBehindNATTheIDFollowsTheMajority(t *testing.T) {
	s := newStage(t, 1, 20, node.Config{})
	h := s.launch(node.Config{Bootstrap: []string{simnet.Router}}, simnet.BehindNAT())
	elsewhere := netip.MustParseAddrPort("44.0.0.1:1")
	lie := func(hosts []*simnet.Host) {
		for _, liar := range hosts {
			s.impersonate(liar, func(m *krpc.Message) {
				if m.Seen == h.Addr() {
					m.Seen = elsewhere
				}
			})
		}
	}
	want := func(ip netip.Addr) {
		t.Helper()
		if e := h.Status().Endpoints[0]; e.External != ip || !e.ID.ValidFor(ip) || !e.Joined {
			t.Fatalf("ID %s at %v, joined %t; want one for %v", e.ID, e.External, e.Joined, ip)
		}
	}
	lie(s.hosts[:3])
	s.Sleep(time.Minute)
	want(h.Addr().Addr())

	s.must(h.Keep(numbered(0)))
	s.Sleep(time.Minute)
	first := h.Announcements()[0].Last.At
	lie(s.hosts[3:]) // as if the address had changed
	s.peersOf(h, node.ID{})
	s.Sleep(time.Minute)
	if want(elsewhere.Addr()); !h.Announcements()[0].Last.At.After(first) {
		t.Error("what was announced from the old address was not announced again")
	}
}

func TestEachAddressIsANodeOfItsOwn(t *testing.T) {
	s, a := newStage(t, 1, 12, node.Config{}), numbered(0)
	h := s.launch(node.Config{Bootstrap: []string{simnet.Router}}, simnet.At(netip.MustParseAddr("44.0.0.1"), netip.MustParseAddr("45.0.0.1")))
	s.Sleep(3 * time.Minute)
	s.announceFrom(h, a)
	if peers := s.peersOf(s.hosts[0], a.InfoHash); len(peers) != 2 {
		t.Errorf("announced as %v, want each address", peers)
	}
	for _, e := range h.Status().Endpoints {
		pong, err := s.hosts[0].Ping(t.Context(), e.Addr)
		if s.must(err); pong.ID != e.ID || !e.ID.ValidFor(e.Addr.Addr()) || !e.Joined {
			t.Errorf("%v answers as %s; its status is %+v", e.Addr, pong.ID, e)
		}
	}
}
