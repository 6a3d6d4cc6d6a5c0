package simnet

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

// A Packet is one datagram. Its addresses are as the network sees them, which
// for a host behind a NAT is the external one.
type Packet struct {
	From, To netip.AddrPort
	Data     []byte
}

// A Responder stands in for hosts that are not simulated one by one.
type Responder interface {
	// Answer takes a datagram sent at now. It appends the reply to dst, and
	// says how long after now that reaches the sender; or it returns nil.
	Answer(dst, datagram []byte, from, to netip.AddrPort, now time.Time) (reply []byte, delay time.Duration)
}

// wire is the part of a network that carries datagrams.
type wire struct {
	luck    *rand.Rand
	delay   Delay
	loss    float64
	outside Responder

	bound   map[netip.AddrPort]binding
	groups  map[netip.AddrPort][]binding
	filters []*func(Packet) bool
	sides   int      // partitions made so far
	healed  int      // sides up to this number are one again
	spare   []*event // delivered, and kept for their buffers
}

// A station is what hosts and endpoints have in common: a place on the network.
type station struct {
	receive func(socket int, local netip.Addr, p Packet)
	side    int
	nat     *nat // or nil
	claims  []netip.AddrPort
	joined  []netip.AddrPort
}

// A binding is where an address leads.
type binding struct {
	station *station
	socket  int
	local   netip.Addr // the address as the station knows it
}

// SetLoss changes the share of datagrams that are dropped. At 1 all are.
func (n *Network) SetLoss(share float64) { n.loss = share }

// Partition cuts hosts off from everything but each other. It may be called
// again to make more sides.
func (n *Network) Partition(hosts ...*Host) {
	n.sides++
	for _, h := range hosts {
		h.box.side = n.sides
	}
}

// Heal ends all partitions.
func (n *Network) Heal() { n.healed = n.sides }

func (w *wire) connected(a, b int) bool { return a == b || max(a, b) <= w.healed }

// Tap shows see every datagram as it is sent, whether or not it will arrive,
// until stop is called. It must not block, call a host, or keep the data.
func (n *Network) Tap(see func(Packet)) (stop func()) {
	return n.Drop(func(p Packet) bool {
		see(p)
		return false
	})
}

// Drop is a [Network.Tap] that loses the datagrams for which lose returns true.
func (n *Network) Drop(lose func(Packet) bool) (stop func()) {
	n.filters = append(n.filters, &lose)
	return func() {
		// A filter may remove itself while the old list is being read.
		n.filters = slices.DeleteFunc(slices.Clone(n.filters), func(f *func(Packet) bool) bool { return f == &lose })
	}
}

// survives shows p to the filters, and says whether it goes on its way.
func (n *Network) survives(p Packet) bool {
	lost := n.loss > 0 && n.luck.Float64() < n.loss
	for _, lose := range n.filters {
		lost = (*lose)(p) || lost
		n.stir()
	}
	return !lost
}

// transmit sends p, whose data it copies.
func (n *Network) transmit(sender *station, p Packet) {
	if sender.nat != nil {
		sender.nat.open(p.To.Addr(), n.elapsed)
	}
	if !n.survives(p) {
		return
	}
	e := n.newDelivery()
	if n.leadsOutside(p.To) {
		n.askOutside(e, sender, p)
		return
	}
	e.from, e.to, e.side, e.data = p.From, p.To, sender.side, append(e.data, p.Data...)
	n.queue.set(e, n.elapsed+max(n.delay(p.From.Addr(), p.To.Addr(), n.luck), 0))
}

func (w *wire) leadsOutside(to netip.AddrPort) bool {
	return w.outside != nil && w.bound[to].station == nil && !to.Addr().IsMulticast()
}

func (n *Network) askOutside(e *event, sender *station, p Packet) {
	if n.connected(sender.side, 0) {
		reply, delay := n.outside.Answer(e.data, p.Data, p.From, p.To, n.clock)
		if reply != nil && n.survives(Packet{From: p.To, To: p.From, Data: reply}) {
			e.from, e.to, e.side, e.data = p.To, p.From, 0, reply
			n.queue.set(e, n.elapsed+max(delay, 0))
			return
		}
	}
	n.spare = append(n.spare, e)
}

func (w *wire) newDelivery() *event {
	if len(w.spare) == 0 {
		return new(event)
	}
	e := w.spare[len(w.spare)-1]
	w.spare, e.data = w.spare[:len(w.spare)-1], e.data[:0]
	return e
}

func (n *Network) deliver(e *event) {
	if e.to.Addr().IsMulticast() {
		for _, member := range slices.Clone(n.groups[e.to]) {
			if onOneLAN(e.from.Addr(), member.local) {
				// Each has a copy, since a receiver may overwrite it.
				n.hand(member, e, slices.Clone(e.data))
			}
		}
	} else if b, ok := n.bound[e.to]; ok {
		n.hand(b, e, e.data)
	}
	n.spare = append(n.spare, e)
}

func (n *Network) hand(b binding, e *event, data []byte) {
	s := b.station
	if n.connected(e.side, s.side) && (s.nat == nil || s.nat.admits(e.from.Addr(), n.elapsed)) {
		s.receive(b.socket, b.local, Packet{From: e.from, To: e.to, Data: data})
	}
}

// join has b receive what is sent to a multicast group on its LAN.
func (w *wire) join(group netip.AddrPort, b binding) {
	w.groups[group] = append(w.groups[group], b)
	b.station.joined = append(b.station.joined, group)
}

// unplug frees s's addresses.
func (w *wire) unplug(s *station) {
	for _, addr := range s.claims {
		delete(w.bound, addr)
	}
	for _, group := range s.joined {
		w.groups[group] = slices.DeleteFunc(w.groups[group], func(b binding) bool { return b.station == s })
	}
	s.claims, s.joined = nil, nil
}
