package simnet

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// A Delay says how long one datagram travels. Any randomness comes from luck.
type Delay func(from, to netip.Addr, luck *rand.Rand) time.Duration

// Fixed makes every round trip take exactly rtt.
func Fixed(rtt time.Duration) Delay {
	return func(_, _ netip.Addr, _ *rand.Rand) time.Duration { return rtt / 2 }
}

// LogNormal makes some hosts slow and others quick, so that the round trips of
// all pairs are log-normal with the given median and sigma. Each datagram
// varies by a tenth either way, so some overtake others.
func LogNormal(medianRTT time.Duration, sigma float64) Delay {
	// Each end brings a factor, with half of the variance.
	var factors [256]float64
	for i := range factors {
		quantile := (float64(i) + 0.5) / float64(len(factors))
		factors[i] = math.Exp(sigma * math.Erfinv(2*quantile-1))
	}
	factor := func(ip netip.Addr) float64 {
		b := ip.As16()
		folded := binary.LittleEndian.Uint64(b[:]) ^ binary.BigEndian.Uint64(b[8:])
		return factors[folded*0x9e3779b97f4a7c15>>56] // Fibonacci hashing
	}
	return func(from, to netip.Addr, luck *rand.Rand) time.Duration {
		return time.Duration(float64(medianRTT/2) * factor(from) * factor(to) * (0.9 + 0.2*luck.Float64()))
	}
}

func defaultDelay() Delay {
	lan, internet := LogNormal(500*time.Microsecond, 0), LogNormal(175*time.Millisecond, 0.9)
	return func(from, to netip.Addr, luck *rand.Rand) time.Duration {
		if isGlobal(from) || isGlobal(to) {
			return internet(from, to, luck)
		}
		return lan(from, to, luck)
	}
}

func isGlobal(ip netip.Addr) bool { return kbucket.ScopeOf(ip) == kbucket.Global }
