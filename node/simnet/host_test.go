package simnet_test

import (
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func listenOn(addrs ...string) (cfg node.Config) {
	for _, addr := range addrs {
		cfg.Listen = append(cfg.Listen, netip.MustParseAddrPort(addr))
	}
	return cfg
}

func TestWhereHostsAre(t *testing.T) {
	one, two := netip.MustParseAddr("8.1.1.1"), netip.MustParseAddr("8.2.2.2")
	for _, c := range []struct {
		name    string
		config  node.Config
		options []simnet.Option
		sockets int
		within  []string // a range for each outer address
	}{
		{"default", node.Config{}, nil, 1, []string{"0.0.0.0/0"}},
		{"private", node.Config{Private: true}, nil, 1, []string{"10.1.0.0/16"}},
		{"allowed", node.Config{Allow: []netip.Prefix{netip.MustParsePrefix("172.20.4.0/22")}}, nil, 1, []string{"172.20.4.0/22"}},
		{"IPv6", node.Config{}, []simnet.Option{simnet.IPv6()}, 1, []string{"2000::/3"}},
		{"both", node.Config{Private: true}, []simnet.Option{simnet.DualStack()}, 2, []string{"10.1.0.0/16", "fd00::/8"}},
		{"given", listenOn("8.1.1.1:5", "8.1.1.1:0"), nil, 2, []string{"8.1.1.1/32", "8.1.1.1/32"}},
		{"wildcard", listenOn("0.0.0.0:0"), []simnet.Option{simnet.At(one, two)}, 1, []string{"8.1.1.1/32", "8.2.2.2/32"}},
		{"both wildcards", node.Config{Listen: []netip.AddrPort{{}}}, nil, 2, []string{"0.0.0.0/0", "2000::/3"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, simnet.Config{})
			h := w.start(c.config, c.options...)
			if len(h.Addrs()) != c.sockets || len(h.OuterAddrs()) != len(c.within) {
				t.Fatalf("it listens on %v, and is seen at %v", h.Addrs(), h.OuterAddrs())
			}
			for i, addr := range h.OuterAddrs() {
				neighbour := w.listen(netip.AddrPortFrom(addr.Addr().Next(), 0).String())
				if !netip.MustParsePrefix(c.within[i]).Contains(addr.Addr()) || !answers(neighbour, addr) {
					t.Errorf("%v must be within %s, and answer", addr, c.within[i])
				}
			}
		})
	}
}

func TestWildcardSocketsShareAnAddress(t *testing.T) {
	addrs := newWorld(t, simnet.Config{}).start(listenOn("0.0.0.0:1", "0.0.0.0:2")).OuterAddrs()
	if addrs[0].Addr() != addrs[1].Addr() {
		t.Errorf("one host is at %v", addrs)
	}
}

func TestAnAddressIsTakenUntilItsHostStops(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	cfg := listenOn("8.1.1.1:1")
	bad := cfg
	bad.Replicas = -1
	if _, err := w.Start(bad); !errors.Is(err, node.ErrConfig) {
		t.Errorf("a bad configuration gave %v", err)
	}
	h, e := w.start(cfg), w.listen("")
	if _, err := w.Start(listenOn("8.1.1.1:2", "8.1.1.1:1")); err == nil || !answers(e, h.Addr()) {
		t.Errorf("a second host on the address gave %v, and must leave the first alone", err)
	}
	if h.Kill(); answers(e, h.Addr()) {
		t.Error("a killed host answers")
	}
	if err := w.start(cfg).Close(); err != nil {
		t.Error(err)
	}
	w.start(listenOn("8.1.1.1:2", "8.1.1.1:1"))
}

func TestSmallPopulationsJoin(t *testing.T) {
	for _, private := range []bool{false, true} {
		for _, count := range []int{1, 2, 3, 9} {
			w := newWorld(t, simnet.Config{})
			for _, h := range w.populate(count, node.Config{Private: private}) {
				if known := len(h.Status().Endpoints[0].Contacts); known != count-1 {
					t.Errorf("one of %d nodes (private: %v) knows %d", count, private, known)
				}
			}
		}
	}
}

func TestChurnHasItsMeanLifetime(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	hosts := make([]*simnet.Host, 1000)
	for i := range hosts {
		hosts[i] = w.start(node.Config{Private: true})
	}
	first := slices.Clone(hosts)
	stop := w.Churn(hosts, time.Second)
	w.Sleep(time.Second)
	if err := stop(); err != nil {
		t.Fatal(err)
	}
	w.Sleep(10 * time.Second)
	dead := func(h *simnet.Host) bool { return !h.Running() }
	if left := len(slices.DeleteFunc(first, dead)); left < 310 || left > 430 || slices.ContainsFunc(hosts, dead) {
		t.Errorf("%d of 1000 outlived the mean, want about 368 and the rest replaced", left)
	}
}
