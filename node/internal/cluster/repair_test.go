package cluster

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
)

func TestRepairSendsLittleMoreThanIsMissing(t *testing.T) {
	l := newLAN(t)
	l.form(20, settings(4, 16))
	records := l.fill(3000)
	config, lost := l.hosts[5].config, l.hosts[5].held()
	l.kill(l.hosts[5])
	l.start(config) // too soon for anyone to have missed it
	l.settle(records, 40*time.Second)
	if got := l.traffic(); got.HandedOn != 0 || got.Repaired > int64(lost)*11/10 {
		t.Errorf("%+v to replace %d entries", got, lost)
	}
}

func TestALostPlacementIsRebuiltFromItsTwin(t *testing.T) {
	l := newLAN(t)
	l.form(12, settings(3, 16))
	records := l.fill(100)
	for _, r := range records {
		for _, holder := range l.hosts[0].holders(r.Key, true) {
			l.byAddr[holder.Addr].store.Remove(r.Key, r.Peer)
		}
	}
	l.settle(records, 40*time.Second)
}

func TestRepairSpreadsAWithdrawalAndNeverUndoesIt(t *testing.T) {
	l := newLAN(t)
	l.form(4, settings(2, 16))
	r := l.fill(1)[0]
	l.run(time.Second)
	r.Withdrawn, r.Stamp = true, l.now
	l.hosts[2].Cluster.store(PeerEntry(r, nil), l.hosts[0].addr.Addr())
	l.settle([]bloomstore.Record{r}, 30*time.Second)
	l.run(time.Minute)
	if !l.placed([]bloomstore.Record{r}) {
		t.Error("it did not last")
	}
}

func TestAStrayEntryGoesHome(t *testing.T) {
	l := newLAN(t)
	l.form(8, settings(1, 16))
	r := l.record()
	for _, h := range l.hosts {
		if holders := h.holders(r.Key, false); !holders[0].Self && !holders[1].Self {
			h.Cluster.store(PeerEntry(r, nil), h.addr.Addr())
			break
		}
	}
	l.settle([]bloomstore.Record{r}, time.Minute)
}

func TestRenewalsCauseNoRepair(t *testing.T) {
	l := newLAN(t)
	l.form(6, settings(2, 16))
	records := l.fill(2000)
	var summaries int
	l.lose = func(p packet) bool {
		if kind(p.data[1]) == kindSummary {
			summaries += len(p.data)
		}
		return false
	}
	for i := range 2 * len(records) {
		r := records[i%len(records)]
		r.Stamp = l.now
		l.hosts[i%6].Write(PeerEntry(r, nil), l.now, func([]Holder, error) {})
		l.run(10 * step)
	}
	if got := l.traffic().Repaired; got > 100 || summaries/6/200 > 500 {
		t.Errorf("%d entries were sent again, and %d bytes of summaries in 200 s", got, summaries)
	}
}

func TestAWriteFromASlowClockSaysSo(t *testing.T) {
	l := newLAN(t)
	l.form(2, settings(2, 4))
	r := l.record()
	r.Stamp, r.TTL = l.now.Add(-time.Minute), 30*time.Second
	var failure error
	l.hosts[0].Write(PeerEntry(r, nil), l.now, func(_ []Holder, err error) { failure = err })
	l.run(time.Second)
	if failure == nil || !strings.Contains(failure.Error(), "clocks") {
		t.Errorf("the write gave %v", failure)
	}
}

func TestASummaryHidesFewAndNeverTheSameTwice(t *testing.T) {
	l := newLAN(t)
	const entries = 20_000
	first, second := newSummary(1, slotSet{}, false, entries), newSummary(2, slotSet{}, false, entries)
	encoded := func() []byte { e := PeerEntry(l.record(), nil); return e.append(nil) }
	for range entries {
		e := encoded()
		first.probe(e, true)
		second.probe(e, true)
		if !first.probe(e, false) {
			t.Fatal("an entry that was added is absent")
		}
	}
	var once, twice int
	for range entries {
		if e := encoded(); first.probe(e, false) {
			if once++; second.probe(e, false) {
				twice++
			}
		}
	}
	if once == 0 || once > entries/800 || twice > 0 {
		t.Errorf("of %d missing entries, %d passed once and %d twice", entries, once, twice)
	}
}

func TestAWithdrawalOutlastsALongerListing(t *testing.T) {
	l := newLAN(t)
	l.form(3, settings(2, 4))
	listing := l.fill(1)[0]
	absent := l.hosts[2]
	l.lose = func(p packet) bool { return p.from == absent.addr || p.to == absent.addr }
	l.run(30 * time.Second)
	withdrawal := listing
	withdrawal.Withdrawn, withdrawal.Stamp, withdrawal.TTL = true, l.now, 5*time.Second
	l.write(l.hosts[0], withdrawal)
	l.run(10 * time.Second)
	l.lose = func(packet) bool { return false }
	withdrawal.TTL = listing.TTL - withdrawal.Stamp.Sub(listing.Stamp).Truncate(time.Second)
	l.settle([]bloomstore.Record{withdrawal}, time.Minute)
}

func TestAWriteThatAFasterClockContradictsSaysSo(t *testing.T) {
	l := newLAN(t)
	l.form(2, settings(2, 4))
	for _, withdrawn := range []bool{false, true} {
		first := l.record()
		second := first
		first.Stamp, first.Withdrawn, second.Withdrawn = l.now.Add(time.Second), !withdrawn, withdrawn
		l.write(l.hosts[0], first)
		var failure error
		l.hosts[1].Write(PeerEntry(second, nil), l.now, func(_ []Holder, err error) { failure = err })
		l.run(time.Second)
		if !errors.Is(failure, ErrOutbid) || !l.hosts[1].has(first, l.now) {
			t.Errorf("withdrawn %v: the write gave %v", withdrawn, failure)
		}
	}
}

// A fullShelf declines all listings.
type fullShelf struct{ Shelf }

func (s fullShelf) Merge(e Entry, from netip.Addr, now time.Time) (bool, error) {
	if r, _ := peerRecord(e); !r.Withdrawn {
		return false, bloomstore.ErrFull
	}
	return s.Shelf.Merge(e, from, now)
}

func TestAFullHostLearnsOfAWithdrawalThatItMissed(t *testing.T) {
	l := newLAN(t)
	l.form(2, settings(2, 4))
	r, roomy, crammed := l.fill(1)[0], l.hosts[0], l.hosts[1]
	crammed.config.Shelves[0] = fullShelf{crammed.config.Shelves[0]}
	r.Withdrawn, r.Stamp = true, l.now
	roomy.Cluster.store(PeerEntry(r, nil), netip.Addr{})
	l.until("the full host has it", 2*restWhenFull, func() bool {
		l.fill(1)
		return crammed.has(r, l.now)
	})
}

func TestAFullNewcomerLosesNothingAndIsNotPestered(t *testing.T) {
	l := newLAN(t)
	l.form(2, settings(1, 16))
	records := make([]bloomstore.Record, 300)
	for i := range records {
		records[i] = l.record()
		records[i].Single = true
	}
	l.write(l.hosts[0], records...)
	crammed := l.start(settings(1, 16))
	crammed.config.Shelves[0] = fullShelf{crammed.config.Shelves[0]}
	l.run(roundEvery / 2)
	share := l.traffic().HandedOn
	l.run(3 * restWhenFull)
	if sent := l.traffic().HandedOn; share == 0 || sent > 5*share {
		t.Errorf("its share of %d entries was offered as %d", share, sent)
	}
	l.kill(crammed)
	l.settle(records, time.Minute)
}
