package node_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func targetOf(q *krpc.Message) node.ID {
	if q.InfoHash.Set {
		return q.InfoHash.Value
	}
	return q.Target.Value
}

func TestANodeThatKeepsChangingItsIDIsShunned(t *testing.T) {
	s := emptyStage(t)
	seed, changer := s.puppet(""), s.puppet("")
	seed.knows = []kbucket.Contact{changer.Contact}
	h := s.startFrom(node.Config{}, seed.Addr)
	if s.wantReady(h, time.Minute); !inTable(h, changer.Addr) {
		t.Fatal("it never got in")
	}
	changer.script = func(q, r *krpc.Message) { r.ID = contactNear(targetOf(q), 1).ID }
	s.announceFrom(h, numbered(0))
	before := changer.queries()
	for i := range 5 {
		s.announceFrom(h, numbered(1+i))
	}
	if inTable(h, changer.Addr) || changer.asked[krpc.AnnouncePeer] > 0 || changer.queries() > before {
		t.Errorf("it is still heeded: asked %v, %d of them after it changed twice", changer.asked, changer.queries()-before)
	}
	if _, err := h.Ping(t.Context(), changer.Addr); err != nil {
		t.Errorf("it is there, but a ping says %v", err)
	}
}

func TestDeadContactsFromAFifthOfTheNodesAreOutlastedAndNotPassedOn(t *testing.T) {
	s := newStage(t, 1, 50, node.Config{})
	for i := range 5 {
		s.announceFrom(s.hosts[i], numbered(i))
	}
	invented, targets := 0, map[string]node.ID{}
	s.Tap(func(p simnet.Packet) {
		var q krpc.Message
		if q.Decode(p.Data) == nil && q.Kind == krpc.Query {
			targets[string(q.Transaction)] = targetOf(&q)
		}
	})
	for _, liar := range s.hosts[40:] {
		s.impersonate(liar, func(r *krpc.Message) {
			r.Nodes, r.Values = [2]krpc.Nodes{}, nil
			for range kbucket.K {
				invented++
				listIn(r, contactNear(targets[string(r.Transaction)], invented))
			}
		})
	}
	seeker := s.hosts[10]
	for i := range 5 {
		start := s.Now()
		if s.wantPeer(seeker, s.hosts[i], numbered(i)); s.Now().Sub(start) > 15*time.Second {
			t.Errorf("a lookup took %v", s.Now().Sub(start))
		}
		r := s.prompter().ask(seeker, krpc.FindNode, krpc.Body{Target: krpc.Some(numbered(i).InfoHash)})
		for c := range r.Nodes[kbucket.IPv4].All(kbucket.IPv4) {
			if !slices.Contains(s.contacts(), c) {
				t.Errorf("it passes on %v", c)
			}
		}
	}
}

func TestACrowdAtTheKeyDoesNotSwallowIt(t *testing.T) {
	for name, c := range map[string]struct {
		addr   string
		honest int // copies that must be on other nodes
	}{"one subnet": {"44.0.0.%d:1", kbucket.K - 1}, "invalid IDs": {"44.0.%d.1:1", kbucket.K / 2}} {
		t.Run(name, func(t *testing.T) {
			s, a := newStage(t, 1, 20, node.Config{Single: true}), numbered(0)
			var crowd []*puppet
			var contacts []kbucket.Contact
			for i := range 16 {
				p := s.puppet(fmt.Sprintf(c.addr, 1+i))
				p.ID = contactNear(a.InfoHash, i).ID
				crowd, contacts = append(crowd, p), append(contacts, p.Contact)
			}
			for _, p := range crowd {
				p.knows = contacts
			}
			start := func() *simnet.Host {
				return s.startFrom(node.Config{Single: true, ReadOnly: true}, crowd[0].Addr, s.hosts[0].Addr())
			}
			owner, swallowed := start(), 0
			holders := s.announceFrom(owner, a).Holders
			for _, p := range crowd {
				swallowed += min(p.asked[krpc.AnnouncePeer], 1)
			}
			if len(holders)-swallowed < c.honest {
				t.Errorf("the crowd has %d of %d copies", swallowed, len(holders))
			}
			s.wantPeer(start(), owner, a)
		})
	}
}

