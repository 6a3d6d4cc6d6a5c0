package node_test

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
)

func TestASettingPastItsLimitIsRefusedByName(t *testing.T) {
	loopback := netip.MustParseAddrPort("127.0.0.1:0")
	keys := []node.NetworkKey{node.NewNetworkKey()}
	for want, cfg := range map[string]node.Config{
		"65 listen addresses; the limit is 64":       {Listen: slices.Repeat([]netip.AddrPort{loopback}, 64)},
		"257 bootstrap hosts; the limit is 256":      {Bootstrap: slices.Repeat([]string{"127.0.0.1"}, 257)},
		"4097 allowed ranges; the limit is 4096":     {Allow: slices.Repeat([]netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, 4097)},
		"replicas is 33, and must be from 1 to 32":   {Replicas: 33},
		"10000001, and must be from 1 to 10000000":   {Rate: 10_000_001},
		"bytes, and must be from 1 byte to 64 GiB":   {MemoryLimit: 64<<30 + 1},
		"nodes is 1025, and must be from 1 to 1024":  {NetworkKeys: keys, VNodes: 1025},
		"720h0m1s, and must be from a second to 30 ": {NetworkKeys: keys, PeerTTL: 30*24*time.Hour + time.Second},
	} {
		cfg.Private, cfg.Listen = true, append(cfg.Listen, loopback)
		n, err := node.Start(cfg)
		if err == nil {
			err = n.Close()
		}
		if !errors.Is(err, node.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestItemsKeptAtOnceStopAtTheLimit(t *testing.T) {
	h, err := node.Start(node.Config{Private: true, Listen: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:0")}})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	keep := func(i int) error { return h.KeepItem(node.Item{Value: textValue(strconv.Itoa(i))}) }
	const callers, each = 8, node.MaxKeptItems/8 + 10
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() {
			for i := range each {
				if err := keep(caller*each + i); err != nil && !errors.Is(err, node.ErrLimit) {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	kept := h.Items()
	if len(kept) != node.MaxKeptItems {
		t.Errorf("%d items are kept", len(kept))
	}
	if err := errors.Join(h.KeepItem(kept[0].Item), h.WithdrawItem(t.Context(), kept[0].Hash()), keep(-1)); err != nil {
		t.Errorf("renewing or replacing an item of a full node: %v", err)
	}
}
