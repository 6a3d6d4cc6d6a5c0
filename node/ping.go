package node

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

const pingTries, pingInterval = 3, time.Second

// A Pong is a node's answer to a ping.
type Pong struct {
	kbucket.Contact
	RTT time.Duration
	// Version is its client code and version, as raw bytes; it may be empty.
	Version string
	// Seen is our address as it reports it, if it does.
	Seen netip.AddrPort
}

// Ping asks one node whether it is there, three times over three seconds at most.
func (n *Node) Ping(ctx context.Context, addr netip.AddrPort) (Pong, error) {
	addr = netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
	return call(ctx, n, func(j *job, out *feed[Pong]) task { return &ping{job: j, to: addr, deliver: out.push} })
}

type ping struct {
	*job
	to      netip.AddrPort
	deliver func(Pong)
	due     time.Time
}

func (p *ping) begin() {
	if _, err := p.usable([]netip.AddrPort{p.to}); err != nil {
		p.finish(err)
	}
}

func (p *ping) advance() time.Time {
	e := p.endpointFor(p.to)
	switch {
	case p.due.After(p.now):
	case p.sent == pingTries && e.exchanges.unsent(p.job):
		p.finish(fmt.Errorf("%w: sending to %s fails: %w", ErrUnreachable, p.to, e.trouble.err))
	case p.sent == pingTries:
		p.finish(fmt.Errorf("%w: no reply from %s; check that a node of this network runs there, and that no firewall drops UDP", ErrUnreachable, p.to))
	case p.ask(e, exchange{to: kbucket.Contact{Addr: p.to}, anonymous: true, listener: p}, &krpc.Message{Method: krpc.Ping}):
		p.due = p.now.Add(pingInterval)
	default:
		return time.Time{}
	}
	return p.due
}

func (p *ping) replied(x *exchange, m *krpc.Message) {
	if m.Kind != krpc.Reply {
		p.finish(fmt.Errorf("%w: %s refused the ping: %s", ErrUnreachable, p.to, m.Error.Error()))
		return
	}
	p.deliver(Pong{kbucket.Contact{ID: m.ID, Addr: p.to}, p.now.Sub(x.sent), string(m.Version), m.Seen})
	p.finish(nil)
}
