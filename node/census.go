package node

import (
	"math"
	"slices"

	"github.com/twinkad/twinkad/kbucket"
)

// A census estimates a network's size from how much of the key space the
// closest nodes of recent walks covered. It takes the median, which neither a
// crowded target nor a failed walk moves.
type census struct {
	radii  []float64
	median float64
	// few is how many answered the last walk that ran out of nodes to ask.
	few int
}

// censusSize walks put the estimate within a tenth or so.
const censusSize = 63

func (c *census) add(radius float64) {
	c.few = 0
	if c.radii = append(c.radii, radius); len(c.radii) > censusSize {
		c.radii = slices.Delete(c.radii, 0, 1)
	}
	var buffer [censusSize]float64
	sorted := append(buffer[:0], c.radii...)
	slices.Sort(sorted)
	c.median = max(sorted[len(sorted)/2], 1e-9)
}

// size is the number of live nodes, or zero if it is not known.
func (c *census) size() int {
	if c.median == 0 {
		return 0
	}
	// The median of the Kth smallest of n random distances is about (K-1/3)/n.
	return int(min((kbucket.K-1.0/3)/c.median, math.MaxInt32))
}

// near is how many bits the n closest nodes are expected to share with a target.
func (c *census) near(n int) int {
	if c.median == 0 {
		return len(ID{}) * 8
	}
	return int(-math.Log2(c.median * float64(n) / kbucket.K))
}

// networkSize is a count where walks meet too few nodes for an estimate.
func (e *endpoint) networkSize() int {
	switch c := &e.census; {
	case c.few == 0 || c.size() > 4*kbucket.K: // in a large network, that walk failed
		return c.size()
	case e.cfg.ReadOnly:
		return c.few
	default:
		return c.few + 1
	}
}
