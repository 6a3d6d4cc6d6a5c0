package node_test

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func keyedStage(t testing.TB, hosts, replicas int) *stage {
	s := newStage(t, 1, hosts, node.Config{NetworkKeys: []node.NetworkKey{{1}}, Private: true, Replicas: replicas})
	s.Tap(func(p simnet.Packet) {
		if len(p.Data) > 1280-40-8 {
			t.Errorf("a datagram of %d bytes", len(p.Data))
		}
	})
	return s
}

func (s *stage) itemCopies() (n int) {
	for _, h := range s.hosts {
		if h.Running() {
			n += h.Status().Store.Items
		}
	}
	return n
}

func TestKeyedItemsOutliveEveryHost(t *testing.T) {
	const hosts, replicas = 8, 2
	s := keyedStage(t, hosts, replicas)
	largest := textValue(strings.Repeat("x", node.MaxBytes))
	items := []node.Item{
		s.publish(s.visitor(), node.Draft{Value: largest}),
		s.publish(s.visitor(), node.Draft{Value: largest, Key: signingKey(1), Salt: strings.Repeat("s", node.MaxSalt), Seq: new(int64(math.MaxInt64))}),
	}
	for i := range 40 {
		s.publish(s.hosts[i%hosts], node.Draft{Value: textValue("old"), Key: signingKey(1), Salt: fmt.Sprint(i)})
		items = append(items, s.publish(s.hosts[0], node.Draft{Value: textValue("new"), Key: signingKey(1), Salt: fmt.Sprint(i)}))
	}
	for i, old := range slices.Clone(s.hosts) {
		if i%2 == 0 {
			s.must(old.Close())
		} else {
			old.Kill()
		}
		fresh, err := s.Populate(1, s.config)
		s.must(err)
		s.hosts[i] = fresh[0]
		if got := s.itemCopies(); got != 2*replicas*len(items) {
			t.Fatalf("%d copies of %d items after host %d was replaced", got, len(items), i)
		}
	}
	reader := s.visitor()
	for i, item := range items {
		s.wantItem(reader, item)
		s.wantItem(s.hosts[i%hosts], item)
	}
	s.Sleep(2 * time.Hour)
	if got := s.itemCopies(); got != 0 {
		t.Errorf("%d copies outlived their expiry", got)
	}
}

func TestKeyedItemIsRebuiltFromItsTwin(t *testing.T) {
	s := keyedStage(t, 12, 3)
	item, receipt, err := s.visitor().Publish(t.Context(), node.Draft{Value: textValue("x"), Key: signingKey(1)})
	s.must(err)
	for _, holder := range receipt.Holders {
		if holder.Placement == node.Primary {
			s.hosts[slices.IndexFunc(s.hosts, func(h *simnet.Host) bool { return h.Addr() == holder.Addr })].Kill()
		}
	}
	if len(receipt.Holders) != 6 || s.itemCopies() != 3 {
		t.Fatalf("%d holders, of which %d are the twin's", len(receipt.Holders), s.itemCopies())
	}
	s.wantItem(s.hosts[slices.IndexFunc(s.hosts, (*simnet.Host).Running)], item)
	if s.Sleep(time.Minute); s.itemCopies() != 6 {
		t.Errorf("%d copies a minute later", s.itemCopies())
	}
}

func TestKeyedRaceHasAtMostOneWinner(t *testing.T) {
	for _, size := range []int{1, 3, 20} {
		s := keyedStage(t, size, 0)
		s.SetLoss(0.02)
		visitor := s.visitor()
		for _, pair := range [][2]*simnet.Host{{visitor, s.visitor()}, {s.hosts[0], s.hosts[size-1]}, {visitor, visitor}} {
			if winners := s.race(12, pair[0], pair[1]); winners[2] > 0 || winners[1] < 4 {
				t.Errorf("%d hosts: races with 0, 1 and 2 winners: %v", size, winners)
			}
		}
	}
}

func TestKeyedScrapeAndSweep(t *testing.T) {
	s := keyedStage(t, 6, 1)
	keys := map[node.ID]bool{}
	for i := range 100 {
		// One swarm of twenty, a quarter of them seeds, and eighty of one.
		a := node.Announcement{InfoHash: node.ID{byte(max(i, 19))}, Port: 1, Seed: i%4 == 0, Host: netip.AddrFrom4([4]byte{10, 9, 0, byte(i + 1)})}
		_, err := s.hosts[0].Announce(t.Context(), a)
		s.must(err)
		keys[a.InfoHash] = true
	}
	for _, h := range append(slices.Clone(s.hosts), s.visitor()) {
		if swarm, err := h.Scrape(t.Context(), node.ID{19}); err != nil || swarm != (node.Swarm{Seeds: 5, Leechers: 15, Nodes: 2}) {
			t.Errorf("%+v, %v", swarm, err)
		}
		if share, _ := s.sweep(h, keys); share < 0.95 {
			t.Errorf("a sweep saw %.2f of the keys", share)
		}
	}
}
