package seal

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func noon() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

func sealer(t testing.TB, seed byte, keys ...Key) *Sealer {
	t.Helper()
	s, err := New(keys, [32]byte{seed})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func opens(s *Sealer, datagram []byte, now time.Time) error {
	_, _, err := s.Open(bytes.Clone(datagram), now)
	return err
}

func TestRoundTrip(t *testing.T) {
	a, b := sealer(t, 1, Key{1}), sealer(t, 2, Key{1})
	for _, size := range []int{0, 1, 100, MaxPayload} {
		want := bytes.Repeat([]byte("d1:a"), size)[:size]
		buffer := append(make([]byte, 0, maxDatagram), want...)
		datagram := a.Seal(buffer[:0], buffer, noon())
		if len(datagram) != size+overhead || len(datagram) > maxDatagram || bytes.Contains(datagram, []byte("d1:a")) {
			t.Fatalf("%d bytes sealed as %q", size, datagram)
		}
		got, ahead, err := b.Open(datagram, noon().Add(-time.Minute))
		if err != nil || !bytes.Equal(got, want) || ahead.Round(time.Second) != time.Minute {
			t.Fatalf("%d bytes opened as %q, %v ahead, %v", size, got, ahead, err)
		}
	}
}

func TestTheVectorsOfTheManual(t *testing.T) {
	datagram, err := hex.DecodeString(strings.Repeat("00", nonceSize) + "f2619bd093d6ec538eda05953dfa0aec1e3cafc9b2c9020ed8f90cce5f009e75c1323d60")
	if err != nil {
		t.Fatal(err)
	}
	if payload, ahead, err := sealer(t, 1, Key{1}).Open(datagram, noon()); string(payload) != "ping" || ahead != 0 {
		t.Errorf("it opened as %q, %v ahead, %v", payload, ahead, err)
	}
	if got := (Key{1}).Fingerprint(); got != "f4c3274396b048d6" {
		t.Errorf("the fingerprint is %s", got)
	}
}

func TestAnyChangeIsForeign(t *testing.T) {
	b := sealer(t, 2, Key{1})
	datagram := sealer(t, 1, Key{1}).Seal(nil, []byte("payload"), noon())
	for i := range datagram {
		flipped := bytes.Clone(datagram)
		flipped[i] ^= 1
		for _, changed := range [][]byte{flipped, datagram[:i]} {
			if err := opens(b, changed, noon()); !errors.Is(err, ErrForeign) {
				t.Fatalf("changed at byte %d: %v", i, err)
			}
		}
	}
	if err := opens(b, datagram, noon()); err != nil {
		t.Fatalf("the forgeries spoiled the original: %v", err)
	}
}

func TestFirstKeySealsAndAllOpen(t *testing.T) {
	old, next := Key{1}, Key{2}
	datagram := sealer(t, 1, next, old).Seal(nil, nil, noon())
	if err := opens(sealer(t, 2, old, next), datagram, noon()); err != nil {
		t.Error(err)
	}
	if err := opens(sealer(t, 2, old), datagram, noon()); !errors.Is(err, ErrForeign) {
		t.Errorf("without the sealing key: %v", err)
	}
	s := sealer(t, 2, next)
	if err := s.SetKeys(nil); err == nil {
		t.Error("an empty list was accepted")
	}
	if err := opens(s, datagram, noon()); err != nil {
		t.Errorf("after a refused change: %v", err)
	}
}

func TestADatagramOpensOnceEver(t *testing.T) {
	a, b := sealer(t, 1, Key{1}), sealer(t, 2, Key{1})
	datagram := a.Seal(nil, nil, noon())
	if err := opens(a, datagram, noon()); !errors.Is(err, ErrOwn) {
		t.Errorf("sent back to its sender: %v", err)
	}
	if err := opens(b, datagram, noon().Add(-MaxSkew)); err != nil {
		t.Fatal(err)
	}
	for after := -MaxSkew; after < 2*MaxSkew; after += time.Second {
		want := ErrReplayed
		if after > MaxSkew {
			want = ErrStale
		}
		if err := opens(b, datagram, noon().Add(after)); !errors.Is(err, want) {
			t.Fatalf("after %v: %v, want %v", after, err, want)
		}
	}
}

func TestReorderingIsNotReplay(t *testing.T) {
	a, b := sealer(t, 1, Key{1}), sealer(t, 2, Key{1})
	var datagrams [][]byte
	for i := range maxRecent {
		datagram := a.Seal(nil, nil, noon().Add(time.Duration(i/4)*time.Millisecond))
		datagrams = append(datagrams, datagram, datagram)
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(datagrams), func(i, j int) { datagrams[i], datagrams[j] = datagrams[j], datagrams[i] })
	seen := map[string]bool{}
	for _, datagram := range datagrams {
		if err := opens(b, datagram, noon()); (err != nil) != seen[string(datagram)] {
			t.Fatalf("seen before: %v, yet opening gave %v", seen[string(datagram)], err)
		}
		seen[string(datagram)] = true
	}
}

func TestAClockSetBackDoesNotSilenceTheSender(t *testing.T) {
	a, b := sealer(t, 1, Key{1}), sealer(t, 2, Key{1})
	a.Seal(nil, nil, noon().Add(time.Hour))
	if err := opens(b, a.Seal(nil, nil, noon()), noon()); err != nil {
		t.Fatal(err)
	}
}

func TestSendersAreBoundedAndForgotten(t *testing.T) {
	var s senders
	clock := noon().UnixNano()
	for i := range session(MaxSenders) {
		if err := s.admit(i, clock, clock); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.admit(MaxSenders, clock, clock); !errors.Is(err, ErrCrowded) {
		t.Fatalf("past the limit: %v", err)
	}
	if err := s.admit(0, clock+1, clock); err != nil {
		t.Fatalf("a known sender, with the table full: %v", err)
	}
	clock += int64(MaxSkew + time.Second)
	if err := s.admit(MaxSenders, clock, clock); err != nil || len(s.windows) != 1 {
		t.Fatalf("later: %v, with %d remembered", err, len(s.windows))
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	want := []Key{NewKey(), NewKey()}
	clean := want[0].Line() + want[1].Line()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":      clean,
		"no newline": strings.TrimSpace(clean),
		"CRLF":       strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":         strings.ReplaceAll("# ours\n"+clean, "\n", "\r"),
		"BOM":        "\ufeff" + clean,
		"UTF-16":     utf16,
		"comments":   "# ours\n\n  " + strings.ReplaceAll(clean, "\n", " # note\n"),
		"repeated":   clean + clean,
	} {
		if got, err := ReadKeys(strings.NewReader(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}

func TestBadKeyFiles(t *testing.T) {
	good := Key{0xab, 0xcd, 0xef, 0x12}.Line()
	var many strings.Builder
	for range maxKeys + 1 {
		many.WriteString(NewKey().Line())
	}
	for text, want := range map[string]string{
		"":                                  "no key",
		"# only this\n":                     "no key",
		good + good[:len(good)-3]:           "line 2",
		strings.TrimPrefix(good, keyPrefix): "line 1",
		Key{}.Line():                        "zeros",
		many.String():                       "limit is 8",
		strings.Repeat("\n", maxFileSize+1): "too large",
	} {
		_, err := ReadKeys(strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "abcdef12") {
			t.Errorf("%.40q: %v, want %q", text, err, want)
		}
	}
}

func TestAKeyNeverPrints(t *testing.T) {
	key := NewKey()
	for _, verb := range []string{"%v", "%s", "%x", "%d", "%#v"} {
		if got := fmt.Sprintf(verb, key); got != key.Fingerprint() {
			t.Errorf("%s gave %s", verb, got)
		}
	}
	if got, err := json.Marshal(key); err != nil || string(got) != `"`+key.Fingerprint()+`"` {
		t.Errorf("JSON gave %s, %v", got, err)
	}
}

func FuzzOpen(f *testing.F) {
	genuine := sealer(f, 1, Key{1}).Seal(nil, []byte("payload"), noon())
	f.Add(genuine)
	f.Add([]byte("d1:ad2:id20:abcdefghij0123456789e1:q4:ping1:t2:aa1:y1:qe"))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if err := opens(sealer(t, 2, Key{2}, Key{1}), datagram, noon()); (err == nil) != bytes.Equal(datagram, genuine) {
			t.Fatalf("%x: %v", datagram, err)
		}
	})
}

func FuzzReadKeys(f *testing.F) {
	f.Add("# ours\r\n" + Key{1}.Line())
	f.Fuzz(func(t *testing.T, text string) {
		if keys, err := ReadKeys(strings.NewReader(text)); err == nil && CheckKeys(keys) != nil {
			t.Fatalf("%q gave unusable keys", text)
		}
	})
}

// BenchmarkSealAndOpen is what the envelope adds to answering one query.
func BenchmarkSealAndOpen(b *testing.B) {
	from, to := sealer(b, 1, Key{1}), sealer(b, 2, Key{1})
	payload, buffer, now := make([]byte, 110), make([]byte, 0, maxDatagram), noon()
	b.ReportAllocs()
	for b.Loop() {
		if _, _, err := to.Open(from.Seal(buffer, payload, now), now); err != nil {
			b.Fatal(err)
		}
	}
}
