package simnet_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

var turmoilSeeds = flag.Uint64("turmoil", 2, "how many seeds TestKeysSurviveTurmoil tries")

const stopwatch = "04:05.000"

// A turmoil is a cluster whose hosts stall, come and go, on a network that loses
// and reorders, while keys are announced, withdrawn and looked up.
type turmoil struct {
	*cluster
	random  *rand.Rand
	stalled map[netip.Addr]time.Time // until when
	configs map[*simnet.Host]node.Config
	folder  string
	visitor *simnet.Host
	story   []string // of the changes, for a failure to show
	changed time.Time

	listed, withdrawn []node.ID // as acknowledged
	lookups, refused  int
}

func newTurmoil(t *testing.T, seed uint64) *turmoil {
	m := &turmoil{
		random: rand.New(rand.NewPCG(seed, 0)), folder: t.TempDir(),
		stalled: map[netip.Addr]time.Time{}, configs: map[*simnet.Host]node.Config{},
	}
	m.cluster = newClusterOn(t, simnet.Config{Seed: seed, Delay: m.delay}, 0, node.Config{Replicas: 1 + int(seed%2)})
	for range 5 {
		m.join()
	}
	m.visitor = m.client()
	m.Sleep(time.Minute)
	m.SetLoss(0.02)
	return m
}

func (m *turmoil) delay(from, to netip.Addr, luck *rand.Rand) time.Duration {
	stall := max(0, m.stalled[from].Sub(m.Now()), m.stalled[to].Sub(m.Now()))
	return stall + time.Duration(luck.ExpFloat64()*float64(2*time.Millisecond))
}

func (m *turmoil) tell(what string, h *simnet.Host) {
	m.changed = m.Now()
	m.story = append(m.story, fmt.Sprint(m.Now().Format(stopwatch), " ", h.Addr(), " ", what))
}

func (m *turmoil) join() {
	config := m.config
	config.StateDir = fmt.Sprint(m.folder, "/", len(m.story))
	m.run(config)
}

func (m *turmoil) run(config node.Config, options ...simnet.Option) {
	h := m.add(config, options...)
	m.configs[h] = config
	m.tell("starts", h)
}

func (m *turmoil) stop(kill bool) *simnet.Host {
	i := m.random.IntN(len(m.hosts))
	h := m.hosts[i]
	m.hosts = slices.Delete(m.hosts, i, i+1)
	if m.tell(fmt.Sprint("stops; killed: ", kill), h); kill {
		h.Kill()
	}
	_ = h.Close() // a killed host may say that it was
	return h
}

// change makes one change. Only a kill takes copies away, so only around that
// is there time for repair.
func (m *turmoil) change() {
	const repairTime = 45 * time.Second
	kill := m.random.IntN(4) == 0
	if kill {
		m.Sleep(repairTime)
		defer m.Sleep(repairTime)
	}
	switch n := m.random.IntN(12); {
	case n < 3:
		h := m.stop(kill)
		m.Sleep(time.Duration(m.random.ExpFloat64() * float64(3*time.Second)))
		m.run(m.configs[h], simnet.At(h.Addr().Addr()))
	case n < len(m.hosts)+2 && len(m.hosts) > 3:
		m.stop(kill)
	default:
		m.join()
	}
	m.Sleep(time.Duration(m.random.ExpFloat64() * float64(2*time.Second)))
}

// stall holds a host's datagrams up, as a busy machine does.
func (m *turmoil) stall() {
	h := m.hosts[m.random.IntN(len(m.hosts))]
	m.stalled[h.Addr().Addr()] = m.Now().Add(time.Duration(m.random.Int64N(int64(time.Second))))
	m.Sleep(2 * time.Second)
}

func (m *turmoil) anyHost() *simnet.Host {
	if i := m.random.IntN(len(m.hosts) + 2); i < len(m.hosts) {
		return m.hosts[i]
	}
	return m.visitor
}

func (m *turmoil) write(key node.ID) {
	a := node.Announcement{InfoHash: key, Port: 7, Host: lanIP(9, 9)}
	switch _, err := m.anyHost().Announce(m.t.Context(), a); {
	case err != nil:
		m.refused++
	case m.random.IntN(5) > 0:
		m.listed = append(m.listed, key)
	default:
		if m.Sleep(time.Second); m.anyHost().Retract(m.t.Context(), a) == nil {
			m.withdrawn = append(m.withdrawn, key)
		}
	}
}

// read looks a key up, most often a new one. It may fail, but not find nothing,
// except as docs/private-networks.md allows.
func (m *turmoil) read() {
	m.Sleep(20 * time.Millisecond)
	if len(m.listed) == 0 {
		return
	}
	age := int(m.random.ExpFloat64()*30) % len(m.listed)
	h, key, began := m.anyHost(), m.listed[len(m.listed)-1-age], m.Now()
	m.lookups++
	for _, err := range h.Lookup(m.t.Context(), key) {
		if err != nil {
			m.refused++
		}
		return
	}
	if h == m.visitor && m.config.Replicas == 1 && m.Now().Sub(m.changed) < 2*time.Second {
		m.t.Logf("%s: the visitor, which has yet to hear of a change, misses a key", began.Format(stopwatch))
		return
	}
	m.t.Errorf("%s: after %v, %v does not find %v; lately %q",
		began.Format(stopwatch), m.Now().Sub(began), h.Addr(), key, m.story[max(len(m.story)-4, 0):])
}

func TestKeysSurviveTurmoil(t *testing.T) {
	for seed := range *turmoilSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newTurmoil(t, seed)
			var calm bool
			var keys int
			for _, work := range []func(){m.stall, m.read, m.read, func() {
				keys++
				m.write(nthKey(keys))
				m.Sleep(100 * time.Millisecond)
			}} {
				m.Go(func() {
					for !calm {
						work()
					}
				})
			}
			for range 12 {
				m.change()
			}
			calm = true
			m.Wait()
			m.SetLoss(0)
			m.Sleep(time.Minute)
			for _, key := range m.listed {
				m.wantPeers(m.anyHost(), key, netip.AddrPortFrom(lanIP(9, 9), 7))
			}
			for _, key := range m.withdrawn {
				m.wantPeers(m.anyHost(), key)
			}
			t.Logf("%d writes and %d lookups, of which %d failed", keys, m.lookups, m.refused)
		})
	}
}