func TestForgedQueriesAndRepliesEarnNoPlace(t *testing.T) {
	s := emptyStage(t)
	seed, forger := s.prompter().socket, s.prompter().socket
	h := s.startFrom(node.Config{}, seed.Addr())
	seed.Handle(func(p simnet.Packet) {
		var q krpc.Message
		s.must(q.Decode(p.Data))
		r := krpc.Message{Transaction: q.Transaction, Kind: krpc.Reply, Body: krpc.Body{ID: node.ID{1}}}
		forger.Send(p.From, r.Append(nil)) // the right transaction from the wrong address
		r.Transaction = []byte("none")
		seed.Send(p.From, r.Append(nil))
	})
	q := krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: krpc.Ping, Body: krpc.Body{ID: node.ID{2}}}
	forger.SendAs(netip.MustParseAddrPort("44.0.0.1:1"), h.Addr(), q.Append(nil))
	if s.Sleep(5 * time.Minute); len(tableOf(h)) > 0 || h.Status().Joined {
		t.Errorf("its table is %v", tableOf(h))
	}
}

func TestNodesThatEchoQueriesUseUpNothing(t *testing.T) {
	s := emptyStage(t)
	h := s.launch(node.Config{Private: true})
	q := krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: krpc.Ping}
	for i := range 200 {
		echo := s.puppet(fmt.Sprintf("10.2.0.%d:1", 1+i))
		echo.socket.Handle(func(p simnet.Packet) { echo.socket.Send(p.From, p.Data) })
		q.ID = echo.ID
		echo.socket.Send(h.Addr(), q.Append(nil))
		s.Sleep(10 * time.Millisecond)
	}
	newcomer := s.startFrom(node.Config{Private: true}, h.Addr())
	if s.Sleep(time.Second); len(tableOf(h)) != 1 || !inTable(h, newcomer.Addr()) {
		t.Errorf("its table is %v, want only the newcomer", tableOf(h))
	}
}

func TestALiarCannotHideTheClosestNodesByMisnamingThem(t *testing.T) {
	for name, misname := range map[string]func(*kbucket.Contact){
		"under far IDs":  func(c *kbucket.Contact) { c.ID[0] ^= 0x80 },
		"under near IDs": func(c *kbucket.Contact) { c.ID[19]++ },
		"at other ports": func(c *kbucket.Contact) { c.Addr = netip.AddrPortFrom(c.Addr.Addr(), 1) },
	} {
		t.Run(name, func(t *testing.T) {
			s, a := newStage(t, 1, 40, node.Config{Single: true}), numbered(0)
			liar, all := s.puppet(""), s.contacts()
			slices.SortFunc(all, func(x, y kbucket.Contact) int { return a.InfoHash.CompareDistance(x.ID, y.ID) })
			liar.knows = append(slices.Clone(all[:kbucket.K]), all[kbucket.K:kbucket.K+2]...)
			for i := range kbucket.K {
				misname(&liar.knows[i])
			}
			holders := s.announceFrom(s.startFrom(node.Config{Single: true, ReadOnly: true}, liar.Addr), a).Holders
			for _, c := range all[:kbucket.K-1] { // the liar may be one of the closest
				if !slices.Contains(holders, node.Holder{Contact: c}) {
					t.Errorf("%v has no copy", c)
				}
			}
		})
	}
}

func TestOneGlobalIPDoesNotHoldBothPlacements(t *testing.T) {
	s, a := emptyStage(t), numbered(0)
	key, twin, other := s.puppet("44.0.0.1:1"), s.puppet("44.0.0.1:2"), s.puppet("")
	key.ID, twin.ID = a.InfoHash, node.Twin(a.InfoHash)
	for _, p := range []*puppet{key, twin} {
		p.script = func(q, r *krpc.Message) {
			if p.ID != targetOf(q) {
				r.Transaction = []byte("lost") // each port takes part in one walk
			}
		}
	}
	other.script = func(q, r *krpc.Message) {
		for _, p := range []*puppet{key, twin} {
			if p.ID == targetOf(q) {
				listIn(r, p.Contact)
			}
		}
	}
	s.announceFrom(s.startFrom(node.Config{ReadOnly: true}, other.Addr), a)
	if copies := key.asked[krpc.AnnouncePeer] + twin.asked[krpc.AnnouncePeer]; copies != 1 {
		t.Errorf("one host was given %d copies", copies)
	}
}
