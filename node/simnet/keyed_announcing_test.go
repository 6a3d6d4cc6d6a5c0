package simnet_test

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func (c *cluster) keep(h *simnet.Host, a node.Announcement) {
	c.t.Helper()
	if err := h.Keep(a); err != nil {
		c.t.Fatal(err)
	}
	if _, err := h.Announced(c.t.Context(), a.InfoHash); err != nil {
		c.t.Fatal(err)
	}
}

func TestAnnouncingForAnotherHost(t *testing.T) {
	c := newCluster(t, 3, node.Config{})
	v4, v6 := netip.MustParseAddrPort("198.51.100.7:7"), netip.MustParseAddrPort("[fd00::7]:7")
	for _, peer := range []netip.AddrPort{v4, v6} {
		if _, err := c.hosts[0].Announce(t.Context(), node.Announcement{InfoHash: nthKey(0), Host: peer.Addr(), Port: 7}); err != nil {
			t.Fatal(err)
		}
	}
	c.wantPeers(c.client(), nthKey(0), v4, v6)
	a := node.Announcement{InfoHash: nthKey(0), Host: v4.Addr(), Port: 7}
	if err := c.hosts[1].Retract(t.Context(), a); err != nil {
		t.Fatal(err)
	}
	c.wantPeers(c.client(), nthKey(0), v6)

	open := c.start(node.Config{Private: true})
	_, announced := open.Announce(t.Context(), a)
	for _, err := range []error{announced, open.Keep(a), open.Retract(t.Context(), a), open.SetNetworkKeys(c.config.NetworkKeys)} {
		if !errors.Is(err, node.ErrConfig) || !strings.Contains(err.Error(), "keyed network") {
			t.Errorf("on an open network: %v", err)
		}
	}
	a.Host = netip.MustParseAddr("224.0.0.1")
	if _, err := c.hosts[0].Announce(t.Context(), a); !errors.Is(err, node.ErrForbidden) {
		t.Errorf("for a multicast address: %v", err)
	}
}

func TestMembersOnLoopbackListAnAnnouncerOnce(t *testing.T) {
	loopback := func(i byte) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, i}) }
	c := newCluster(t, 0, node.Config{Bootstrap: []string{"127.0.0.1"}})
	for i := range byte(3) {
		c.add(c.config, simnet.At(loopback(1+i)))
	}
	c.Sleep(3 * time.Second)
	config := wildcard(c.config)
	config.ReadOnly = true
	command := c.start(config, simnet.At(loopback(9)))
	c.keep(command, node.Announcement{InfoHash: nthKey(0), Port: 7})
	for _, h := range append(c.hosts, command) {
		c.wantPeers(h, nthKey(0), netip.AddrPortFrom(loopback(1), 7))
		if swarm, err := h.Scrape(t.Context(), nthKey(0)); err != nil || swarm.Leechers != 1 {
			t.Errorf("%v counts %+v, %v", h.Addr(), swarm, err)
		}
	}
}

func TestAnnouncersRenewToMatchThePeerTTL(t *testing.T) {
	for _, ttl := range []time.Duration{2 * time.Second, 2 * time.Hour} {
		c := newCluster(t, 2, node.Config{PeerTTL: ttl})
		client := c.client()
		c.keep(client, node.Announcement{InfoHash: nthKey(0), Port: 7})
		for range 20 {
			c.Sleep(ttl / 10)
			c.wantPeers(c.hosts[0], nthKey(0), at(client, 7))
		}
		client.Kill()
		c.Sleep(ttl * 3 / 10)
		c.wantPeers(c.hosts[0], nthKey(0), at(client, 7))
		c.Sleep(ttl * 7 / 10)
		c.wantPeers(c.hosts[0], nthKey(0))
	}
}

func TestSingleRecordsStayOnOnePlacement(t *testing.T) {
	c := newCluster(t, 8, node.Config{Replicas: 2})
	single := c.config
	single.Single = true
	h := c.add(single)
	c.keep(h, node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.keep(c.hosts[0], node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.Sleep(time.Minute)
	c.awaitCopies(2+4, 0)
	c.wantPeers(h, nthKey(0), at(h, 7), at(c.hosts[0], 7))
}

func TestAnnouncesTravelManyToADatagram(t *testing.T) {
	const keys = 2000
	c := newCluster(t, 16, node.Config{})
	datagrams := 0
	c.Tap(func(simnet.Packet) { datagrams++ })
	c.announceOnce(keys)
	if perRequest := keys * 16 / (datagrams / 2); perRequest < 10 {
		t.Errorf("%d copies to a datagram", perRequest)
	}
}

func TestKeyedSettingsAreChecked(t *testing.T) {
	keys := []node.NetworkKey{{1}}
	for want, config := range map[string]node.Config{
		"virtual nodes need a keyed network": {Private: true, VNodes: 4},
		"TTL needs a keyed network":          {Private: true, PeerTTL: time.Minute},
		"there is no key":                    {NetworkKeys: keys[:0]},
		"all zeros":                          {NetworkKeys: make([]node.NetworkKey, 1)},
		"the limit is 8":                     {NetworkKeys: slices.Repeat(keys, 9)},
		"from 1 to 1024":                     {NetworkKeys: keys, VNodes: 1025},
		"is 500ms":                           {NetworkKeys: keys, PeerTTL: time.Second / 2},
		"to 30 days":                         {NetworkKeys: keys, PeerTTL: 30*24*time.Hour + time.Second},
	} {
		if _, err := simnet.New(simnet.Config{}).Start(config); !errors.Is(err, node.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
