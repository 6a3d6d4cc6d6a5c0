package swarm

import (
	"fmt"
	"time"
)

// The sizes a swarm may have. The largest takes every address there is for it.
const (
	minNodes = 100
	maxNodes = MaxHosts
)

// A Model says what kind of swarm to emulate.
type Model struct {
	Nodes     int
	Seed      uint64
	MedianRTT time.Duration
	Spread    float64 // sigma of the log-normal round trip
	Silent    float64 // share of nodes that never answer
	Listed    float64 // chance that a routing table holds a silent node all the same
	Loss      float64 // share of datagrams lost, each way
	Samples   int     // infohashes that each node shows to a sweep (BEP 51), and no other does
}

// Public is our model of the public swarm: half of its nodes never answer,
// which makes about a third of the contacts handed out dead.
func Public() Model {
	return Model{
		Nodes:     4_000_000,
		Seed:      1,
		MedianRTT: 175 * time.Millisecond,
		Spread:    0.9,
		Silent:    0.5,
		Listed:    0.55,
		Loss:      0.02,
	}
}

func (m Model) validate() error {
	if m.Nodes < minNodes || m.Nodes > maxNodes {
		return fmt.Errorf("a swarm has %d to %d nodes, not %d", minNodes, maxNodes, m.Nodes)
	}
	if m.MedianRTT < 0 || !(m.Spread >= 0) {
		return fmt.Errorf("the round trip (%v) and its spread (%v) cannot be negative", m.MedianRTT, m.Spread)
	}
	for _, share := range []float64{m.Silent, m.Listed, m.Loss} {
		if !(share >= 0 && share <= 1) {
			return fmt.Errorf("the silent, listed and lost shares lie between 0 and 1, and %v does not", share)
		}
	}
	return nil
}
