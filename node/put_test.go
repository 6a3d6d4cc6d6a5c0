package node_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func (s *stage) publish(h *simnet.Host, d node.Draft) node.Item {
	s.Helper()
	item, _, err := h.Publish(s.Context(), d)
	s.must(err)
	return item
}

func (s *stage) wantItem(h *simnet.Host, want node.Item) {
	s.Helper()
	got, err := h.Get(s.Context(), node.ItemRef{Hash: want.Hash(), Key: want.Key, Salt: want.Salt})
	if err != nil || got.Item != want || !got.From.Addr.IsValid() {
		s.Fatalf("got seq %d, %.20q from %v, %v; want seq %d, %.20q", got.Seq, got.Value.Bencoded(), got.From, err, want.Seq, want.Value.Bencoded())
	}
}

func TestItemsComeBack(t *testing.T) {
	for _, size := range []int{1, 2, 3, 9, 60} {
		t.Run(fmt.Sprint(size, " hosts"), func(t *testing.T) {
			s := newStage(t, 1, size, node.Config{Private: true}, simnet.DualStack())
			writers := []*simnet.Host{s.hosts[0], s.visitor(simnet.DualStack()), s.visitor(simnet.IPv6())}
			for i, w := range writers {
				for _, d := range []node.Draft{
					{Value: textValue(strings.Repeat(string(rune(i)), node.MaxBytes))},
					{Value: node.BencodedValue([]byte("d1:ali1ei2eee"))},
					{Value: textValue(""), Key: signingKey(1)},
					{Value: textValue(fmt.Sprint(i)), Key: signingKey(1), Salt: "salt"},
				} {
					item := s.publish(w, d)
					if item.Mutable() && item.Seq != int64(i+1) {
						t.Fatalf("writer %d took seq %d", i, item.Seq)
					}
					s.wantItem(writers[1], item)
				}
			}
		})
	}
}

func TestGetTellsAbsenceFromSilence(t *testing.T) {
	s := newStage(t, 1, 20, node.Config{})
	reader := s.visitor()
	salted := s.publish(s.hosts[0], node.Draft{Value: textValue("x"), Key: signingKey(1), Salt: "salt"})
	if got, err := reader.Get(t.Context(), node.ItemRef{Hash: salted.Hash(), Salt: "salt"}); err != nil || got.Item != salted {
		t.Errorf("by hash and salt: %v", err)
	}
	if _, err := reader.Get(t.Context(), node.ItemRef{Hash: salted.Hash()}); !errors.Is(err, node.ErrNotFound) || !strings.Contains(err.Error(), "salt") {
		t.Errorf("without its salt: %v", err)
	}
	s.SetLoss(1)
	if _, err := reader.Get(t.Context(), node.ItemRef{Hash: node.ID{1}}); !errors.Is(err, node.ErrUnreachable) {
		t.Errorf("cut off: %v", err)
	}
}

func TestReaderTakesTheHighestValidSeq(t *testing.T) {
	s := newStage(t, 2, 40, node.Config{})
	old := s.publish(s.hosts[0], node.Draft{Value: textValue("old"), Key: signingKey(1), Salt: "salt"})
	immutable := s.publish(s.hosts[0], node.Draft{Value: textValue("true")})
	holders := s.closest(old.Hash())
	s.impersonate(holders[0], func(m *krpc.Message) { m.Seq.Value = 99 })
	other := putArguments(node.Sign(signingKey(2), "salt", 99, textValue("another's")), nil)
	s.impersonate(holders[1], func(m *krpc.Message) {
		m.Value, m.Key, m.Signature, m.Seq = other.Value, other.Key, other.Signature, other.Seq
	})
	for i, h := range holders[2:8] { // each is quick or slow in its turn
		newer := node.Sign(signingKey(1), "salt", int64(i+2), textValue("new"))
		s.prompter().put(h, newer, nil)
		s.wantItem(s.visitor(), newer)
	}
	for _, h := range s.closest(immutable.Hash())[:7] {
		if h != holders[0] && h != holders[1] {
			s.impersonate(h, func(m *krpc.Message) { m.Value = []byte("5:false") })
		}
	}
	s.wantItem(s.visitor(), immutable)
}

