package node_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// A stage is a simulated network that fails its test when it cannot be set.
type stage struct {
	testing.TB
	*simnet.Network
	hosts  []*simnet.Host
	config node.Config
}

func newStage(t testing.TB, seed uint64, hosts int, cfg node.Config, options ...simnet.Option) *stage {
	t.Helper()
	s := &stage{TB: t, Network: simnet.New(simnet.Config{Seed: seed}), config: cfg}
	t.Cleanup(s.Close)
	var err error
	s.hosts, err = s.Populate(hosts, cfg, options...)
	s.must(err)
	return s
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// visitor starts a read-only node, as a command would.
func (s *stage) visitor(options ...simnet.Option) *simnet.Host {
	s.Helper()
	cfg := s.config
	cfg.ReadOnly, cfg.Bootstrap = true, []string{simnet.Router}
	h, err := s.Start(cfg, options...)
	s.must(err)
	return h
}

// closest sorts the running hosts by their distance from target.
func (s *stage) closest(target node.ID) []*simnet.Host {
	hosts, ids := []*simnet.Host{}, map[*simnet.Host]node.ID{}
	for _, h := range s.hosts {
		if h.Running() {
			hosts, ids[h] = append(hosts, h), h.Status().Endpoints[0].ID
		}
	}
	slices.SortFunc(hosts, func(a, b *simnet.Host) int { return target.CompareDistance(ids[a], ids[b]) })
	return hosts
}

// A prompter sends single queries from an address of its own.
type prompter struct {
	*stage
	socket *simnet.Endpoint
}

func (s *stage) prompter() prompter {
	s.Helper()
	socket, err := s.Listen(netip.AddrPort{})
	s.must(err)
	return prompter{s, socket}
}

func (p prompter) send(to *simnet.Host, method krpc.Method, body krpc.Body) {
	body.ID = kbucket.ID{1}
	q := krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: method, ReadOnly: true, Body: body}
	p.socket.Send(to.Addr(), q.Append(nil))
}

func (p prompter) receive() (reply krpc.Message) {
	p.Helper()
	packet, ok := p.socket.Receive(time.Minute)
	if !ok {
		p.Fatal("no reply")
	}
	p.must(reply.Decode(packet.Data))
	return reply
}

func (p prompter) ask(to *simnet.Host, method krpc.Method, body krpc.Body) krpc.Message {
	p.Helper()
	p.send(to, method, body)
	return p.receive()
}

// impersonate has edit change the replies that h sends.
func (s *stage) impersonate(h *simnet.Host, edit func(*krpc.Message)) {
	forger, forging := s.prompter().socket, false
	s.Drop(func(p simnet.Packet) bool {
		var m krpc.Message
		if forging || p.From != h.Addr() || m.Decode(p.Data) != nil || m.Kind != krpc.Reply {
			return false
		}
		edit(&m)
		forging = true
		forger.SendAs(p.From, p.To, m.Append(nil))
		forging = false
		return true
	})
}
