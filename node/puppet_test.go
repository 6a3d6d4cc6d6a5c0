package node_test

import (
	"context"
	"crypto/sha1"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// A puppet plays another client: it gives every query the same contacts and a
// token, unless its script changes the reply.
type puppet struct {
	kbucket.Contact
	socket *simnet.Endpoint
	knows  []kbucket.Contact
	script func(q, r *krpc.Message)
	asked  [krpc.MethodCount]int
}

// puppet starts one at addr, or anywhere on the internet if that is empty.
func (s *stage) puppet(addr string) *puppet {
	s.Helper()
	at, _ := netip.ParseAddrPort(addr)
	socket, err := s.Listen(at)
	s.must(err)
	p := &puppet{Contact: contactAt(socket.Addr()), socket: socket}
	socket.Handle(p.answer)
	return p
}

func (p *puppet) answer(packet simnet.Packet) {
	var q krpc.Message
	if q.Decode(packet.Data) != nil || q.Kind != krpc.Query {
		return
	}
	p.asked[q.Method]++
	r := krpc.Message{Transaction: q.Transaction, Kind: krpc.Reply, Seen: packet.From, Body: krpc.Body{ID: p.ID, Token: []byte("token")}}
	listIn(&r, p.knows...)
	if p.script != nil {
		p.script(&q, &r)
	}
	p.socket.Send(packet.From, r.Append(nil))
}

func (p *puppet) queries() (n int) {
	for _, count := range p.asked {
		n += count
	}
	return n
}

func listIn(r *krpc.Message, contacts ...kbucket.Contact) {
	for _, c := range contacts {
		f := kbucket.FamilyOf(c.Addr.Addr())
		r.Nodes[f] = c.AppendCompact(r.Nodes[f])
	}
}

// contactAt makes up an ID that suits addr.
func contactAt(addr netip.AddrPort) kbucket.Contact {
	return kbucket.Contact{ID: node.ID(sha1.Sum(fmt.Append(nil, addr))).BoundTo(addr.Addr()), Addr: addr}
}

// contactNear is the ith of many made-up contacts next to target, each on a
// global subnet of its own.
func contactNear(target node.ID, i int) kbucket.Contact {
	target[18], target[19] = target[18]^byte(i>>8), target[19]^byte(i)
	return kbucket.Contact{ID: target, Addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{44, byte(i >> 8), byte(i), 1}), 6881)}
}

// emptyStage has no hosts yet.
func emptyStage(t testing.TB) *stage {
	s := &stage{TB: t, Network: simnet.New(simnet.Config{Seed: 1})}
	t.Cleanup(s.Close)
	return s
}

// startFrom starts a node that bootstraps from seeds, if there are any.
func (s *stage) startFrom(cfg node.Config, seeds ...netip.AddrPort) *simnet.Host {
	s.Helper()
	for _, seed := range seeds {
		cfg.Bootstrap = append(cfg.Bootstrap, seed.String())
	}
	return s.launch(cfg)
}

func (s *stage) launch(cfg node.Config, options ...simnet.Option) *simnet.Host {
	s.Helper()
	h, err := s.Start(cfg, options...)
	s.must(err)
	return h
}

func (s *stage) peersOf(h *simnet.Host, infohash node.ID) (peers []netip.AddrPort) {
	s.Helper()
	for peer, err := range h.Lookup(context.Background(), infohash) {
		s.must(err)
		peers = append(peers, peer.Addr)
	}
	return peers
}

// wantPeer has seeker look for what owner announced.
func (s *stage) wantPeer(seeker, owner *simnet.Host, a node.Announcement) {
	s.Helper()
	want := netip.AddrPortFrom(owner.Addr().Addr(), a.Port)
	if got := s.peersOf(seeker, a.InfoHash); !slices.Contains(got, want) {
		s.Fatalf("a lookup found %v, and not %v", got, want)
	}
}

func (s *stage) announceFrom(h *simnet.Host, a node.Announcement) node.Receipt {
	s.Helper()
	receipt, err := h.Announce(context.Background(), a)
	s.must(err)
	return receipt
}

func lookupError(ctx context.Context, n *node.Node, infohash node.ID) (last error) {
	for _, err := range n.Lookup(ctx, infohash) {
		last = err
	}
	return last
}

// tapQueries shows see each query that h sends.
func (s *stage) tapQueries(h *simnet.Host, see func(to netip.AddrPort, q *krpc.Message)) {
	own := h.OuterAddrs()
	s.Tap(func(p simnet.Packet) {
		var q krpc.Message
		if slices.Contains(own, p.From) && q.Decode(p.Data) == nil && q.Kind == krpc.Query {
			see(p.To, &q)
		}
	})
}

func tableOf(h *simnet.Host) (contacts []kbucket.Contact) {
	for _, e := range h.Status().Endpoints {
		for _, entry := range e.Contacts {
			contacts = append(contacts, entry.Contact)
		}
	}
	return contacts
}

func inTable(h *simnet.Host, addr netip.AddrPort) bool {
	return slices.ContainsFunc(tableOf(h), func(c kbucket.Contact) bool { return c.Addr == addr })
}
