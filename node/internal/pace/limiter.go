package pace

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// What one source is answered. A stock client sends a node a few queries a
// minute, and libtorrent itself tolerates 5 a second. On a LAN there are few
// nodes to spread the load over, and no third party to reflect at.
const (
	globalInterval, globalBurst = 50 * time.Millisecond, 100
	localInterval, localBurst   = 10 * time.Millisecond, 250
)

// A Limiter bounds the replies that one source draws, so that forged queries
// cannot aim the node at a victim. A source is a global subnet, or any other
// address.
//
// It has a fixed size. A newcomer takes the place of the source that owes
// least, so a flood is remembered however many others come and go.
type Limiter struct {
	key  [2]uint64
	sets [256][4]debtor
}

type debtor struct {
	source uint64
	paidUp time.Duration
}

// NewLimiter returns a limiter whose collisions only the key's holder can predict.
func NewLimiter(key [2]uint64) *Limiter { return &Limiter{key: key} }

// Allow spends one reply to source. The clock is any that does not go back.
func (l *Limiter) Allow(source netip.Addr, scope kbucket.Scope, clock time.Duration) bool {
	ip := source.As16()
	high, low := binary.BigEndian.Uint64(ip[:]), binary.BigEndian.Uint64(ip[8:])
	interval, burst := localInterval, localBurst
	if scope == kbucket.Global {
		interval, burst = globalInterval, globalBurst
		if low &^= 0xff; source.Is6() {
			low = 0
		}
	}
	a, b := bits.Mul64(high^l.key[0], low^l.key[1])
	hash := a ^ b

	set := &l.sets[hash%uint64(len(l.sets))]
	d := &set[0]
	for i := range set {
		if set[i].source == hash {
			d = &set[i]
			break
		}
		if set[i].paidUp < d.paidUp {
			d = &set[i]
		}
	}
	if d.source != hash || d.paidUp < clock {
		*d = debtor{hash, clock}
	}
	if d.paidUp-clock >= interval*time.Duration(burst) {
		return false
	}
	d.paidUp += interval
	return true
}
