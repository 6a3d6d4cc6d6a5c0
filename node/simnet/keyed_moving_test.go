package simnet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func TestKeysOutliveEveryHost(t *testing.T) {
	t.Parallel()
	const hosts, keys, copies = 8, 10_000, 4
	c := newCluster(t, hosts, node.Config{Replicas: copies / 2})
	c.announceOnce(keys)
	for range hosts {
		if err := c.add(c.config).Ready(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := c.remove().Close(); err != nil {
			t.Fatal(err)
		}
	}
	c.wantFound(keys)
	for range hosts {
		c.awaitCopies(keys*copies, time.Minute)
		c.remove().Kill()
		c.add(c.config)
	}
	c.awaitCopies(keys*copies, time.Minute)
	c.wantFound(keys)
}

func TestVirtualNodesEvenTheLoad(t *testing.T) {
	t.Parallel()
	const hosts, keys = 64, 20_000
	for vnodes, bounds := range map[int][2]float64{1: {1.5, 3}, 32: {1, 1.35}} {
		c := newCluster(t, hosts, node.Config{Replicas: 2, VNodes: vnodes})
		c.announceOnce(keys)
		loads, total := c.loads()
		fullest := float64(slices.Max(loads)*hosts) / float64(total)
		t.Logf("%d virtual nodes: the fullest host has %.2f times the mean", vnodes, fullest)
		if fullest < bounds[0] || fullest > bounds[1] {
			t.Errorf("%d virtual nodes: %.2f is not within %v", vnodes, fullest, bounds)
		}
	}
}

func TestANewHostTakesItsShareAndNoMoreMoves(t *testing.T) {
	t.Parallel()
	const hosts, keys, copies = 64, 10_000, 4
	c := newCluster(t, hosts, node.Config{Replicas: copies / 2})
	c.announceOnce(keys)
	c.add(c.config)
	c.Sleep(time.Minute)
	c.awaitCopies(keys*copies, 0)
	share := float64(c.moved()) / (keys * copies / (hosts + 1.0))
	t.Logf("a new host moved %.2f times its fair share", share)
	if share > 1.5 || share < 0.5 {
		t.Fail()
	}

	double := c.config
	double.VNodes = 2 * node.DefaultVNodes
	c.add(double)
	c.Sleep(time.Second)
	loads, total := c.loads()
	big := loads[len(loads)-1]
	ratio := float64(big) / (float64(total-big) / (hosts + 1))
	t.Logf("a host with twice the virtual nodes has %.2f times the others' mean", ratio)
	if ratio < 1.7 || ratio > 2.3 {
		t.Fail()
	}
}

func TestLookupsSucceedWhileManyJoinAFew(t *testing.T) {
	const keys = 200
	c := newCluster(t, 2, node.Config{Replicas: 2})
	c.announceOnce(keys)
	client := c.client() // it hears of changes later than members do
	c.Sleep(time.Minute + 100*time.Millisecond)
	for range 20 {
		c.add(c.config)
	}
	for range 20 {
		c.Sleep(50 * time.Millisecond)
		c.wantFound(keys)
		c.wantFoundBy(keys, client)
	}
	c.awaitCopies(4*keys, 5*time.Second)
}

func TestLookupsSucceedAsAYoungClusterGrows(t *testing.T) {
	const keys = 50
	c := newCluster(t, 2, node.Config{Replicas: 1})
	c.config.Single = true // for the announcer alone
	c.announceOnce(keys)
	c.config.Single = false
	for range 6 {
		c.add(c.config)
	}
	c.Sleep(50 * time.Millisecond)
	c.wantFound(keys)
}

func TestLookupsSucceedAsHalvesMerge(t *testing.T) {
	const keys = 50
	c := newCluster(t, 2, node.Config{Replicas: 1})
	c.announceOnce(keys)
	c.Partition(c.hosts...)
	for range 6 {
		c.add(c.config)
	}
	c.Sleep(time.Minute)
	c.Heal()
	for deadline := c.Now().Add(time.Minute); !c.agreed() && c.Now().Before(deadline); {
		c.Sleep(50 * time.Millisecond)
	}
	for range 10 {
		c.wantFound(keys)
		c.Sleep(50 * time.Millisecond)
	}
	c.awaitCopies(2*keys, 5*time.Second)
}

func TestAnEmptyNewcomerDoesNotAnswerForASlowHolder(t *testing.T) {
	c := newCluster(t, 1, node.Config{})
	c.announceOnce(1)
	newcomer := c.add(c.config)
	if err := newcomer.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	until := c.Now().Add(2 * time.Second)
	c.Drop(func(simnet.Packet) bool { return c.Now().Before(until) })
	c.wantFoundBy(1, newcomer)
}

func TestCopiesAreRestoredAfterAThirdDie(t *testing.T) {
	t.Parallel()
	const hosts, keys, copies = 30, 2000, 16
	c := newCluster(t, hosts, node.Config{})
	c.announceOnce(keys)
	c.SetLoss(0.02)
	for range hosts / 3 {
		c.remove().Kill()
	}
	start := c.Now()
	c.wantFound(keys / 10)
	c.awaitCopies(keys*copies, time.Minute-c.Now().Sub(start))
	t.Logf("every copy was back after %v", c.Now().Sub(start))
}

// idleTraffic is the bytes a second that each host sends, IPv4 and UDP headers included.
func (c *cluster) idleTraffic() float64 {
	const span = time.Minute
	bytes := 0
	defer c.Tap(func(p simnet.Packet) { bytes += 28 + len(p.Data) })()
	c.Sleep(span)
	return float64(bytes) / span.Seconds() / float64(len(c.hosts))
}

func TestASettledClusterIsQuiet(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 20, node.Config{Replicas: 1})
	c.announceOnce(100_000)
	c.Sleep(30 * time.Second)
	traffic := c.idleTraffic()
	t.Logf("each host sends %.0f bytes a second", traffic)
	if traffic > 1000 || c.moved() != 0 {
		t.Errorf("and %d records have moved", c.moved())
	}
}

func TestRecordsKeepTheirExpiryAsTheyMove(t *testing.T) {
	c := newCluster(t, 2, node.Config{PeerTTL: time.Minute})
	c.announceOnce(10)
	c.Sleep(55 * time.Second)
	for range 2 {
		c.add(c.config)
		c.Sleep(time.Second)
		if err := c.remove().Close(); err != nil {
			t.Fatal(err)
		}
	}
	c.wantFound(10)
	c.Sleep(4 * time.Second)
	c.wantPeers(c.hosts[0], nthKey(0))
	c.awaitCopies(0, time.Minute)
}

func TestClosingIsBoundedWhenNobodyAnswers(t *testing.T) {
	c := newCluster(t, 12, node.Config{Replicas: 1})
	c.announceOnce(1000)
	c.SetLoss(1)
	start := c.Now()
	if err := c.hosts[0].Close(); err != nil || c.Now().Sub(start) > 8*time.Second+time.Millisecond {
		t.Errorf("Close gave %v after %v", err, c.Now().Sub(start))
	}
}
