package main

import (
	"net"

	"golang.org/x/net/ipv4"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

// runEcho is the ceiling for a server on x/net's batched calls. It does no
// work, and sends one canned reply of a real size under each query's
// transaction ID.
func runEcho() error {
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(listenAddr()))
	if err != nil {
		return err
	}
	canned := krpc.Message{Kind: krpc.Reply, Transaction: []byte("tttt")}
	canned.Nodes[kbucket.IPv4] = make(krpc.Nodes, kbucket.K*kbucket.IPv4.ContactSize())
	canned.Token = krpc.Token("abcd")

	// The load's queries end as the reply does: the ID, then the kind.
	const tail = len("tttt1:y1:re")
	packets, in, out := ipv4.NewPacketConn(conn), newBatch(64), newBatch(64)
	for i := range out {
		out[i].Buffers[0] = canned.Append(nil)
	}
	for {
		n, err := packets.ReadBatch(in, 0)
		if err != nil {
			return err
		}
		for i, m := range in[:n] {
			reply := out[i].Buffers[0]
			copy(reply[len(reply)-tail:][:4], m.Buffers[0][max(m.N-tail, 0):])
			out[i].Addr = m.Addr
		}
		if err := writeAll(packets, out[:n]); err != nil {
			return err
		}
	}
}
