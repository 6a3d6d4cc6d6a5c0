package simnet_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/internal/seal"
	"github.com/twinkad/twinkad/node/simnet"
)

func lanIP(lan, host byte) netip.Addr { return netip.AddrFrom4([4]byte{10, lan, 0, host}) }

func wildcard(config node.Config) node.Config {
	config.Listen = []netip.AddrPort{netip.AddrPortFrom(netip.IPv4Unspecified(), 6881)}
	return config
}

func TestMembersMeetThroughANameThatListsThemselves(t *testing.T) {
	c := newCluster(t, 0, wildcard(node.Config{Bootstrap: []string{"pods.test"}}))
	first := c.add(c.config, simnet.At(lanIP(1, 1)))
	c.Sleep(time.Minute)
	if s := first.Status(); s.Joined || !errors.Is(s.Problem, node.ErrUnreachable) {
		t.Errorf("before the name exists: joined %v, %v", s.Joined, s.Problem)
	}
	c.SetName("pods.test", lanIP(1, 1))
	c.Sleep(10 * time.Second)
	if !first.Status().Joined {
		t.Error("the only host that the name lists is not ready")
	}

	// The second half forms while the name lists it alone.
	c.add(c.config, simnet.At(lanIP(2, 1)))
	c.Partition(c.add(c.config, simnet.At(lanIP(3, 1))), c.add(c.config, simnet.At(lanIP(4, 1))))
	c.Sleep(time.Second)
	c.SetName("pods.test", lanIP(3, 1))
	c.Sleep(time.Minute)
	if c.hosts[0].Status().NetworkSize != 2 || c.hosts[3].Status().NetworkSize != 2 {
		t.Fatal("the halves did not form")
	}
	c.Heal()
	c.awaitCopies(0, 30*time.Second)
}

func TestHalvesOfALANMergeWithTheirRecords(t *testing.T) {
	for _, family := range []simnet.Option{simnet.At(), simnet.IPv6(), simnet.DualStack()} {
		c := newCluster(t, 0, node.Config{Replicas: 1})
		for range 6 {
			c.add(c.config, family)
		}
		c.Partition(c.hosts[:3]...)
		c.Sleep(time.Minute)
		for i, h := range c.hosts {
			if _, err := h.Announce(t.Context(), node.Announcement{InfoHash: nthKey(i), Port: 7, Host: lanIP(9, 9)}); err != nil {
				t.Fatal(err)
			}
		}
		c.Heal()
		c.awaitCopies(2*len(c.hosts), time.Minute)
		c.Sleep(time.Second) // the count is the same before the records have moved
		c.wantFound(len(c.hosts))
	}
}

func TestAWildcardHostIsListedWhereOthersReachIt(t *testing.T) {
	c := newCluster(t, 1, wildcard(node.Config{}))
	first := c.hosts[0]
	if err := first.Keep(node.Announcement{InfoHash: nthKey(0), Port: 7}); err != nil {
		t.Fatal(err)
	}
	c.Sleep(time.Second)
	c.wantPeers(first, nthKey(0), netip.MustParseAddrPort("127.0.0.1:7"))
	c.wantPeers(c.client(), nthKey(0), at(first, 7))
	second := c.add(c.config)
	c.Sleep(time.Second)

	local := node.Announcement{InfoHash: nthKey(1), Port: 8, Host: netip.MustParseAddr("127.0.0.1")}
	if _, err := first.Announce(t.Context(), local); err != nil {
		t.Fatal(err)
	}
	c.awaitCopies(4, 0)
	first.Kill()
	c.wantPeers(second, nthKey(0), at(first, 7))
	c.wantPeers(second, nthKey(1), at(first, 8))
}

func TestAKeyedNetworkSpansTheInternet(t *testing.T) {
	c := newCluster(t, 0, node.Config{Bootstrap: []string{"192.0.2.1"}})
	c.SetLoss(0.02)
	for i := range byte(20) {
		c.add(c.config, simnet.At(netip.AddrFrom4([4]byte{192, 0, 2, 1 + i})))
	}
	c.awaitCopies(0, 30*time.Second)
	client := c.start(wildcard(node.Config{NetworkKeys: c.config.NetworkKeys, Bootstrap: c.config.Bootstrap, ReadOnly: true}), simnet.BehindNAT())
	if _, err := client.Announce(t.Context(), node.Announcement{InfoHash: nthKey(0), Port: 7}); err != nil {
		t.Fatal(err)
	}
	c.Sleep(10 * time.Minute)
	c.awaitCopies(16, 0)
	c.wantPeers(c.hosts[0], nthKey(0), at(client, 7))
}

func TestALostBeaconFoundsNoNetwork(t *testing.T) {
	c := newCluster(t, 1, node.Config{})
	c.announceOnce(1)
	until := c.Now().Add(300 * time.Millisecond)
	c.Drop(func(simnet.Packet) bool { return c.Now().Before(until) })
	c.wantFoundBy(1, c.add(c.config))
}

func TestAFarCommandWaitsForALongMemberList(t *testing.T) {
	far := lanIP(2, 1)
	delay := func(from, to netip.Addr, _ *rand.Rand) time.Duration {
		if from == far || to == far {
			return 400 * time.Millisecond
		}
		return time.Millisecond
	}
	c := newClusterOn(t, simnet.Config{Delay: delay}, 80, node.Config{VNodes: 1})
	c.announceOnce(1)
	c.wantFoundBy(1, c.start(node.Config{NetworkKeys: c.config.NetworkKeys, ReadOnly: true, Bootstrap: []string{c.hosts[0].Addr().String()}}, simnet.At(far)))
}

