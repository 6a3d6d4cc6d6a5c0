package simnet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
)

// newSavingCluster gives each host a state folder, and returns their configs.
func newSavingCluster(t *testing.T, size int, config node.Config) (*cluster, []node.Config) {
	t.Helper()
	configs := make([]node.Config, size)
	for i := range configs {
		configs[i].StateDir = t.TempDir() // before the cluster, so that it is removed after
	}
	c := newCluster(t, 0, config)
	for i := range configs {
		c.config.StateDir = configs[i].StateDir
		configs[i] = c.config
		c.add(c.config)
	}
	c.Sleep(3 * time.Second)
	return c, configs
}

func (c *cluster) closeAll() {
	for _, h := range c.hosts {
		c.Go(func() {
			if err := h.Close(); err != nil {
				c.t.Error(err)
			}
		})
	}
	c.Wait()
	c.hosts = nil
}

func TestAClusterRestartsTogetherAndCopiesNothing(t *testing.T) {
	t.Parallel()
	const hosts, keys = 8, 1000
	c, configs := newSavingCluster(t, hosts, node.Config{Replicas: 1})
	c.announceOnce(keys)
	before, _ := c.loads()
	c.closeAll()
	for _, config := range configs {
		c.Sleep(2 * time.Second)
		c.add(config)
	}
	c.Sleep(time.Second)
	c.wantFound(keys)
	c.Sleep(time.Minute)
	if after, _ := c.loads(); !slices.Equal(after, before) || c.moved() != 0 {
		t.Errorf("the loads went from %v to %v, and %d records moved", before, after, c.moved())
	}
}

func TestRestartingWithOtherVNodesMovesOnlyTheDifference(t *testing.T) {
	t.Parallel()
	const hosts, keys = 8, 3000
	c, configs := newSavingCluster(t, hosts, node.Config{Replicas: 1})
	c.announceOnce(keys)
	c.Sleep(time.Minute) // it has saved them
	before, _ := c.loads()
	old := c.remove()
	old.Kill()
	_ = old.Close() // lets go of its folder

	configs[0].VNodes = 3 * node.DefaultVNodes / 2
	gained := c.add(configs[0])
	c.Sleep(time.Minute)
	c.awaitCopies(2*keys, 0)
	difference := gained.Status().Store.Records - before[0]
	t.Logf("it went from %d records to %d more, and %d moved", before[0], difference, c.moved())
	if difference < before[0]/4 || c.moved() > difference*5/4 {
		t.Fail()
	}
	c.wantFound(keys)
}

func TestAHostThatLeftIsSentOnlyWhatItLacks(t *testing.T) {
	t.Parallel()
	const hosts, keys = 8, 3000
	for _, away := range []time.Duration{0, 5 * time.Second} {
		c, configs := newSavingCluster(t, hosts, node.Config{Replicas: 1})
		c.announceOnce(keys)
		before, _ := c.loads()
		if err := c.remove().Close(); err != nil {
			t.Fatal(err)
		}
		c.Sleep(away)
		configs[0].VNodes = 3 * node.DefaultVNodes / 2
		back := c.add(configs[0])
		c.Sleep(time.Second)
		c.awaitCopies(2*keys, 0)
		c.Sleep(time.Minute)
		if difference := back.Status().Store.Records - before[0]; difference < before[0]/4 || c.moved() > difference*5/4 {
			t.Errorf("away for %v, it went from %d records to %d more, and %d moved", away, before[0], difference, c.moved())
		}
		c.wantFound(keys)
	}
}
