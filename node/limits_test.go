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
	item := func(i int) node.Item { return node.Item{Value: textValue(strconv.Itoa(i))} }
	for i := range node.MaxKeptItems - 1 {
		if err := h.KeepItem(item(i)); err != nil {
			t.Fatal(err)
		}
	}
	for range 2000 {
		var outcomes [16]error
		var callers sync.WaitGroup
		for i := range outcomes {
			callers.Go(func() { outcomes[i] = h.KeepItem(item(-1 - i)) })
		}
		callers.Wait()
		winner := slices.Index(outcomes[:], nil)
		for i, err := range outcomes {
			if winner < 0 || i != winner && !errors.Is(err, node.ErrLimit) {
				t.Fatalf("the callers who wanted the last place got %v", outcomes)
			}
		}
		if err := errors.Join(h.KeepItem(item(0)), h.WithdrawItem(t.Context(), new(item(-1-winner)).Hash())); err != nil {
			t.Fatalf("renewing or withdrawing an item of a full node: %v", err)
		}
	}
}
