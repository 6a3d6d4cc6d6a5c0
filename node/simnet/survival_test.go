package simnet_test

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

// A scenario puts keys through an ordeal, and returns the percentage found.
type scenario struct {
	name   string
	target float64 // with both placements
	run    func(*trial) float64
}

func scenarios() []scenario {
	return []scenario{
		{"HalfStop", 99.9, halfStop},
		{"Crowded", 99, crowded},
		{"Churn", 99.9, churn},
		{"Partition", 99.9, partition},
	}
}

type size struct {
	nodes, keys int
	churnFor    time.Duration
}

func TestKeysSurvive(t *testing.T) {
	survive(t, size{nodes: 100, keys: 50, churnFor: 30 * time.Minute}, func(*testing.T, float64) {})
}

// BenchmarkKeysSurvive takes minutes for each run.
func BenchmarkKeysSurvive(b *testing.B) {
	survive(b, size{nodes: 10_000, keys: 1000, churnFor: 3 * time.Hour}, func(b *testing.B, found float64) {
		b.ReportMetric(found, "%found")
	})
}

type runner[T any] interface {
	testing.TB
	Run(name string, f func(T)) bool
}

// survive runs each scenario with both placements and with one.
func survive[T runner[T]](parent T, size size, report func(T, float64)) {
	for _, s := range scenarios() {
		for _, placements := range []string{"twin", "single"} {
			parent.Run(s.name+"/"+placements, func(tb T) {
				t := &trial{world: newWorld(tb, simnet.Config{}), size: size, config: node.Config{Single: placements == "single"}}
				t.rng = rand.New(rand.NewPCG(t.seed, 0))
				found := s.run(t)
				report(tb, found)
				tb.Logf("%.2f%% found", found)
				if !t.config.Single && found < s.target {
					tb.Errorf("want %v%%", s.target)
				}
			})
		}
	}
}

// halfStop kills half of all nodes at once, and looks straight away.
func halfStop(t *trial) float64 {
	hosts := t.populate(t.nodes, t.config)
	keys := t.newKeys(hosts)
	t.announce(keys)
	doomed, survivors := t.halve(hosts)
	for _, h := range doomed {
		h.Kill()
	}
	return t.seek(keys, survivors, 0)
}

// crowded surrounds the keys' own hashes with nodes that swallow announces.
// The keys are neighbours, so that one crowd covers them all.
func crowded(t *trial) float64 {
	hosts := t.populate(t.nodes, t.config)
	c := newCrowd(t, 64)
	c.join(hosts[0].Addr())
	t.Sleep(5 * time.Minute)
	keys := t.newKeys(hosts)
	for i := range keys {
		keys[i].infohash = c.amid(keys[i].infohash)
	}
	t.announce(keys)
	if c.swallowed < t.keys*kbucket.K*9/10 {
		t.tb.Errorf("the crowd swallowed only %d announces of %d keys, so it has not captured the placement", c.swallowed, t.keys)
	}
	return t.seek(keys, hosts, 0)
}

// churn replaces nodes all the time, on a lossy network where many are behind
// NAT. A few that stay keep the keys announced, and each key is looked up
// every half hour, from whatever node is alive.
func churn(t *trial) float64 {
	const lifetime = 30 * time.Minute
	t.SetLoss(0.05)
	open := t.populate(t.nodes*6/10, t.config)
	hosts := append(open, t.populate(t.nodes-len(open), t.config, simnet.BehindNAT())...)
	keys := t.newKeys(t.populate(t.keys/50, t.config, simnet.BehindNAT()))
	t.keep(keys)
	stop := t.Churn(hosts, lifetime)
	rounds := int(t.churnFor / lifetime)
	found := t.seek(slices.Repeat(keys, rounds), hosts, lifetime/time.Duration(t.keys))
	if err := stop(); err != nil {
		t.tb.Error(err)
	}
	return found
}

// partition cuts the network in two for half an hour, in which one side starts
// to announce. Once it has healed for as long as a renewal can take, the other
// side looks.
func partition(t *trial) float64 {
	near, far := t.halve(t.populate(t.nodes, t.config))
	t.Partition(near...)
	t.Sleep(10 * time.Minute)
	keys := t.newKeys(near[:t.keys/50])
	end := t.Now().Add(20 * time.Minute)
	t.keep(keys)
	if found := t.seek(keys[:10], far, 0); found > 0 {
		t.tb.Errorf("%v%% were found across the partition", found)
	}
	t.Sleep(end.Sub(t.Now()))
	t.Heal()
	t.Sleep(20 * time.Minute)
	return t.seek(keys, far, 0)
}

// A trial is one run of a scenario.
type trial struct {
	*world
	size

	config node.Config
	rng    *rand.Rand
}

type key struct {
	infohash node.ID
	owner    *simnet.Host
}

const peerPort = 51413

func (k key) announcement() node.Announcement {
	return node.Announcement{InfoHash: k.infohash, Port: peerPort}
}

func (t *trial) pick(hosts []*simnet.Host) *simnet.Host { return hosts[t.rng.IntN(len(hosts))] }

func (t *trial) halve(hosts []*simnet.Host) (a, b []*simnet.Host) {
	t.rng.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	return hosts[:len(hosts)/2], hosts[len(hosts)/2:]
}

func (t *trial) newKeys(owners []*simnet.Host) []key {
	keys := make([]key, t.keys)
	for i := range keys {
		keys[i] = key{kbucket.RandomID(t.rng), t.pick(owners)}
	}
	return keys
}

// announce announces each key once.
func (t *trial) announce(keys []key) {
	for _, k := range keys {
		t.Go(func() {
			if _, err := k.owner.Announce(t.tb.Context(), k.announcement()); err != nil {
				t.tb.Errorf("announcing %v: %v", k.infohash, err)
			}
		})
	}
	t.Wait()
}

// keep has each key kept announced, and waits for its first round.
func (t *trial) keep(keys []key) {
	for _, k := range keys {
		if err := k.owner.Keep(k.announcement()); err != nil {
			t.tb.Fatal(err)
		}
	}
	for _, k := range keys {
		if _, err := k.owner.Announced(t.tb.Context(), k.infohash); err != nil {
			t.tb.Errorf("announcing %v: %v", k.infohash, err)
		}
	}
}

// seek starts a lookup of each key in turn, and returns the percentage that
// find its owner. Only a seeker that dies on the job is replaced.
func (t *trial) seek(keys []key, seekers []*simnet.Host, every time.Duration) float64 {
	found := 0
	for _, k := range keys {
		t.Go(func() {
			err := node.ErrClosed
			for errors.Is(err, node.ErrClosed) {
				err = t.find(k, t.pick(seekers))
			}
			if err == nil {
				found++
			}
		})
		t.Sleep(every)
	}
	t.Wait()
	return 100 * float64(found) / float64(len(keys))
}

func (t *trial) find(k key, seeker *simnet.Host) error {
	for peer, err := range seeker.Lookup(t.tb.Context(), k.infohash) {
		if err != nil || peer.Addr == netip.AddrPortFrom(k.owner.Addr().Addr(), peerPort) {
			return err
		}
	}
	return errors.New("not found")
}