func TestStaleWritesConflict(t *testing.T) {
	s := newStage(t, 3, 30, node.Config{})
	key, w := signingKey(1), s.visitor()
	s.publish(w, node.Draft{Value: textValue("four"), Key: key, Seq: new(int64(4))})
	// Most holders miss an update, and must not stand in the way of the next.
	five := node.Sign(key, "", 5, textValue("five"))
	s.prompter().put(s.closest(five.Hash())[3], five, nil)
	for _, d := range []node.Draft{{Seq: new(int64(4))}, {Seq: new(int64(5))}, {CAS: new(int64(4))}, {CAS: new(int64(6))}} {
		d.Value, d.Key = textValue("stale"), key
		if _, _, err := w.Publish(t.Context(), d); !errors.Is(err, node.ErrConflict) {
			t.Errorf("%+v: %v", d, err)
		}
	}
	s.wantItem(w, five)
	six, receipt, err := w.Publish(t.Context(), node.Draft{Value: textValue("six"), Key: key})
	if err != nil || six.Seq != 6 || len(receipt.Holders) != 8 {
		t.Errorf("seq %d on %d hosts: %v", six.Seq, len(receipt.Holders), err)
	}
}

// race has two writers replace one seq at once, and counts how many races had
// no winner, one, and two. In every third their items are the very same.
func (s *stage) race(rounds int, a, b *simnet.Host) (winners [3]int) {
	for round := range rounds {
		salt := fmt.Sprint(a.Addr(), b.Addr(), round)
		cas := int64(0)
		if round%2 == 0 { // or else they race to be the first
			first, _, _ := a.Publish(s.Context(), node.Draft{Value: textValue("first"), Key: signingKey(1), Salt: salt, Seq: new(int64(1))})
			cas = first.Seq
		}
		var won []node.Item
		for i, h := range []*simnet.Host{a, b} {
			s.Go(func() {
				item := node.Sign(signingKey(1), salt, cas+1, textValue(fmt.Sprint(i*(round%3))))
				if _, err := h.Put(s.Context(), item, &cas); err == nil {
					won = append(won, item)
				} else if !errors.Is(err, node.ErrConflict) && !errors.Is(err, node.ErrNotStored) {
					s.Error(err)
				}
			})
		}
		s.Wait()
		if winners[len(won)]++; len(won) == 1 {
			s.wantItem(b, won[0])
		}
		s.Sleep(10 * time.Second)
	}
	return winners
}

func TestRaceHasAtMostOneWinner(t *testing.T) {
	for _, size := range []int{1, 3, 9, 100} {
		s := newStage(t, 4, size, node.Config{})
		if size > 3 {
			s.SetLoss(0.05)
		}
		visitor := s.visitor()
		for _, pair := range [][2]*simnet.Host{{visitor, s.visitor()}, {s.hosts[0], s.hosts[size-1]}, {visitor, visitor}} {
			if winners := s.race(12, pair[0], pair[1]); winners[2] > 0 || winners[1] < 4 {
				t.Errorf("%d hosts: races with 0, 1 and 2 winners: %v", size, winners)
			}
		}
	}
}

func BenchmarkRace(b *testing.B) {
	for b.Loop() {
		s := newStage(b, 1, 1000, node.Config{})
		s.SetLoss(0.05)
		for _, h := range s.hosts[800:] {
			h.Kill()
		}
		for i, races := range s.race(1000, s.visitor(), s.visitor()) {
			b.ReportMetric(float64(races), fmt.Sprintf("races-won-by-%d", i))
		}
	}
}

