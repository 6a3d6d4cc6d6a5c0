package state

import (
	"bytes"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/contacts"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The files in testdata/v1 were written by the first release, and are never
// written again. These are their contents.
const fixtures = "testdata/v1"

func fixtureIdentities() []Identity {
	return []Identity{
		{ID: kbucket.ID{1, 2, 3}, Addr: netip.MustParseAddrPort("0.0.0.0:6881")},
		{ID: kbucket.ID{19: 4}, Addr: netip.MustParseAddrPort("[2001:db8::1]:65535")},
	}
}

func fixtureContacts() []contacts.Entry {
	return []contacts.Entry{
		{Contact: kbucket.Contact{ID: kbucket.ID{5}, Addr: netip.MustParseAddrPort("192.0.2.1:1")}, Seen: time.Unix(1_800_000_000, 0)},
		{Contact: fixtureIdentities()[1], RTT: 83 * time.Millisecond, Seen: time.Unix(1_800_000_001, 0), Silences: 2},
	}
}

func fixturePeers() []bloomstore.Record {
	stamp := time.UnixMilli(1_800_000_000_123)
	return []bloomstore.Record{
		{Key: kbucket.ID{6}, Peer: netip.MustParseAddrPort("192.0.2.2:51413"), Stamp: stamp, TTL: 30 * time.Minute, Seed: true},
		{Key: kbucket.ID{6}, Peer: netip.MustParseAddrPort("[2001:db8::2]:2"), Stamp: stamp, TTL: 720 * time.Hour, Withdrawn: true},
		{Key: kbucket.ID{7}, Peer: netip.MustParseAddrPort("[::]:3"), Stamp: stamp, TTL: time.Second, Single: true},
	}
}

func fixtureItems() []bloomstore.Item {
	stamp := time.UnixMilli(1_800_000_000_456)
	return []bloomstore.Item{
		{Target: kbucket.ID{8}, Value: []byte("5:hello"), Stamp: stamp, TTL: 2 * time.Hour},
		{
			Target: kbucket.ID{9}, Value: []byte("i7e"), Stamp: stamp, TTL: time.Hour, Source: netip.MustParseAddr("192.0.2.3"),
			Mutable: true, PublicKey: [32]byte{1, 31: 2}, Signature: [64]byte{3, 63: 4}, Salt: []byte("salt"), Seq: 1 << 40,
		},
	}
}

func listed[T any](records []T) Source[T] {
	return func(add func(T)) bool {
		for _, r := range records {
			add(r)
		}
		return false
	}
}

func encoded[T any](t testing.TB, f format[T], records []T) []byte {
	var file bytes.Buffer
	cache := newCache("", f)
	must(t, cache.encode(&file, listed(records)))
	return file.Bytes()
}

func fixture(t testing.TB, name string) []byte {
	file, err := os.ReadFile(filepath.Join(fixtures, name))
	must(t, err)
	return file
}

func checkFormat[T any](t *testing.T, f format[T], want []T) {
	file := fixture(t, f.name)
	var got []T
	must(t, f.decode(bytes.NewReader(file), func(batch []T) {
		if got = batch; !reflect.DeepEqual(got, want) {
			t.Errorf("%s holds\n%+v, want\n%+v", f.name, got, want)
		}
	}))
	if got == nil || !bytes.Equal(encoded(t, f, want), file) {
		t.Errorf("%s is no longer read and written as version 1 was", f.name)
	}
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 0x10
		zeroed := append(slices.Clone(file[:i]), make([]byte, len(file)-i)...)
		for _, bad := range [][]byte{flipped, zeroed, file[:i]} {
			if err := f.decode(bytes.NewReader(bad), func([]T) {}); !errors.Is(err, errDamaged) && !errors.Is(err, errNewer) {
				t.Fatalf("%s, damaged at byte %d: %v", f.name, i, err)
			}
		}
	}
}

func TestCachesOfVersion1AreReadAndAnyDamageIsSeen(t *testing.T) {
	checkFormat(t, identityFormat(), fixtureIdentities())
	checkFormat(t, contactFormat(), fixtureContacts())
	checkFormat(t, peerFormat(), fixturePeers())
	checkFormat(t, itemFormat(), fixtureItems())
}

