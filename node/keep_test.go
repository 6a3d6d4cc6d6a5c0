package node_test

import (
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
)

func announcements(count int) (all []node.Announcement) {
	for i := range count {
		all = append(all, numbered(i))
	}
	return all
}

func TestKeptKeysAreSortedSpreadAndNeverLapse(t *testing.T) {
	const keys, period = 150, 15 * time.Minute
	s := newStage(t, 1, 3, node.Config{Private: true, Single: true})
	h := s.visitor()
	s.wantReady(h, time.Second)
	start, last := s.Now(), map[node.ID]time.Time{}
	var order []node.ID
	var perMinute [61]int
	s.tapQueries(h, func(_ netip.AddrPort, q *krpc.Message) {
		key := q.InfoHash.Value
		before, renewal := last[key]
		if q.Method != krpc.GetPeers || renewal && s.Now().Sub(before) < time.Second {
			return
		}
		if !renewal {
			order = append(order, key)
		} else if s.Now().Sub(before) > period*4/3 {
			t.Errorf("%s was renewed after %v", key, s.Now().Sub(before))
		}
		last[key] = s.Now()
		perMinute[s.Now().Sub(start)/time.Minute]++
	})
	s.must(h.Keep(announcements(keys)...))
	s.Sleep(time.Hour)
	if len(order) != keys || !slices.IsSortedFunc(order, node.ID.Compare) {
		t.Errorf("the first round took %d keys, in the order %v", len(order), order)
	}
	if settled := perMinute[30:60]; slices.Min(settled) == 0 || slices.Max(settled) > 2*keys/15 {
		t.Errorf("renewals by minute: %v", perMinute)
	}
	for _, a := range announcements(keys) {
		s.wantPeer(s.hosts[0], h, a)
	}
}

func TestTheRateWarningNamesARateThatSuffices(t *testing.T) {
	s := newStage(t, 1, 4, node.Config{Private: true})
	run := func(rate int) []string {
		log := new(warnings)
		h := s.startFrom(node.Config{Private: true, ReadOnly: true, Rate: rate, Logger: log.logger()}, s.hosts[0].Addr())
		defer h.Kill()
		s.must(h.Keep(announcements(400)...))
		s.Sleep(15 * time.Minute)
		if behind := slices.ContainsFunc(h.Announcements(), func(k node.Kept) bool { return k.Last.Copies == 0 }); behind != (len(log.lines) > 0) {
			t.Errorf("at %d a second: behind %t, with warnings %q", rate, behind, log.lines)
		}
		return log.lines
	}
	lines := run(2)
	if len(lines) != 1 {
		t.Fatalf("warnings: %q", lines)
	}
	needed, err := strconv.Atoi(regexp.MustCompile(`.*needed=|\n`).ReplaceAllString(lines[0], ""))
	if s.must(err); len(run(needed)) > 0 {
		t.Errorf("the rate that it named, %d, does not suffice", needed)
	}
}

func TestAWithdrawnAnnouncementIsLeftToExpire(t *testing.T) {
	s := newStage(t, 1, 3, node.Config{Private: true})
	h, stays, goes, running := s.hosts[0], numbered(0), numbered(1), numbered(2)
	s.must(h.Keep(stays, goes, running))
	s.must(h.Withdraw(t.Context(), running.InfoHash))
	_, err := h.Announced(t.Context(), goes.InfoHash)
	s.must(err)
	s.must(h.Withdraw(t.Context(), goes.InfoHash))
	if err := h.Withdraw(t.Context(), goes.InfoHash); !errors.Is(err, node.ErrNotKept) {
		t.Errorf("withdrawing it again: %v", err)
	}
	s.Sleep(31 * time.Minute)
	if peers := append(s.peersOf(s.hosts[1], goes.InfoHash), s.peersOf(s.hosts[1], running.InfoHash)...); len(peers) > 0 {
		t.Errorf("still listed: %v", peers)
	}
	s.wantPeer(s.hosts[1], h, stays)
}

func TestWhatIsKeptAloneSpreadsWhenCompanyComes(t *testing.T) {
	s, a := emptyStage(t), numbered(0)
	first := s.launch(node.Config{Private: true})
	s.must(first.Keep(a))
	s.Sleep(time.Minute)
	second := s.startFrom(node.Config{Private: true}, first.Addr())
	s.Sleep(time.Second)
	first.Kill()
	s.wantPeer(second, first, a)
}

func TestEndlessLookupsDoNotMakeKeptKeysLapse(t *testing.T) {
	s := newStage(t, 1, 4, node.Config{Private: true})
	h := s.startFrom(node.Config{Private: true, ReadOnly: true, Rate: 5}, s.hosts[0].Addr())
	s.must(h.Keep(announcements(5)...))
	s.Sleep(time.Minute)
	for range 20 {
		s.Go(func() {
			for h.Running() {
				_ = lookupError(t.Context(), h.Node, node.ID{})
			}
		})
	}
	for range 6 {
		s.Sleep(10 * time.Minute)
		for _, a := range announcements(5) {
			s.wantPeer(s.hosts[0], h, a)
		}
	}
}

func TestKeysThatStockNodesCannotTakeInTimeCostAWarning(t *testing.T) {
	s, log := emptyStage(t), new(warnings)
	h := s.startFrom(node.Config{Private: true, ReadOnly: true, Logger: log.logger()}, s.puppet("10.0.0.1:1").Addr)
	s.must(h.Keep(announcements(1000)...))
	if s.Sleep(20 * time.Minute); len(log.lines) != 1 {
		t.Errorf("warnings: %q", log.lines)
	}
}