func TestTooManySessionsShutOutOnlyNewOnes(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	c := newCluster(t, 1, node.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	c.announceOnce(1)
	early := c.client()
	c.wantFoundBy(1, early)
	crowd, err := c.Listen(netip.AddrPortFrom(lanIP(1, 99), 1))
	if err != nil {
		t.Fatal(err)
	}
	for i := range seal.MaxSenders {
		sealer, _ := seal.New(c.config.NetworkKeys, sha256.Sum256(fmt.Append(nil, i)))
		crowd.Send(c.hosts[0].Addr(), sealer.Seal(nil, nil, c.Now()))
	}
	c.Sleep(time.Second)
	late := c.client()
	if _, err := late.Announce(t.Context(), node.Announcement{InfoHash: nthKey(1), Port: 7}); !errors.Is(err, node.ErrUnreachable) {
		t.Errorf("past the limit: %v", err)
	}
	if strings.Count(log.String(), "too many") != 1 {
		t.Errorf("the member logged %s", &log)
	}
	c.wantFoundBy(1, early)
	c.Sleep(seal.MaxSkew + 20*time.Second)
	c.wantFoundBy(1, late)
}

func TestALoopbackNodeSendsNoMulticast(t *testing.T) {
	c := newCluster(t, 0, node.Config{Listen: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:0")}})
	c.Tap(func(p simnet.Packet) { t.Errorf("it sent to %v", p.To) })
	if err := c.add(c.config).Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.Sleep(time.Minute)
}

func TestOutsidersGetSilence(t *testing.T) {
	c := newCluster(t, 3, node.Config{})
	seeds := []string{c.hosts[0].Addr().String()}
	for advice, config := range map[string]node.Config{
		"same key":        {NetworkKeys: []node.NetworkKey{{2}}, Bootstrap: seeds},
		"on this LAN":     {NetworkKeys: []node.NetworkKey{{2}}, ReadOnly: true},
		"of this network": {Private: true, Bootstrap: seeds},
	} {
		outsider := c.start(config)
		stop := c.Tap(func(p simnet.Packet) {
			if p.To == outsider.Addr() {
				t.Errorf("%v answered an outsider", p.From)
			}
		})
		_, err := outsider.Announce(t.Context(), node.Announcement{InfoHash: nthKey(0), Port: 7})
		if !errors.Is(err, node.ErrUnreachable) || !strings.Contains(err.Error(), advice) {
			t.Errorf("the outsider got %v, want %q", err, advice)
		}
		outsider.Kill()
		stop()
	}
	c.awaitCopies(0, 0)
}

func TestReplaysStoreNothingAndReviveNothing(t *testing.T) {
	c := newCluster(t, 0, node.Config{PeerTTL: time.Hour})
	var recorded []simnet.Packet
	stop := c.Tap(func(p simnet.Packet) {
		recorded = append(recorded, simnet.Packet{From: p.From, To: p.To, Data: bytes.Clone(p.Data)})
	})
	for i := range byte(3) {
		c.add(c.config, simnet.At(lanIP(1, 1+i)))
	}
	c.Sleep(time.Second)
	c.announceOnce(20)
	c.wantFound(20)
	stop()
	for _, p := range recorded {
		if key := nthKey(0); bytes.Contains(p.Data, key[:]) || bytes.Contains(p.Data, []byte("2:id20:")) || len(p.Data) > 1232 {
			t.Fatalf("on the wire: %q", p.Data)
		}
	}

	// All the hosts go, and an empty one takes an address that they had.
	for len(c.hosts) > 0 {
		c.remove().Kill()
	}
	fresh := c.add(c.config, simnet.At(lanIP(1, 1)))
	replayer, err := c.Listen(netip.AddrPortFrom(lanIP(1, 99), 1))
	if err != nil {
		t.Fatal(err)
	}
	for _, wait := range []time.Duration{time.Second, 10 * time.Minute} {
		c.Sleep(wait)
		for i, p := range recorded {
			replayer.SendAs([]netip.AddrPort{p.From, replayer.Addr()}[i%2], fresh.Addr(), p.Data)
			replayer.SendAs(p.From, p.To, p.Data)
		}
		c.Sleep(5 * time.Second)
		if s := fresh.Status(); s.Store.Records != 0 || len(s.Keyed.Members) != 1 {
			t.Fatalf("after %v: %d records, and the members %v", wait, s.Store.Records, s.Keyed.Members)
		}
	}
	if r := fresh.Status().Keyed.Refusals; r.Replayed == 0 || r.Stale == 0 {
		t.Errorf("it counted %+v", r)
	}
}

func TestKeysRotateWithNoDowntime(t *testing.T) {
	c := newCluster(t, 5, node.Config{Replicas: 1})
	c.announceOnce(20)
	old, next := c.config.NetworkKeys[0], node.NetworkKey{2}
	for _, keys := range [][]node.NetworkKey{{old, next}, {next, old}, {next}} {
		for _, h := range c.hosts {
			if err := h.SetNetworkKeys(keys); err != nil {
				t.Fatal(err)
			}
			c.Sleep(20 * time.Second)
			c.wantFound(20)
		}
	}
	if err := c.hosts[0].SetNetworkKeys(nil); !errors.Is(err, node.ErrConfig) {
		t.Errorf("no keys: %v", err)
	}
	for _, h := range c.hosts {
		if k := h.Status().Keyed; k.Refusals != (node.Refusals{}) || !slices.Equal(k.Keys, []string{next.Fingerprint()}) {
			t.Errorf("%v has the keys %v, and refused %+v", h.Addr(), k.Keys, k.Refusals)
		}
	}
	if _, err := c.client().Ping(t.Context(), c.hosts[0].Addr()); !errors.Is(err, node.ErrUnreachable) {
		t.Errorf("with the old key: %v", err)
	}
}
