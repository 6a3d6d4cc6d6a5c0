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

func TestAWithdrawalOutlastsAHolderThatMissedIt(t *testing.T) {
	c := newCluster(t, 4, node.Config{})
	owner, absent := c.hosts[0], c.hosts[3]
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.Partition(absent)
	c.Sleep(time.Minute)
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Fatal(err)
	}
	c.wantPeers(c.hosts[1], nthKey(0))
	c.wantPeers(absent, nthKey(0), at(owner, 7))
	c.Heal()
	for range 40 {
		c.Sleep(time.Minute)
		c.wantPeers(absent, nthKey(0))
	}
	c.awaitCopies(0, 0)
}

func TestAWithdrawalThatFailsCanBeRepeated(t *testing.T) {
	c := newCluster(t, 2, node.Config{})
	owner := c.client()
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.Partition(owner)
	if err := owner.Withdraw(t.Context(), nthKey(0)); !errors.Is(err, node.ErrUnreachable) {
		t.Fatalf("cut off: %v", err)
	}
	c.Heal()
	c.Sleep(time.Minute)
	for _, want := range []error{nil, node.ErrNotKept} {
		if err := owner.Withdraw(t.Context(), nthKey(0)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		c.wantPeers(c.hosts[0], nthKey(0))
	}
}

func TestARoundCannotOvertakeAWithdrawal(t *testing.T) {
	c := newClusterOn(t, simnet.Config{Delay: simnet.Fixed(150 * time.Millisecond)}, 2, node.Config{PeerTTL: time.Second})
	for i := range 20 {
		c.keep(c.hosts[0], node.Announcement{InfoHash: nthKey(i), Port: 7})
		c.Sleep(time.Duration(i) * 25 * time.Millisecond)
		if err := c.hosts[0].Withdraw(t.Context(), nthKey(i)); err != nil {
			t.Fatal(err)
		}
		c.wantPeers(c.hosts[1], nthKey(i))
	}
}

func TestAFullNetworkLetsAnAnnouncementBeWithdrawn(t *testing.T) {
	h := newCluster(t, 1, node.Config{MemoryLimit: 1}).hosts[0]
	if err := h.Keep(node.Announcement{InfoHash: nthKey(0), Port: 7}); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Announced(t.Context(), nthKey(0)); !errors.Is(err, node.ErrNotStored) {
		t.Errorf("announcing: %v", err)
	}
	if err := h.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Errorf("withdrawing: %v", err)
	}
}

func TestAFullNetworkLetsAnAnnouncementBeWithdrawnDuringARound(t *testing.T) {
	owner := newCluster(t, 1, node.Config{MemoryLimit: 1}).client()
	if err := owner.Keep(node.Announcement{InfoHash: nthKey(0), Port: 7}); err != nil {
		t.Fatal(err)
	}
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Error(err)
	}
}

func TestAFullHolderDoesNotAnswerForASilentOne(t *testing.T) {
	c := newCluster(t, 1, node.Config{})
	full := c.config
	full.MemoryLimit = 1
	owner := c.add(full)
	c.Sleep(3 * time.Second)
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.Partition(c.hosts[0])
	if err := owner.Withdraw(t.Context(), nthKey(0)); !errors.Is(err, node.ErrNotStored) {
		t.Errorf("with the only listing out of reach: %v", err)
	}
	c.Heal()
	c.Sleep(time.Minute)
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Errorf("withdrawing again: %v", err)
	}
	c.wantPeers(c.hosts[0], nthKey(0))
}

func TestAWithdrawalMadeAloneReachesTheOthersLater(t *testing.T) {
	config, ip := wildcard(node.Config{StateDir: t.TempDir()}), lanIP(1, 99)
	c := newCluster(t, 1, node.Config{})
	config.NetworkKeys = c.config.NetworkKeys
	owner := c.start(config, simnet.At(ip))
	c.Sleep(3 * time.Second)
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.wantPeers(c.hosts[0], nthKey(0), netip.AddrPortFrom(ip, 7))
	owner.Kill()
	_ = owner.Close() // to let go of the folder
	c.Partition(c.hosts[0])
	owner = c.add(config, simnet.At(ip)) // with nobody to tell it that address
	c.Sleep(5 * time.Second)
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Fatal(err)
	}
	c.Heal()
	c.Sleep(2 * time.Minute)
	for _, h := range c.hosts {
		c.wantPeers(h, nthKey(0))
	}
}

func TestAWithdrawalCoversAnAddressThatHasChanged(t *testing.T) {
	c := newCluster(t, 0, wildcard(node.Config{}))
	owner := c.add(c.config, simnet.At(lanIP(1, 1), lanIP(2, 1)))
	through := func(ip netip.Addr, readOnly bool) *simnet.Host {
		h := c.start(node.Config{NetworkKeys: c.config.NetworkKeys, Bootstrap: []string{ip.String()}, ReadOnly: readOnly})
		c.Sleep(time.Second)
		return h
	}
	through(lanIP(2, 1), true).Kill()
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	other := through(lanIP(1, 1), false)
	c.wantPeers(other, nthKey(0), netip.AddrPortFrom(lanIP(1, 1), 7), netip.AddrPortFrom(lanIP(2, 1), 7))
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Fatal(err)
	}
	c.wantPeers(other, nthKey(0))
}

func TestWritesWithinAMillisecondKeepTheirOrder(t *testing.T) {
	c := newCluster(t, 1, node.Config{})
	h, a := c.hosts[0], node.Announcement{InfoHash: nthKey(0), Port: 7}
	for range 3 {
		c.keep(h, a)
		c.wantPeers(h, a.InfoHash, at(h, 7))
		if err := h.Withdraw(t.Context(), a.InfoHash); err != nil {
			t.Fatal(err)
		}
		c.wantPeers(h, a.InfoHash)
	}
}

func TestAKeptAnnouncementThatChangesPortIsListedOnce(t *testing.T) {
	c := newCluster(t, 3, node.Config{})
	c.keep(c.hosts[0], node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.keep(c.hosts[0], node.Announcement{InfoHash: nthKey(0), Port: 8})
	c.wantPeers(c.hosts[1], nthKey(0), at(c.hosts[0], 8))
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
