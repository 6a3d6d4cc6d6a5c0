package simnet_test

import (
	"context"
	"crypto/sha1"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// A cluster is a keyed network on one simulated LAN, whose members meet by multicast.
type cluster struct {
	*simnet.Network
	t      testing.TB
	config node.Config
	hosts  []*simnet.Host
}

func newCluster(t testing.TB, size int, config node.Config) *cluster {
	t.Helper()
	return newClusterOn(t, simnet.Config{Seed: 1}, size, config)
}

func newClusterOn(t testing.TB, network simnet.Config, size int, config node.Config) *cluster {
	t.Helper()
	config.NetworkKeys = []node.NetworkKey{{1}}
	c := &cluster{Network: simnet.New(network), t: t, config: config}
	t.Cleanup(c.Close)
	for range size {
		c.add(config)
	}
	c.Sleep(3 * time.Second)
	return c
}

func (c *cluster) start(config node.Config, options ...simnet.Option) *simnet.Host {
	c.t.Helper()
	h, err := c.Start(config, options...)
	if err != nil {
		c.t.Fatal(err)
	}
	return h
}

func (c *cluster) add(config node.Config, options ...simnet.Option) *simnet.Host {
	c.t.Helper()
	h := c.start(config, options...)
	c.hosts = append(c.hosts, h)
	return h
}

// client starts a node that has the key and is no member.
func (c *cluster) client() *simnet.Host {
	return c.start(node.Config{NetworkKeys: c.config.NetworkKeys, ReadOnly: true, Bootstrap: c.config.Bootstrap, Single: c.config.Single})
}

// remove takes the oldest host off the list, for the caller to stop.
func (c *cluster) remove() (oldest *simnet.Host) {
	oldest, c.hosts = c.hosts[0], c.hosts[1:]
	return oldest
}

func nthKey(i int) node.ID { return sha1.Sum(fmt.Append(nil, i)) }

// each calls f for 0 to n-1, many at a time.
func (c *cluster) each(n int, f func(i int)) {
	const workers = 200
	for w := range workers {
		c.Go(func() {
			for i := w; i < n; i += workers {
				f(i)
			}
		})
	}
	c.Wait()
}

// announceOnce announces keys from a client, which then goes away.
func (c *cluster) announceOnce(keys int) {
	client := c.client()
	defer client.Kill()
	c.each(keys, func(i int) {
		if _, err := client.Announce(context.Background(), node.Announcement{InfoHash: nthKey(i), Port: 7}); err != nil {
			c.t.Errorf("announcing key %d: %v", i, err)
		}
	})
}

func (c *cluster) peers(h *simnet.Host, key node.ID) (peers []netip.AddrPort) {
	for peer, err := range h.Lookup(context.Background(), key) {
		if err != nil {
			c.t.Errorf("looking up %v: %v", key, err)
		} else {
			peers = append(peers, peer.Addr)
		}
	}
	slices.SortFunc(peers, netip.AddrPort.Compare)
	return peers
}

func (c *cluster) wantPeers(h *simnet.Host, key node.ID, want ...netip.AddrPort) {
	c.t.Helper()
	slices.SortFunc(want, netip.AddrPort.Compare)
	if got := c.peers(h, key); !slices.Equal(got, want) {
		c.t.Errorf("%v finds %v, want %v", h.Addr(), got, want)
	}
}

func (c *cluster) wantFound(keys int) {
	c.t.Helper()
	c.wantFoundBy(keys, c.hosts...)
}

func (c *cluster) wantFoundBy(keys int, hosts ...*simnet.Host) {
	c.t.Helper()
	found := 0
	c.each(keys, func(i int) { found += len(c.peers(hosts[i%len(hosts)], nthKey(i))) })
	if found != keys {
		c.t.Errorf("%d of %d keys are found", found, keys)
	}
}

// loads lists how many records and items each host has.
func (c *cluster) loads() (loads []int, total int) {
	for _, h := range c.hosts {
		store := h.Status().Store
		loads = append(loads, store.Records+store.Items)
		total += loads[len(loads)-1]
	}
	return loads, total
}

// moved counts the records that the running hosts have sent one another.
func (c *cluster) moved() (records int) {
	for _, h := range c.hosts {
		k := h.Status().Keyed
		records += int(k.HandedOn + k.Repaired)
	}
	return records
}

// agreed reports whether each host counts just the running ones as members.
func (c *cluster) agreed() bool {
	return !slices.ContainsFunc(c.hosts, func(h *simnet.Host) bool { return h.Status().NetworkSize != len(c.hosts) })
}

// awaitCopies waits until the hosts agree and hold exactly so many records.
func (c *cluster) awaitCopies(want int, limit time.Duration) time.Duration {
	c.t.Helper()
	for start := c.Now(); ; c.Sleep(250 * time.Millisecond) {
		_, copies := c.loads()
		if took := c.Now().Sub(start); copies == want && c.agreed() {
			return took
		} else if took >= limit {
			c.t.Fatalf("after %v there are %d copies, want %d; members agree: %v", took, copies, want, c.agreed())
		}
	}
}

func at(h *simnet.Host, port uint16) netip.AddrPort { return netip.AddrPortFrom(h.Addr().Addr(), port) }

func TestKeyedNetworksOfAnySize(t *testing.T) {
	for _, size := range []int{1, 2, 3, 9, 17} {
		c := newCluster(t, size, node.Config{})
		start := c.Now()
		receipt, err := c.hosts[0].Announce(t.Context(), node.Announcement{InfoHash: nthKey(0), Port: 7})
		var primary int
		hosts := map[netip.AddrPort]bool{}
		for _, h := range receipt.Holders {
			if hosts[h.Addr] = true; h.Placement == node.Primary {
				primary++
			}
		}
		if err != nil || len(hosts) != min(size, 16) || primary != min(size, 8) {
			t.Errorf("%d hosts: stored on %v, %v", size, receipt.Holders, err)
		}
		for _, h := range append(c.hosts, c.client()) {
			c.wantPeers(h, nthKey(0), at(c.hosts[0], 7))
			c.wantPeers(h, nthKey(1))
		}
		if took := c.Now().Sub(start); took > 100*time.Millisecond {
			t.Errorf("%d hosts: something waited, for it all took %v", size, took)
		}
	}
}

func TestKeyedRunsRepeat(t *testing.T) {
	run := func() (sum [sha1.Size]byte) {
		c := newCluster(t, 6, node.Config{Replicas: 2})
		c.SetLoss(0.05)
		c.Tap(func(p simnet.Packet) { sum = sha1.Sum(fmt.Append(sum[:], c.Now(), p)) })
		c.announceOnce(100)
		c.remove().Kill()
		c.add(c.config)
		c.Sleep(time.Minute)
		return sum
	}
	if first, second := run(), run(); first != second {
		t.Error("two runs from one seed differ")
	}
}
