package tracker

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twinkad/twinkad/node"
)

// onLAN runs test in virtual time, with two trackers on a network of three nodes.
func onLAN(t *testing.T, config node.Config, test func(t *testing.T, l *lan, a, b site)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		l := newLAN(t, config)
		_, a, b := l.site(1), l.site(2), l.site(3)
		time.Sleep(2 * time.Minute) // for them to meet
		test(t, l, a, b)
	})
}

func wantFailure(t testing.TB, r reply, text string) {
	t.Helper()
	if !strings.Contains(r.Failure, text) || r.Peers4 != nil {
		t.Errorf("got %+v, want a failure with %q", r, text)
	}
}

func TestClientsOfDifferentNodesFindEachOther(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, b site) {
		first := a.join(clientIP(0), 7000, "left=0")
		if first.Failure != "" || len(first.peers()) > 0 || first.Interval != 60 || first.Seeds != 1 {
			t.Errorf("a lone seed got %+v", first)
		}
		second := b.join("fd29::7", 7001, "left=5")
		if wantPeers(t, second.peers(), clientIP(0)+":7000"); second.Interval != 60 {
			t.Errorf("with peers, the interval is %d", second.Interval)
		}
		time.Sleep(shortInterval)
		wantPeers(t, a.join(clientIP(0), 7000, "left=0").peers(), "[fd29::7]:7001")
	})
}

func TestOfTwoWhoArriveAtOnceOneFindsTheOther(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, b site) {
		var replies [2]reply
		var both sync.WaitGroup
		for i, s := range []site{a, b} {
			both.Go(func() { replies[i] = s.join(clientIP(i), 7000, "") })
		}
		if both.Wait(); len(replies[0].peers())+len(replies[1].peers()) == 0 {
			t.Errorf("neither did: %+v", replies)
		}
	})
}

func TestAClientOnThisHostHasTheAddressThatOthersReach(t *testing.T) {
	for name, config := range map[string]node.Config{"keyed": keyed(), "open": {}} {
		t.Run(name, func(t *testing.T) {
			onLAN(t, config, func(t *testing.T, _ *lan, a, b site) {
				wantPeers(t, a.join(loopback, 7000, "").peers())
				time.Sleep(shortInterval)
				// By either of its addresses it is one client, and no peer of its own.
				wantPeers(t, a.join(a.ip, 7000, "").peers())
				wantPeers(t, a.join(loopback, 7001, "").peers(), a.ip+":7000")
				time.Sleep(shortInterval)
				wantPeers(t, b.join(loopback, 7000, "").peers(), a.ip+":7000", a.ip+":7001")
			})
		})
	}
}

func TestAnOpenNetworkRefusesAnotherHost(t *testing.T) {
	onLAN(t, node.Config{}, func(t *testing.T, _ *lan, a, b site) {
		wantFailure(t, a.join(clientIP(0), 7000, ""), "only a keyed network")
		wantFailure(t, a.get(clientIP(0), "/scrape?info_hash="+url.QueryEscape(movie)), "only a keyed network")
		time.Sleep(time.Minute)
		wantPeers(t, b.listed())
	})
}

func TestAHostOutsideTheNetworkIsRefused(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, _ site) {
		wantFailure(t, a.join("192.0.2.1", 7000, ""), "allowed ranges")
		if r := a.join(clientIP(0), 7000, ""); len(r.peers()) > 0 || r.Interval != 15 {
			t.Errorf("a lone leecher got %+v", r)
		}
	})
}

func TestAClientSpeaksOnlyForItself(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, b site) {
		a.join(clientIP(0), 7000, "ip="+clientIP(1)+"&ipv4="+clientIP(2)+"&ipv6=fd29::9")
		a.join(clientIP(1), 7000, "event=stopped&ip="+clientIP(0))
		time.Sleep(time.Second)
		wantPeers(t, b.listed(), clientIP(0)+":7000")
	})
}

func TestStoppedWithdraws(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, b site) {
		// The second has restarted, and the third changes its mind at once.
		a.join(clientIP(0), 7000, "")
		b.join(clientIP(1), 7000, "")
		a.join(clientIP(2), 7000, "")
		for n := range 3 {
			a.join(clientIP(n), 7000, "event=stopped")
		}
		wantPeers(t, a.join(clientIP(2), 7000, "event=started").peers())
		time.Sleep(time.Second)
		wantPeers(t, b.listed(), clientIP(2)+":7000")
	})
}

func TestAnOpenNetworksListingIsHiddenOnceStopped(t *testing.T) {
	onLAN(t, node.Config{}, func(t *testing.T, _ *lan, a, b site) {
		a.join(loopback, 7000, "")
		time.Sleep(time.Minute)
		a.join(loopback, 7000, "event=stopped")
		time.Sleep(20 * time.Minute)
		wantPeers(t, b.listed(), a.ip+":7000")
		wantPeers(t, a.join(loopback, 7001, "").peers())
		time.Sleep(15 * time.Minute)
		wantPeers(t, b.listed(), a.ip+":7001")
	})
}

func TestAListingLastsAsLongAsItsClient(t *testing.T) {
	config := keyed()
	config.PeerTTL = 3 * time.Second
	onLAN(t, config, func(t *testing.T, _ *lan, a, b site) {
		for range 3 {
			a.join(clientIP(0), 7000, "")
			for end := time.Now().Add(5 * time.Minute); time.Now().Before(end) && !t.Failed(); time.Sleep(1700 * time.Millisecond) {
				wantPeers(t, b.listed(), clientIP(0)+":7000")
			}
		}
		time.Sleep(a.clientLife)
		wantPeers(t, b.listed())
		a.mu.Lock()
		defer a.mu.Unlock()
		if left := a.clients + a.found + len(a.swarms) + len(a.shares); left > 0 {
			t.Errorf("%d entries are left in the tables", left)
		}
	})
}

