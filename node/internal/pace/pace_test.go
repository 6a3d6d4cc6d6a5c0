package pace

import (
	"net/netip"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

var start = time.Unix(1_000_000, 0)

func globalHost(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(20 + n>>16), byte(n >> 8), byte(n), 1})
}

// drain takes all that the pacer allows over a span, and counts it.
func drain(t *testing.T, p *Pacer, priority Priority, span time.Duration, to func(n int) netip.AddrPort) (sent int) {
	t.Helper()
	for now := start; now.Sub(start) <= span; {
		switch _, retry := p.Take(to(sent), priority, now); {
		case retry.IsZero():
			sent++
		case retry.After(now):
			now = retry
		default:
			t.Fatalf("told at %v to retry at %v", now, retry)
		}
	}
	return sent
}

func TestPacerAllowances(t *testing.T) {
	everyone := func(n int) netip.AddrPort { return netip.AddrPortFrom(globalHost(n), 1) }
	everyPort := func(n int) netip.AddrPort { return netip.AddrPortFrom(globalHost(0), uint16(n+1)) }
	oneLocal := func(int) netip.AddrPort { return netip.MustParseAddrPort("10.0.0.1:1") }
	for name, c := range map[string]struct {
		rate     int
		priority Priority
		to       func(int) netip.AddrPort
		want     int
	}{
		"the rate, after its burst":          {150, Interactive, everyone, 1000 + 1500},
		"background leaves half the burst":   {150, Background, everyone, 500 + 1500},
		"one global IP is one node":          {150, Interactive, everyPort, 8 + 20},
		"a node's limit holds with no rate":  {0, Interactive, oneLocal, 8 + 20},
		"background leaves some of a node's": {0, Background, oneLocal, 6 + 20},
	} {
		if got := drain(t, NewPacer(c.rate), c.priority, 10*time.Second, c.to); got != c.want {
			t.Errorf("%s: %d queries in 10 s, want %d", name, got, c.want)
		}
	}
}

func TestACookieLiftsANodesLimitForAWhile(t *testing.T) {
	node, cookie := netip.MustParseAddrPort("10.0.0.1:1"), Cookie{1}
	allowed := func(p *Pacer, now time.Time, want Cookie) (n int) {
		for ; n < 100; n++ {
			got, retry := p.Take(node, Interactive, now)
			if !retry.IsZero() {
				break
			}
			if got != want {
				t.Fatalf("cookie %v, want %v", got, want)
			}
		}
		return n
	}
	p := NewPacer(0)
	if !p.Trust(node, cookie, start) || p.Trust(node, cookie, start) {
		t.Error("only the first cookie is news")
	}
	if n := allowed(p, start, cookie); n != 100 {
		t.Errorf("%d queries with a cookie, want all 100", n)
	}
	later := start.Add(cookieLife)
	if n := allowed(p, later, Cookie{}); n != nodeBurst {
		t.Errorf("%d queries once it expired, want %d", n, nodeBurst)
	}
	p.Trust(node, cookie, later)
	p.Distrust(node)
	if n := allowed(p, later, Cookie{}); n != nodeBurst {
		t.Errorf("%d queries once it was withdrawn, want %d", n, nodeBurst)
	}
}

func TestPacerForgetsIdleNodes(t *testing.T) {
	p := NewPacer(0)
	for n := range 100_000 {
		p.Take(netip.AddrPortFrom(globalHost(n), 1), Interactive, start.Add(time.Duration(n)*10*time.Millisecond))
	}
	if len(p.nodes) > 200 {
		t.Errorf("%d nodes remembered, of which 50 were asked lately", len(p.nodes))
	}
}

// The flood comes from all over one subnet, among ten times as much honest traffic.
func TestLimiterCatchesAFloodInACrowd(t *testing.T) {
	l := NewLimiter([2]uint64{0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9})
	flood, refused := 0, 0
	for n := range 200_000 {
		clock := time.Duration(n) * 10 * time.Microsecond
		if !l.Allow(globalHost(n), kbucket.Global, clock) {
			refused++
		}
		if n%10 == 0 && l.Allow(netip.AddrFrom4([4]byte{198, 51, 100, byte(n / 10)}), kbucket.Global, clock) {
			flood++
		}
	}
	if most := globalBurst + 2*int(time.Second/globalInterval); refused > 0 || flood < globalBurst || flood > most {
		t.Errorf("%d honest queries refused; the flood drew %d replies, want %d to %d", refused, flood, globalBurst, most)
	}
}