func TestWhatComesBeforeDamageIsKept(t *testing.T) {
	const count = 10_000
	cache := newCache(t.TempDir(), peerFormat())
	must(t, cache.Save(listed(slices.Repeat(fixturePeers()[:1], count))))
	load := func() (n int, err error) {
		err = cache.Load(func(batch []bloomstore.Record) { n += len(batch) })
		return n, err
	}
	if n, err := load(); n != count || err != nil {
		t.Fatalf("loaded %d, %v", n, err)
	}
	must(t, os.Truncate(cache.path, cache.Size()/2))
	if n, err := load(); n < count/3 || n > count/2 || !errors.Is(err, errDamaged) {
		t.Errorf("loaded %d, %v", n, err)
	}
	if _, err := load(); err != nil {
		t.Errorf("reported twice: %v", err)
	}
}

func TestSavingMakesNoGarbage(t *testing.T) {
	cache, record := newCache(t.TempDir(), peerFormat()), fixturePeers()[0]
	allocations := testing.AllocsPerRun(1, func() {
		left := 300
		must(t, cache.Save(func(add func(bloomstore.Record)) bool {
			for range 1000 {
				add(record)
			}
			left--
			return left > 0
		}))
	})
	if allocations > 100 || cap(cache.buffer) > 4*maxFrame {
		t.Errorf("%v allocations, and a buffer of %d bytes", allocations, cap(cache.buffer))
	}
}

func TestSharedCacheIsNotReplacedUnseen(t *testing.T) {
	dir := t.TempDir()
	ours, theirs := newCache(dir, contactFormat()), newCache(dir, contactFormat())
	err := ours.Save(func(func(contacts.Entry)) bool {
		must(t, theirs.Save(listed(fixtureContacts())))
		return false
	})
	if !errors.Is(err, ErrOvertaken) {
		t.Fatalf("got %v", err)
	}
	var seen []contacts.Entry
	must(t, ours.Load(func(batch []contacts.Entry) { seen = append(seen, batch...) }))
	if len(seen) != len(fixtureContacts()) {
		t.Errorf("theirs has become %v", seen)
	}
	must(t, ours.Save(listed(seen)))
}

func TestAbandonedDraftsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	old, fresh := filepath.Join(dir, "contacts.draft1"), filepath.Join(dir, "contacts.draft2")
	must(t, errors.Join(os.WriteFile(old, nil, 0o600), os.WriteFile(fresh, nil, 0o600)))
	must(t, os.Chtimes(old, time.Time{}, time.Now().Add(-time.Hour)))
	cache := newCache(dir, contactFormat())
	must(t, cache.Save(listed(fixtureContacts())))
	if left, _ := filepath.Glob(filepath.Join(dir, "*")); !slices.Equal(left, []string{cache.path, fresh}) {
		t.Errorf("left %q", left)
	}
}

// fuzzFormat tries its input as a file, and as records, which a checksum would
// keep it from reaching. What is read must be written and read back the same.
func fuzzFormat[T any](f *testing.F, format format[T], seeds []T) {
	f.Add(fixture(f, format.name))
	for _, seed := range seeds {
		f.Add(format.append(nil, seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if err := format.decode(bytes.NewReader(input), func([]T) {}); err != nil && !errors.Is(err, errDamaged) && !errors.Is(err, errNewer) {
			t.Fatal(err)
		}
		r := reader{rest: input}
		if record := format.read(&r); !r.failed {
			r = reader{rest: format.append(nil, record)}
			if again := format.read(&r); r.failed || len(r.rest) > 0 || !reflect.DeepEqual(again, record) {
				t.Fatalf("%+v came back as %+v", record, again)
			}
		}
	})
}

func FuzzIdentities(f *testing.F) { fuzzFormat(f, identityFormat(), fixtureIdentities()) }
func FuzzContacts(f *testing.F)   { fuzzFormat(f, contactFormat(), fixtureContacts()) }
func FuzzPeers(f *testing.F)      { fuzzFormat(f, peerFormat(), fixturePeers()) }
func FuzzItems(f *testing.F)      { fuzzFormat(f, itemFormat(), fixtureItems()) }
