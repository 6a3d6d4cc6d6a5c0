package integration

import (
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/twinkad/twinkad/node"
)

// A sharedConn is what a torrent client hands its DHT: the datagrams of one
// socket that are KRPC, while it keeps the others for uTP.
type sharedConn struct {
	net.PacketConn
	others chan string
}

func (c sharedConn) ReadFrom(b []byte) (int, net.Addr, error) {
	for {
		n, from, err := c.PacketConn.ReadFrom(b)
		if err != nil || n > 0 && b[0] == 'd' {
			return n, from, err
		}
		c.others <- string(b[:n])
	}
}

func TestCallersOwnConn(t *testing.T) {
	t.Parallel()
	for name, wrap := range map[string]func(*net.UDPConn) net.PacketConn{
		"UDPConn": func(udp *net.UDPConn) net.PacketConn { return udp },
		"wrapper": func(udp *net.UDPConn) net.PacketConn { return sharedConn{udp, make(chan string, 1)} },
	} {
		t.Run(name, func(t *testing.T) {
			udp, other := openUDP(t, loopback4()), openUDP(t, loopback4())
			conn := wrap(udp)
			n := startNode(t, node.Config{Conn: conn})
			if !slices.Equal(n.Addrs(), []netip.AddrPort{addrOf(udp)}) {
				t.Fatalf("the node is at %v, its connection at %v", n.Addrs(), addrOf(udp))
			}
			if shared, ok := conn.(sharedConn); ok {
				sendText(t, other, addrOf(udp), "uTP")
				if got := <-shared.others; got != "uTP" {
					t.Errorf("the caller got %q", got)
				}
			}

			key := infohash(t, 0)
			announce(t, startReader(t, addrOf(udp)), key, peerPort)
			find(t, startReader(t, addrOf(udp)), key, localPeer(peerPort))

			check(t, n.Close())
			sendText(t, other, addrOf(udp), "still yours")
			for buffer, got := make([]byte, 2048), ""; got != "still yours"; {
				size, err := udp.Read(buffer)
				check(t, err)
				got = string(buffer[:size])
			}
		})
	}
}

func sendText(t *testing.T, conn *net.UDPConn, to netip.AddrPort, text string) {
	t.Helper()
	_, err := conn.WriteToUDPAddrPort([]byte(text), to)
	check(t, err)
}

func TestEachListenAddressHasItsOwnIdentity(t *testing.T) {
	t.Parallel()
	for name, second := range map[string]netip.Addr{
		"two ports":     loopback4(),
		"two addresses": netip.MustParseAddr("127.0.0.2"),
		"two families":  loopback6(),
	} {
		t.Run(name, func(t *testing.T) {
			needAddress(t, second)
			n := startNode(t, node.Config{Listen: []netip.AddrPort{anyPort(loopback4()), anyPort(second)}})
			endpoints := n.Status().Endpoints
			if len(endpoints) != 2 || endpoints[0].ID.SharedBits(endpoints[1].ID) >= 32 {
				t.Fatalf("want two identities that differ in their high bits, got %+v", endpoints)
			}
			for i, endpoint := range endpoints {
				reader := startReader(t, endpoint.Addr)
				pong, err := reader.Ping(patiently(t), endpoint.Addr)
				check(t, err)
				if pong.ID != endpoint.ID || pong.Addr != endpoint.Addr {
					t.Errorf("%v answered from %v as %v, want %v", endpoint.Addr, pong.Addr, pong.ID, endpoint.ID)
				}
				key := infohash(t, i)
				announce(t, reader, key, peerPort)
				find(t, startReader(t, endpoint.Addr), key, netip.AddrPortFrom(endpoint.Addr.Addr(), peerPort))
			}
		})
	}
}

func TestDualStackNodeIsAPeerInBothFamilies(t *testing.T) {
	t.Parallel()
	needAddress(t, loopback6())
	both := node.Config{Listen: []netip.AddrPort{anyPort(loopback4()), anyPort(loopback6())}}
	nodes, key := startNetwork(t, 5, both), infohash(t, 0)
	announce(t, nodes[4], key, peerPort)
	for _, entry := range nodes[0].Addrs() {
		want := netip.AddrPortFrom(entry.Addr(), peerPort)
		var got []netip.AddrPort
		for peer, err := range startReader(t, entry).Lookup(patiently(t), key) {
			check(t, err)
			got = append(got, peer.Addr)
		}
		if !slices.Equal(got, []netip.AddrPort{want}) {
			t.Errorf("a node with one family found %v, want only %v", got, want)
		}
	}
}
