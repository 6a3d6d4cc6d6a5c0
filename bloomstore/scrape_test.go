package bloomstore

import (
	"encoding/hex"
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// The filter that BEP 33 publishes, and the addresses that make it.
const publishedFilter = "" +
	"f6c3f5eaa07ffd91bde89f777f26fb2bff37bdb8fb2bbaa2fd3ddde7bacfff75" +
	"ee7ccbaefe5eedb1fbfaff67f6abff5e43ddbca3fd9b9ffdf4ffd3e9dff12d1b" +
	"df59db53dbe9fa5b7ff3b8fdfcde1afb8bedd7be2f3ee71ebbbfe93bcdeefe14" +
	"8246c2bc5dbff7e7efdcf24fd8dc7adffd8fffdfddfff7a4bbeedf5cb95ce81f" +
	"c7fcff1ff4ffffdfe5f7fdcbb7fd79b3fa1fc77bfe07fff905b7b7ffc7fefeff" +
	"e0b8370bb0cd3f5b7f2bd93feb4386cfdd6f7fd5bfaf2e9ebffffeecd67adbf7" +
	"c67f17efd5d75eba6ffeba7fff47a91eb1bfbb53e8abfb5762abe8ff237279bf" +
	"efbfeef5ffc5febfdfe5adffadfee1fb737ffffbfd9f6aeffeee76b6fd8f72ef"

func publishedAddrs() (ips []netip.Addr) {
	for first, n := range map[string]int{"192.0.2.0": 256, "2001:db8::": 1000} {
		for ip := netip.MustParseAddr(first); n > 0; ip, n = ip.Next(), n-1 {
			ips = append(ips, ip)
		}
	}
	return ips
}

func TestPublishedScrapeFilter(t *testing.T) {
	var byFamily [2]ScrapeFilter
	for _, ip := range publishedAddrs() {
		byFamily[kbucket.FamilyOf(ip)].Add(ip)
	}
	f := byFamily[kbucket.IPv4]
	f.Merge(&byFamily[kbucket.IPv6])
	if got := hex.EncodeToString(f[:]); got != publishedFilter {
		t.Errorf("filter = %s", got)
	}
	if got := f.Estimate(); math.Abs(got-1224.9308) > 0.0001 {
		t.Errorf("Estimate = %v", got)
	}
	for _, ip := range publishedAddrs() {
		if !f.Has(ip) {
			t.Errorf("%v is missing", ip)
		}
	}
}

func TestScrapeFilterAtItsExtremes(t *testing.T) {
	var f ScrapeFilter
	if f.Estimate() != 0 || f.Has(peerN(0).Addr()) {
		t.Errorf("an empty filter estimates %v, or has an address", f.Estimate())
	}
	for i := range f {
		f[i] = 0xff
	}
	if got := math.Round(f.Estimate()); got != 7806 {
		t.Errorf("a full filter estimates %v", got)
	}
}

func TestScrapeOfALargeSwarmFollowsEachChange(t *testing.T) {
	s, now := withSwarm(t, 2*censusFrom-10), epoch
	step := func(name string, change func()) {
		t.Helper()
		now = now.Add(time.Minute)
		change()
		want := map[bool]*ScrapeFilter{true: {}, false: {}}
		for r := range s.Records(keyN(0), now) {
			if !r.Withdrawn {
				want[r.Seed].Add(r.Peer.Addr())
			}
		}
		if seeds, leechers, _ := s.Scrape(keyN(0), kbucket.IPv4, netip.Addr{}, now); seeds != *want[true] || leechers != *want[false] {
			t.Fatalf("the filters are wrong after %s", name)
		}
	}
	step("filling", func() {})
	step("a new peer", func() { mustAdd(t, s, Record{Peer: peerN(1000), Stamp: now, TTL: time.Second}) })
	step("its expiry", func() {})
	step("a shorter renewal", func() { mustAdd(t, s, Record{Peer: peerN(0), Stamp: now, TTL: time.Second}) })
	step("its sweep", func() { s.Maintain(now) })
	step("a new role", func() { mustAdd(t, s, Record{Peer: peerN(2), Seed: true, Stamp: now}) })
	step("a withdrawal", func() { mustAdd(t, s, Record{Peer: peerN(4), Withdrawn: true, Stamp: now}) })
	step("a removal", func() { s.Remove(keyN(0), peerN(6)) })
	step("growth", func() {
		for i := range 20 {
			mustAdd(t, s, recordN(0, 2000+i, now))
		}
	})
	now = epoch.Add(DefaultTTL)
	step("shrinking", func() { s.Maintain(now) })
}