func TestClientsShareWalks(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, _ site) {
		queries := func() uint64 { return a.node.Status().Traffic.Queries }
		before := queries()
		a.listed()
		perWalk := queries() - before

		var crowd sync.WaitGroup
		for n := range 100 {
			crowd.Go(func() { a.join(clientIP(n), 7000, "") })
		}
		crowd.Wait()
		for n := range 300 {
			if got := len(a.join(clientIP(n), 7000, "numwant=1000").peers()); got != min(max(n, 99), maxWant) {
				t.Fatalf("client %d got %d peers", n, got)
			}
		}
		if walks := (queries()-before)/perWalk - 1; walks > 2 {
			t.Errorf("400 announces took %d walks", walks)
		}
	})
}

func TestAnOutageIsReportedAndOutlived(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, l *lan, _, b site) {
		l.config.ReadOnly = true
		l.setDown(true)
		reader := l.site(4)
		start := time.Now()
		if r := reader.join(clientIP(0), 7000, ""); time.Since(start) > patience || r.Failure == "" && r.Interval != 15 {
			t.Errorf("after %v, got %+v", time.Since(start), r)
		}
		time.Sleep(30 * time.Second)
		wantFailure(t, reader.join(clientIP(0), 7000, ""), "reached nobody")
		wantFailure(t, reader.get(clientIP(0), "/scrape?info_hash="+url.QueryEscape(movie)), "reached nobody")
		l.setDown(false)
		time.Sleep(5 * time.Minute)
		wantPeers(t, b.listed(), clientIP(0)+":7000")
	})
}

func TestScrapeCountsTheWholeNetwork(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, b site) {
		for n := range 5 {
			a.join(clientIP(n), 7000, "left=9")
		}
		for n := range 2 {
			a.join(clientIP(n), 7000, "left=0&event=completed")
		}
		b.join(clientIP(5), 7000, "left=9")
		unknown := strings.Repeat("x", 20)
		r := b.get(clientIP(5), "/scrape?info_hash="+unknown+"&info_hash="+url.QueryEscape(movie))
		if none, ok := r.Files[unknown]; !ok || none != (size{}) || r.Files[movie] != (size{Seeds: 2, Leechers: 4}) {
			t.Errorf("got %+v", r)
		}
		if r := b.join(clientIP(5), 7000, "left=9"); r.Seeds != 2 || r.Leechers != 4 {
			t.Errorf("the next announce got %+v", r)
		}
	})
}

func TestEveryTableHasALimit(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, _ site) {
		a.limits = limits{swarms: 2, clients: 5, perSwarm: 3, perHost: 2, counts: 2}
		for i, step := range []struct {
			client, torrent int
			failure         string
		}{
			{0, 0, ""}, {0, 1, ""}, {0, 0, "2 listings from one host"},
			{1, 2, "full, with 2 torrents"},
			{1, 0, ""}, {2, 0, ""}, {3, 0, "3 clients of one torrent"},
			{3, 1, ""}, {4, 1, "full, with 5 listings"},
		} {
			r := a.get(clientIP(step.client), announceTarget(fmt.Sprintf("%020d", step.torrent), 7000+i, ""))
			if !strings.HasSuffix(r.Failure, step.failure) || (r.Failure == "") != (step.failure == "") {
				t.Errorf("step %d failed with %q, want %q", i, r.Failure, step.failure)
			}
		}
		if r := a.get(clientIP(0), announceTarget(fmt.Sprintf("%020d", 0), 7000, "")); len(r.peers()) != 2 {
			t.Errorf("a known client of a full tracker got %+v", r)
		}
		for n := range 5 {
			if r := a.get(clientIP(0), fmt.Sprintf("/scrape?info_hash=%020d", n)); r.Failure != "" || len(a.counts) > 2 {
				t.Errorf("with %d counts kept, got %+v", len(a.counts), r)
			}
		}
		time.Sleep(a.clientLife + longestRest)
		if r := a.get(clientIP(0), announceTarget(fmt.Sprintf("%020d", 2), 7000, "")); r.Failure != "" {
			t.Errorf("once the clients have expired, got %+v", r)
		}
	})
}

func TestPastItsLimitOfFoundPeersALookupKeepsAFew(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, b site) {
		b.limits.found = 25
		for i, want := range []int{20, fewFound, fewFound} {
			torrent := fmt.Sprintf("%020d", i)
			for n := range 20 {
				a.get(clientIP(n), announceTarget(torrent, 7000, ""))
			}
			time.Sleep(time.Second)
			if got := b.get(clientIP(20), announceTarget(torrent, 7000, "")).peers(); len(got) != want {
				t.Errorf("torrent %d has %d peers, want %d", i, len(got), want)
			}
		}
		// One that was found becomes a client here, and is counted once.
		if got := b.get(clientIP(0), announceTarget(fmt.Sprintf("%020d", 0), 7000, "")).peers(); len(slices.Compact(got)) != 20 || len(got) != 20 {
			t.Errorf("got %q", got)
		}
		time.Sleep(b.clientLife + longestRest)
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.found != 0 {
			t.Errorf("with no torrents, it counts %d peers", b.found)
		}
	})
}
