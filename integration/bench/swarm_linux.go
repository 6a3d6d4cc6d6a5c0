package main

import (
	"flag"
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/ipv4"

	"github.com/twinkad/twinkad/internal/swarm"
)

func modelFlags(flags *flag.FlagSet) *swarm.Model {
	m := swarm.Public()
	flags.IntVar(&m.Nodes, "nodes", m.Nodes, "nodes in the swarm")
	flags.Uint64Var(&m.Seed, "seed", m.Seed, "seed of the swarm and its torrents")
	flags.DurationVar(&m.MedianRTT, "rtt", m.MedianRTT, "median round trip")
	flags.Float64Var(&m.Spread, "spread", m.Spread, "sigma of the log-normal round trip")
	flags.Float64Var(&m.Silent, "silent", m.Silent, "share of nodes that never answer")
	flags.Float64Var(&m.Listed, "listed", m.Listed, "chance that a routing table holds a silent node")
	flags.Float64Var(&m.Loss, "loss", m.Loss, "share of datagrams lost, each way")
	return &m
}

// startSwarm puts an emulated swarm on a real socket, until the process ends.
func startSwarm(m swarm.Model) (*swarm.Swarm, error) {
	s, err := swarm.New(m)
	if err != nil {
		return nil, err
	}
	conn, err := listenAsMany(swarm.Port)
	if err != nil {
		return nil, err
	}
	if err := ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true); err != nil {
		return nil, err
	}
	go serveSwarm(s, conn)
	return s, nil
}

func serveSwarm(s *swarm.Swarm, conn *net.UDPConn) {
	query, oob := make([]byte, datagramRoom), ipv4.NewControlMessage(ipv4.FlagDst)
	for {
		n, oobLen, _, asker, err := conn.ReadMsgUDPAddrPort(query, oob)
		var control ipv4.ControlMessage
		if err != nil || control.Parse(oob[:oobLen]) != nil {
			return
		}
		asked, _ := netip.AddrFromSlice(control.Dst.To4())
		if reply, delay := s.Answer(nil, query[:n], asker, netip.AddrPortFrom(asked, swarm.Port), time.Now()); reply != nil {
			time.AfterFunc(delay, func() {
				_, _, _ = conn.WriteMsgUDPAddrPort(reply, sendAs(asked), asker) // at worst, one more loss
			})
		}
	}
}
