package bloomstore

import (
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

func TestLimitsOnOneKey(t *testing.T) {
	ports := func(ip string) func(int) netip.AddrPort {
		return func(i int) netip.AddrPort { return netip.AddrPortFrom(netip.MustParseAddr(ip), uint16(1+i)) }
	}
	subnet := func(i int) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 8: byte(i), 15: byte(i >> 8)}), 1)
	}
	for name, c := range map[string]struct {
		peer func(int) netip.AddrPort
		want int
		err  error
	}{
		"global IPv4": {ports("192.0.2.1"), 16, ErrShare},
		"global IPv6": {ports("2001:db8::1"), 16, ErrShare},
		"one /64":     {subnet, 256, ErrShare},
		"LAN":         {ports("10.0.0.1"), 2000, ErrShare},
		"loopback":    {ports("127.0.0.1"), 2000, ErrShare},
		"this host":   {ports("0.0.0.0"), 2000, ErrShare},
		"many hosts":  {peerN, 12000, ErrSwarmFull},
	} {
		t.Run(name, func(t *testing.T) {
			s := New(Config{})
			record := func(i int) Record { return Record{Peer: c.peer(i), Seed: i%2 == 1, Stamp: epoch} }
			if got := addUntilRefused(t, s, c.err, record); got != c.want {
				t.Errorf("took %d peers, want %d", got, c.want)
			}
			mustAdd(t, s, Record{Peer: c.peer(0), Seed: true, Stamp: epoch.Add(time.Minute)})
			mustAdd(t, s, Record{Peer: c.peer(1), Withdrawn: true, Stamp: epoch.Add(time.Minute)})
			mustAdd(t, s, Record{Peer: netip.MustParseAddrPort("[2001:db8:1::1]:1"), Stamp: epoch})
			// Peers that have expired make room before any sweep.
			mustAdd(t, s, Record{Peer: c.peer(c.want), Stamp: epoch.Add(DefaultTTL)})
		})
	}
}

func TestSeedsCannotCrowdOutLeechers(t *testing.T) {
	s := New(Config{})
	seeds := addUntilRefused(t, s, ErrSwarmFull, func(i int) Record { return Record{Peer: peerN(i), Seed: true, Stamp: epoch} })
	if seeds != 6000 {
		t.Errorf("took %d seeds", seeds)
	}
	mustAdd(t, s, recordN(0, seeds, epoch))
	if got := s.Peers(nil, keyN(0), Query{Max: 3, NoSeed: true}, epoch); len(got) != 3 || got[0] != peerN(seeds) {
		t.Errorf("Peers = %v, want the leecher and two seeds", got)
	}
}

func TestChangingRolesDoesNotGrowASwarm(t *testing.T) {
	s := withSwarm(t, maxPerFamily)
	mustAdd(t, s, Record{Peer: peerN(0), Withdrawn: true, Stamp: epoch})
	if _, err := s.Add(recordN(0, maxPerFamily, epoch), epoch); !errors.Is(err, ErrSwarmFull) {
		t.Errorf("Add = %v", err)
	}
}

// checkEven draws samples of 20 from 200 and expects each to turn up as often.
func checkEven[T comparable](t *testing.T, sample func() []T) {
	t.Helper()
	counts := map[T]int{}
	for range 2000 {
		got := sample()
		for i, x := range got {
			if counts[x]++; len(got) != 20 || slices.Contains(got[:i], x) {
				t.Fatalf("%v is not 20 distinct things", got)
			}
		}
	}
	for x, n := range counts {
		if len(counts) != 200 || n < 140 || n > 260 {
			t.Fatalf("%v, one of %d, was drawn %d times; want about 200", x, len(counts), n)
		}
	}
}

func TestSamplesAreEven(t *testing.T) {
	swarm, keys := withSwarm(t, 200), withKeys(t, 200)
	checkEven(t, func() []netip.AddrPort { return swarm.Peers(nil, keyN(0), Query{Max: 20}, epoch) })
	checkEven(t, func() []kbucket.ID { return keys.Sample(nil, 20, epoch) })
}

func TestSameSeedGivesSameSamples(t *testing.T) {
	sample := func() []netip.AddrPort { return withSwarm(t, 200).Peers(nil, keyN(0), Query{Max: 20}, epoch) }
	if a, b := sample(), sample(); !slices.Equal(a, b) {
		t.Errorf("%v, then %v", a, b)
	}
}
