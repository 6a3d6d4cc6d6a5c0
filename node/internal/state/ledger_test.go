package state

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/twinkad/twinkad/kbucket"
)

type content map[kbucket.ID]string

func read(l *Ledger) (content, error) {
	all := content{}
	return all, l.Each(Announcements, func(key kbucket.ID, value []byte) bool {
		all[key] = string(value)
		return true
	})
}

// filledLedger writes enough for branch pages and a freelist.
func filledLedger(t testing.TB) (path string, want content) {
	path, want = filepath.Join(t.TempDir(), ledgerName), content{}
	l, err := openLedger(path)
	must(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	for range 2 {
		var changes []Change
		for range 60 {
			c := Change{Announcements, kbucket.RandomID(random), []byte{1, byte(random.Uint32()), 0}}
			changes, want[c.Key] = append(changes, c), string(c.Value)
		}
		must(t, l.Write(changes, func() {}))
	}
	must(t, l.close())
	return path, want
}

// openUntouched opens file as a ledger, and fails the test if that changes it.
func openUntouched(t *testing.T, path string, file []byte) (content, error) {
	t.Helper()
	must(t, os.WriteFile(path, file, 0o600))
	var got content
	l, err := openLedger(path)
	if err == nil {
		got, err = read(l)
		must(t, l.close())
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(after, file) {
		t.Fatal("the file was changed")
	}
	if err != nil && (!strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "left as it is; ")) {
		t.Fatalf("the error does not say where, and what to do: %v", err)
	}
	return got, err
}

func TestDamagedLedgerIsRefusedOrWhole(t *testing.T) {
	path, want := filledLedger(t)
	file, err := os.ReadFile(path)
	must(t, err)
	try := func(what string, at int, bad []byte) {
		if got, err := openUntouched(t, path, bad); err == nil && !maps.Equal(got, want) {
			t.Fatalf("%s at %d: no error, and %d of %d records", what, at, len(got), len(want))
		}
	}
	random, pageSize := rand.New(rand.NewPCG(3, 4)), os.Getpagesize()
	for page := 0; page < len(file); page += pageSize {
		try("cut", page, file[:page])
		zeroed := slices.Clone(file)
		clear(zeroed[page : page+pageSize])
		try("zeroed", page, zeroed)
		// A page's structure is in its first bytes.
		for i := 0; i < 48 && !bytes.Equal(zeroed, file); i++ {
			flipped, at := slices.Clone(file), page+random.IntN([]int{64, 256, pageSize}[i%3])
			flipped[at] ^= 1 << random.IntN(8)
			try("flipped", at, flipped)
		}
	}
}

func TestLedgerThatLoopsIsRefused(t *testing.T) {
	path, _ := filledLedger(t)
	file, err := os.ReadFile(path)
	must(t, err)
	for page := range slices.Chunk(file, os.Getpagesize()) {
		if u16(page[8:]) == branchPage {
			copy(page[pageHeader+8:], page[:8]) // its first child is itself
		}
	}
	if _, err := openUntouched(t, path, file); !errors.Is(err, errDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestNewerLedgerIsRefused(t *testing.T) {
	path, _ := filledLedger(t)
	db, err := openBolt(path)
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error {
		return errors.Join(tx.Bucket([]byte(formatBucket)).SetSequence(ledgerVersion+1), tx.DeleteBucket([]byte(Items)))
	}))
	must(t, db.Close())
	file, err := os.ReadFile(path)
	must(t, err)
	if _, err := openUntouched(t, path, file); !errors.Is(err, errNewer) {
		t.Errorf("got %v", err)
	}
}

func TestLedgerCutShortWhileOpen(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file shrink")
	}
	path, _ := filledLedger(t)
	l, err := openLedger(path)
	must(t, err)
	must(t, os.Truncate(path, 0))
	for range 2 {
		err := l.Write([]Change{{Announcements, kbucket.ID{1}, []byte{1}}}, func() { t.Error("acknowledged") })
		if !errors.Is(err, errDamaged) {
			t.Errorf("got %v", err)
		}
	}
	must(t, l.close())
}

func TestLedgerRemovedWhileOpen(t *testing.T) {
	path, _ := filledLedger(t)
	l, err := openLedger(path)
	must(t, err)
	defer l.close()
	removed := os.Remove(path) == nil // Windows refuses
	if err := l.Write([]Change{{Announcements, kbucket.ID{1}, []byte{1}}}, func() {}); (err != nil) != removed {
		t.Errorf("removed is %v, and a write gives %v", removed, err)
	}
}

func TestWritesShareCommitsAndKeepTheirOrder(t *testing.T) {
	const writes = 5000
	l, err := openLedger(filepath.Join(t.TempDir(), ledgerName))
	must(t, err)
	applied := content{}
	var writers sync.WaitGroup
	l.turn.Lock() // as if the disk were slow
	for i := range writes {
		c := Change{Table: Announcements, Key: kbucket.ID{byte(i % 50)}}
		if i%3 > 0 {
			c.Value = []byte{byte(i), byte(i >> 8)}
		}
		writers.Go(func() {
			err := l.Write([]Change{c}, func() {
				if applied[c.Key] = string(c.Value); c.Value == nil {
					delete(applied, c.Key)
				}
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	for queued := 0; queued < writes; runtime.Gosched() {
		l.mu.Lock()
		if l.waiting != nil {
			queued = len(l.waiting.applies)
		}
		l.mu.Unlock()
	}
	l.turn.Unlock()
	writers.Wait()

	if got, err := read(l); err != nil || !maps.Equal(got, applied) {
		t.Errorf("on disk %q, %v; applied %q", got, err, applied)
	}
	must(t, l.db.View(func(tx *bolt.Tx) error {
		if tx.ID() > 3 { // a new file starts at 1, and gets its tables in 2
			t.Errorf("%d transactions", tx.ID())
		}
		return nil
	}))
	must(t, l.close())
	if err := l.Write(nil, func() { t.Error("acknowledged") }); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after close: %v", err)
	}
}

func FuzzLedger(f *testing.F) {
	path, want := filledLedger(f)
	file, err := os.ReadFile(path)
	must(f, err)
	// The input is a patch, since whole files are too long to mutate to much effect.
	f.Add(uint32(0), []byte{})
	for page := 0; page < len(file); page += os.Getpagesize() {
		f.Add(uint32(page+8), []byte{branchPage, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
		f.Add(uint32(page+pageHeader+8), []byte{3})
	}
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		bad := slices.Clone(file)
		copy(bad[at%uint32(len(bad)):], patch)
		if got, err := openUntouched(t, path, bad); err == nil && !maps.Equal(got, want) {
			t.Fatalf("no error, and %d of %d records", len(got), len(want))
		}
	})
}
