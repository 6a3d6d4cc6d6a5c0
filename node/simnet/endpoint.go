package simnet

import (
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// inboxLimit is how many datagrams wait for Receive. As on a real socket, any
// more are dropped.
const inboxLimit = 4096

// An Endpoint is a bare socket, with which to speak the protocol by hand or to
// play a node that misbehaves.
type Endpoint struct {
	station station
	net     *Network
	addr    netip.AddrPort
	handler func(Packet)
	inbox   []Packet
	waiters []*waiter
}

// Listen opens an endpoint. With no IP address it gets a global IPv4 one on a
// subnet of its own, and with no port a free one.
func (n *Network) Listen(addr netip.AddrPort) (_ *Endpoint, err error) {
	ip := addr.Addr().Unmap()
	if !ip.IsValid() {
		if ip, err = n.freshIP(internet(kbucket.IPv4)); err != nil {
			return nil, err
		}
	}
	e := &Endpoint{net: n}
	e.station.receive = e.take
	if e.addr, err = n.claim(ip, addr.Port(), binding{station: &e.station, local: ip}); err != nil {
		return nil, err
	}
	return e, nil
}

// Addr is the endpoint's address.
func (e *Endpoint) Addr() netip.AddrPort { return e.addr }

// Send sends a copy of data.
func (e *Endpoint) Send(to netip.AddrPort, data []byte) { e.SendAs(e.addr, to, data) }

// SendAs is Send from any address.
func (e *Endpoint) SendAs(from, to netip.AddrPort, data []byte) {
	e.net.transmit(&e.station, Packet{From: from, To: to, Data: data})
}

// Join has the endpoint receive what is sent to a multicast group from its
// LAN, which is its /16, or for IPv6 its /64.
func (e *Endpoint) Join(group netip.AddrPort) {
	e.net.join(group, binding{station: &e.station, local: e.addr.Addr()})
}

// Handle has handler called with each datagram that arrives, in place of
// keeping it for Receive. It may send, but must not block or keep the data.
func (e *Endpoint) Handle(handler func(Packet)) { e.handler = handler }

// Receive returns the next datagram, unless none comes within timeout.
func (e *Endpoint) Receive(timeout time.Duration) (p Packet, ok bool) {
	n := e.net
	for deadline := n.elapsed + timeout; len(e.inbox) == 0; {
		if n.elapsed >= deadline {
			return Packet{}, false
		}
		w := n.newWaiter()
		e.waiters = append(e.waiters, w)
		timer := n.after(deadline-n.elapsed, func() { n.wakeAll(&e.waiters) })
		n.block(w)
		n.queue.remove(timer)
	}
	p, e.inbox = e.inbox[0], e.inbox[1:]
	return p, true
}

// Close frees the endpoint's address.
func (e *Endpoint) Close() { e.net.unplug(&e.station) }

func (e *Endpoint) take(_ int, _ netip.Addr, p Packet) {
	switch {
	case e.handler != nil:
		e.handler(p)
		e.net.stir()
	case len(e.inbox) < inboxLimit:
		p.Data = slices.Clone(p.Data)
		e.inbox = append(e.inbox, p)
		e.net.wakeAll(&e.waiters)
	}
}
