package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/platform"
)

// groups holds a connection to the multicast group for each socket that has
// used one. They are apart from the sockets, because all the nodes of a host
// share the group's port.
type groups struct {
	machine platform.Machine
	mutex   sync.Mutex
	conns   map[int]*groupConn
}

type groupConn struct {
	packets net.PacketConn
	options interface {
		JoinGroup(*net.Interface, net.Addr) error
		SetMulticastInterface(*net.Interface) error
	}
}

// Multicast sends data to the group. It lists the links afresh each time, since
// they come and go, and succeeds if any of them took the datagram.
func (s *System) Multicast(socket int, data []byte) error {
	bound := s.sockets[socket].Addr()
	links, err := linksOf(bound)
	if err != nil {
		return err
	}
	s.groups.mutex.Lock()
	defer s.groups.mutex.Unlock()
	g, err := s.groupConn(socket)
	if err != nil {
		return err
	}
	group, sent := net.UDPAddrFromAddrPort(platform.Group(bound)), false
	for _, link := range links {
		_ = g.options.JoinGroup(&link, group) // refused when we have joined before
		failure := g.options.SetMulticastInterface(&link)
		if failure == nil {
			_, failure = g.packets.WriteTo(data, group)
		}
		sent, err = sent || failure == nil, errors.Join(err, failure)
	}
	if sent {
		return nil
	}
	return err
}

// linksOf returns the interfaces that can multicast from a bound address.
func linksOf(bound netip.Addr) ([]net.Interface, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	serves := func(addr net.Addr) bool {
		prefix, err := netip.ParsePrefix(addr.String())
		ip := prefix.Addr()
		return err == nil && kbucket.ScopeOf(ip) > kbucket.Loopback && (ip == bound || bound.IsUnspecified() && ip.Is4() == bound.Is4())
	}
	links = slices.DeleteFunc(links, func(link net.Interface) bool {
		addrs, err := link.Addrs()
		const wanted = net.FlagUp | net.FlagMulticast
		return err != nil || link.Flags&(wanted|net.FlagLoopback) != wanted || !slices.ContainsFunc(addrs, serves)
	})
	if len(links) == 0 {
		return nil, fmt.Errorf("no interface can multicast from %v", bound)
	}
	return links, nil
}

func (s *System) groupConn(socket int) (*groupConn, error) {
	if g := s.groups.conns[socket]; g != nil {
		return g, nil
	}
	group, network := platform.Group(s.sockets[socket].Addr()), "udp6"
	if group.Addr().Is4() {
		network = "udp4"
	}
	// Given a multicast address, package net shares the port.
	packets, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(group))
	if err != nil {
		return nil, err
	}
	g := &groupConn{packets: packets, options: ipv6.NewPacketConn(packets)}
	if group.Addr().Is4() {
		g.options = ipv4.NewPacketConn(packets)
	}
	if s.groups.conns == nil {
		s.groups.conns = make(map[int]*groupConn)
	}
	s.groups.conns[socket] = g

	// Its datagrams are read as those of a connection bound to the group.
	c := &conn{packets: packets, wire: &plainWire{conn: packets}, bound: group, firstSocket: socket}
	context.AfterFunc(s.life, func() { packets.Close() })
	s.Go(func() { c.deliver(s.life, s.groups.machine, s.Go) })
	return g, nil
}
