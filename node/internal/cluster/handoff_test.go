package cluster

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
)

func TestEachChangeMovesEachCopyOnce(t *testing.T) {
	for _, hosts := range []int{1, 3, 4, 12} {
		l := newLAN(t)
		l.form(hosts, settings(2, 16))
		records := l.fill(500)
		l.run(time.Second)

		joiner := l.start(settings(2, 16))
		l.settle(records, 2*time.Second)
		if got, want := l.traffic(), (Traffic{HandedOn: int64(joiner.held())}); got != want {
			t.Errorf("joining %d hosts took %+v, want %+v", hosts, got, want)
		}

		before, leaver := l.traffic(), joiner
		l.leave(leaver)
		l.settle(records, time.Second)
		if l.traffic() != before || leaver.traffic.HandedOn != int64(leaver.held()) || leaver.held() == 0 {
			t.Errorf("leaving %d hosts took %+v and %+v for %d entries", hosts, leaver.traffic, l.traffic(), leaver.held())
		}
	}
}

func TestManyJoinOneAtOnce(t *testing.T) {
	l := newLAN(t)
	l.form(1, settings(2, 16))
	records := l.fill(500)
	l.form(20, settings(2, 16))
	l.settle(records, 40*time.Second)
}

func TestALoneCopySurvivesRapidReplacement(t *testing.T) {
	l := newLAN(t)
	l.form(6, settings(1, 16))
	var records []bloomstore.Record
	for range 500 {
		r := l.record()
		r.Single = true
		records = append(records, r)
	}
	l.write(l.hosts[0], records...)
	l.lose = func(packet) bool { return l.random.IntN(50) == 0 }
	for range 30 {
		h := l.start(settings(1, 16))
		l.until("it has joined", 4*time.Second, h.Joined)
		l.leave(l.hosts[l.random.IntN(len(l.hosts))])
	}
	l.settle(records, 40*time.Second)
}

func TestAClusterThatStopsTogetherKeepsItsEntries(t *testing.T) {
	l := newLAN(t)
	l.form(10, settings(1, 16))
	records := l.fill(500)
	hosts := slices.Clone(l.hosts)
	for _, h := range hosts {
		h.Leave(l.now)
	}
	l.until("all have gone", time.Second, func() bool {
		return !slices.ContainsFunc(hosts, func(h *testHost) bool { gone, _ := h.Gone(); return !gone })
	})
	var copies int
	for _, h := range hosts {
		copies += h.held()
	}
	if copies != 2*len(records) {
		t.Errorf("%d copies of %d records", copies, len(records))
	}
}

func TestLeavingGoesRoundADeadSuccessor(t *testing.T) {
	l := newLAN(t)
	l.form(3, settings(1, 16))
	r := l.record()
	r.Single = true
	l.write(l.hosts[0], r)
	ranked := l.hosts[0].holders(r.Key, false)
	holder := l.byAddr[ranked[0].Addr]
	others := without(slices.Clone(l.hosts), holder)
	successor := bruteHolders([]*member{others[0].self, others[1].self}, 1, r.Key)[0]
	l.kill(l.byAddr[successor.Addr])
	l.leave(holder)
	if !l.hosts[0].has(r, l.now) {
		t.Error("the record was lost")
	}
}

func TestAHostThatWasAloneListsItsPeersUnderItsAddress(t *testing.T) {
	l := newLAN(t)
	first := l.start(settings(2, 4))
	r := l.record()
	r.Peer = netip.AddrPortFrom(netip.IPv4Unspecified(), 7)
	l.write(first, r)
	l.start(settings(2, 4))
	r.Peer = netip.AddrPortFrom(first.addr.Addr(), 7)
	l.settle([]bloomstore.Record{r}, 2*time.Second)
}

func TestAWriteThatOvertakesAHandOffIsNotDropped(t *testing.T) {
	l := newLAN(t)
	l.form(2, settings(1, 16))
	r := l.record()
	r.Single = true
	l.write(l.hosts[0], r)
	stray := l.hosts[0]
	if stray.has(r, l.now) {
		stray = l.hosts[1]
	}
	stray.Cluster.store(PeerEntry(r, nil), netip.Addr{})
	l.lose = func(p packet) bool {
		if kind(p.data[1]) == kindStore && r.TTL == time.Hour {
			r.Stamp, r.TTL = l.now, 2*time.Hour
			stray.Cluster.store(PeerEntry(r, nil), netip.Addr{})
		}
		return false
	}
	l.until("the stray is handed on", time.Minute, func() bool { return r.TTL != time.Hour })
	l.settle([]bloomstore.Record{r}, time.Minute)
}

func TestAWriteFollowsAHolderThatLeaves(t *testing.T) {
	l := newLAN(t)
	l.form(2, settings(1, 16))
	r := l.record()
	r.Single = true
	leaver := l.byAddr[l.hosts[0].holders(r.Key, true)[0].Addr]
	writer := without(slices.Clone(l.hosts), leaver)[0]
	leaver.Leave(l.now)
	l.write(writer, r)
	if !writer.has(r, l.now) {
		t.Error("it is not on the host that remains")
	}
}
