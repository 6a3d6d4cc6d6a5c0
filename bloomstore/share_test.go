package bloomstore

import (
	"errors"
	"net/netip"
	"testing"
	"time"
)

const smallLimit = 1 << 20

func TestFullStoreKeepsWhatItHas(t *testing.T) {
	s := New(Config{MemoryLimit: smallLimit})
	item := Item{Value: []byte("1:a"), Stamp: epoch}
	if err := s.PutItem(item, epoch); err != nil {
		t.Fatal(err)
	}
	n := addUntilRefused(t, s, ErrFull, func(i int) Record { return recordN(i, i, epoch) })
	if got := s.Stats(); got.Bytes > smallLimit || got.Bytes < smallLimit*99/100 || got.Keys != n {
		t.Errorf("Stats = %+v with %d keys", got, n)
	}

	later := epoch.Add(time.Minute)
	for i := range n {
		if !has(s, i, later) {
			t.Fatalf("key %d is lost", i)
		}
		mustAdd(t, s, recordN(i, i, later))
	}
	if err := s.PutItem(item, later); err != nil {
		t.Errorf("renewing an item: %v", err)
	}
	for _, target := range []int{0, 1} {
		if err := s.PutItem(Item{Target: keyN(target), Value: make([]byte, 1000), Stamp: later}, later); !errors.Is(err, ErrFull) {
			t.Errorf("a large item at %d: %v", target, err)
		}
	}
	if it, _ := s.Item(item.Target, later); string(it.Value) != "1:a" {
		t.Errorf("after a refusal the item is %q", it.Value)
	}
}

func TestOneSourceCannotTakeItAll(t *testing.T) {
	in64 := func(i int) netip.Addr {
		return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 14: byte(i >> 8), 15: byte(i)})
	}
	add := func(s *Store, key int, ip netip.Addr, now time.Time) error {
		_, err := s.Add(Record{Key: keyN(key), Peer: netip.AddrPortFrom(ip, 1), Stamp: now}, now)
		return err
	}
	put := func(s *Store, key, size int, now time.Time) error {
		return s.PutItem(Item{Target: keyN(key), Value: make([]byte, size), Stamp: now, Source: peerN(0).Addr()}, now)
	}
	for name, flood := range map[string]func(s *Store, i int, now time.Time) error{
		"one IP":  func(s *Store, i int, now time.Time) error { return add(s, i, peerN(0).Addr(), now) },
		"one /64": func(s *Store, i int, now time.Time) error { return add(s, i, in64(i), now) },
		"items":   func(s *Store, i int, now time.Time) error { return put(s, i, 500, now) },
		"items that grow": func(s *Store, i int, now time.Time) error {
			if i < 2000 {
				return put(s, i, 1, now)
			}
			return put(s, i-2000, 1000, now)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := New(Config{MemoryLimit: smallLimit})
			var taken [2]int
			for round := range taken {
				now := epoch.Add(time.Duration(round) * time.Hour)
				var err error
				for ; err == nil; taken[round]++ {
					err = flood(s, taken[round], now)
				}
				if used := s.Stats().Bytes * 100 / smallLimit; !errors.Is(err, ErrShare) || used < 75 || used > 76 {
					t.Fatalf("stopped at %d%% by %v", used, err)
				}
				mustAdd(t, s, recordN(0, 1, now))
				drain(s, now)
			}
			if taken[0] != taken[1] {
				t.Errorf("took %d, and %d once those had expired", taken[0], taken[1])
			}
		})
	}
}

func TestChargesSurviveRenewalsAndAreRefunded(t *testing.T) {
	s := New(Config{MemoryLimit: smallLimit})
	n := addUntilRefused(t, s, ErrShare, func(i int) Record { return recordN(i, 0, epoch) })
	// The last keys were charged. One stays lone, and one becomes a swarm.
	mustAdd(t, s, recordN(n-2, 1, epoch))
	for _, r := range []Record{recordN(n-1, 0, epoch), recordN(n-2, 0, epoch), recordN(n-2, 1, epoch)} {
		if changed, err := s.Add(r, epoch); changed || err != nil {
			t.Errorf("a repeat gave %v, %v", changed, err)
		}
		r.Seed = true
		mustAdd(t, s, r)
		r.Stamp = r.Stamp.Add(time.Minute)
		mustAdd(t, s, r)
	}
	if drain(s, epoch); *s.shares.accounts != [accountCount]int64{} {
		t.Error("an empty store still charges someone")
	}
}