func TestKeptItemLivesUntilWithdrawn(t *testing.T) {
	s := newStage(t, 5, 12, node.Config{})
	owner, item := s.visitor(), node.Sign(signingKey(1), "", 2, textValue("kept"))
	s.must(owner.KeepItem(node.Sign(signingKey(1), "", 1, textValue("replaced"))))
	s.must(owner.KeepItem(item))
	if err := owner.KeepItem(node.Sign(signingKey(1), "", 2, textValue("rival"))); !errors.Is(err, node.ErrConflict) {
		t.Errorf("keeping another value of the same seq: %v", err)
	}
	s.Sleep(5 * time.Hour)
	s.wantItem(s.hosts[0], item)
	if kept := owner.Items(); len(kept) != 1 || kept[0].Item != item || kept[0].Last.Copies != 8 {
		t.Errorf("kept: %+v", kept)
	}

	s.must(owner.WithdrawItem(t.Context(), item.Hash()))
	if err := owner.WithdrawItem(t.Context(), item.Hash()); !errors.Is(err, node.ErrNotKept) {
		t.Errorf("withdrawing again: %v", err)
	}
	s.Sleep(2*time.Hour + time.Minute)
	if _, err := s.hosts[0].Get(t.Context(), node.ItemRef{Key: item.Key}); !errors.Is(err, node.ErrNotFound) {
		t.Errorf("two hours after its withdrawal: %v", err)
	}
}

func TestKeptItemSurvivesRestartsAndFollowsUpdates(t *testing.T) {
	s, dir := newStage(t, 6, 10, node.Config{}), t.TempDir()
	var owner *simnet.Host
	restart := func() {
		if owner != nil {
			owner.Kill()
			s.must(owner.Close())
		}
		var err error
		owner, err = s.Start(node.Config{Bootstrap: []string{simnet.Router}, StateDir: dir})
		s.must(err)
	}
	restart()
	plain, withdrawn := node.Item{Value: node.BencodedValue([]byte("li1ee"))}, node.Item{Value: textValue("withdrawn")}
	for _, item := range []node.Item{plain, withdrawn, node.Sign(signingKey(1), "salt", 1, textValue("old"))} {
		s.must(owner.KeepItem(item))
	}
	s.must(owner.WithdrawItem(t.Context(), withdrawn.Hash()))
	restart()
	s.Sleep(time.Minute)
	update := s.publish(s.visitor(), node.Draft{Value: textValue("new"), Key: signingKey(1), Salt: "salt"})
	s.Sleep(time.Hour)
	restart()
	s.Sleep(3 * time.Hour)
	s.wantItem(s.hosts[0], plain)
	s.wantItem(s.hosts[0], update)
	if kept := owner.Items(); len(kept) != 2 || update.Seq != 2 {
		t.Errorf("it keeps %d items, and the update took seq %d", len(kept), update.Seq)
	}
}

// The network has lost an item, and its keeper's next round is yet to come.
func TestAnUpdateOutranksWhatTheNodeKeeps(t *testing.T) {
	for _, s := range []*stage{newStage(t, 8, 3, node.Config{}), keyedStage(t, 3, 0)} {
		owner := s.visitor()
		s.must(owner.KeepItem(node.Sign(signingKey(1), "salt", 5, textValue("old"))))
		s.Sleep(time.Minute)
		for _, h := range s.hosts {
			h.Kill()
		}
		var err error
		s.hosts, err = s.Populate(3, s.config)
		s.must(err)
		s.Sleep(3 * time.Minute)
		if s.itemCopies() != 0 {
			t.Fatal("the item was not lost")
		}
		if _, err := owner.Put(t.Context(), node.Sign(signingKey(1), "salt", 1, textValue("new")), nil); !errors.Is(err, node.ErrConflict) {
			t.Errorf("a put that the next round would undo: %v", err)
		}
		update := s.publish(owner, node.Draft{Value: textValue("new"), Key: signingKey(1), Salt: "salt"})
		s.Sleep(time.Hour)
		s.wantItem(s.hosts[0], update)
	}
}

func TestWriterMayBeTheOnlyHolder(t *testing.T) {
	s := newStage(t, 7, 3, node.Config{Replicas: 1})
	for _, h := range s.hosts {
		s.wantItem(s.visitor(), s.publish(h, node.Draft{Value: textValue(h.Addr().String()), Key: signingKey(1)}))
	}
}
