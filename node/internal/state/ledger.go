package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/twinkad/twinkad/kbucket"
)

const (
	ledgerVersion = 1
	// formatBucket is empty, and its sequence number is the version. Every other
	// bucket is a Table, and its sequence number counts its records.
	formatBucket = "format"
	sealSize     = 4
)

// A Table is one kind of record in the ledger.
type Table string

// The ledger's tables.
const (
	Announcements Table = "announcements"
	Items         Table = "items"
)

func tables() []Table { return []Table{Announcements, Items} }

// A Ledger holds what the node has promised to keep published. Its file is
// made by the first write. It is safe for concurrent use.
type Ledger struct {
	path string

	// turn is held by the one caller that is writing, and guards the fields below it.
	turn   sync.Mutex
	db     *bolt.DB
	file   fs.FileInfo // of db
	closed bool
	unsure bool  // the last commit failed
	broken error // damage was met, so nothing more is written

	mu      sync.Mutex
	waiting *batch
}

// openLedger never writes to a file that it finds.
func openLedger(path string) (*Ledger, error) {
	l := &Ledger{path: path}
	err := l.open()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(l.advise(err), l.close())
	}
	return l, nil
}

func (l *Ledger) open() error {
	file, err := os.Open(l.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if l.file, err = file.Stat(); err != nil {
		return err
	}
	if err := checkPages(file, l.file.Size()); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return l.guard(func() error {
		if l.db, err = openBolt(l.path); err != nil {
			return err
		}
		return l.db.View(checkTables)
	})
}

func openBolt(path string) (*bolt.DB, error) {
	return bolt.Open(path, 0o600, &bolt.Options{Timeout: lockPatience, FreelistType: bolt.FreelistMapType, NoStatistics: true})
}

func checkTables(tx *bolt.Tx) (err error) {
	for flaw := range tx.Check() { // to the end, or its goroutine would outlive tx
		if err == nil {
			err = fmt.Errorf("%w: %.100s", errDamaged, flaw.Error())
		}
	}
	if err != nil {
		return err
	}
	switch format := tx.Bucket([]byte(formatBucket)); {
	case format == nil || format.Sequence() == 0:
		return fmt.Errorf("%w: it names no format", errDamaged)
	case format.Sequence() > ledgerVersion:
		return newer(format.Sequence(), ledgerVersion)
	}
	for _, table := range tables() {
		if err := each(tx, table, func(kbucket.ID, []byte) bool { return true }); err != nil {
			return err
		}
	}
	return nil
}

// Each passes a table's records to take in key order. A value is valid during
// the call. If take cannot make sense of one, the ledger is damaged.
func (l *Ledger) Each(table Table, take func(key kbucket.ID, value []byte) (ok bool)) error {
	l.turn.Lock()
	defer l.turn.Unlock()
	if l.db == nil {
		return nil
	}
	return l.advise(l.guard(func() error {
		return l.db.View(func(tx *bolt.Tx) error { return each(tx, table, take) })
	}))
}

func each(tx *bolt.Tx, table Table, take func(kbucket.ID, []byte) bool) error {
	bucket, count := tx.Bucket([]byte(table)), uint64(0)
	if bucket == nil {
		return fmt.Errorf("%w: its %s are missing", errDamaged, table)
	}
	err := bucket.ForEach(func(key, sealed []byte) error {
		count++
		end := len(sealed) - sealSize
		if len(key) != len(kbucket.ID{}) || end < 0 || binary.BigEndian.Uint32(sealed[end:]) != seal(key, sealed[:end]) ||
			!take(kbucket.ID(key), sealed[:end]) {
			return fmt.Errorf("%w: record %d of its %s fails its check", errDamaged, count, table)
		}
		return nil
	})
	if err == nil && count != bucket.Sequence() {
		return fmt.Errorf("%w: it has %d of its %d %s", errDamaged, count, bucket.Sequence(), table)
	}
	return err
}

// seal follows each value, since bbolt has no checksum of its own on data.
func seal(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}

// guard turns bbolt's panics into errors, and with them the faults that come
// of a mapped file which is cut short or cannot be read. The database is then
// abandoned, since it may hold locks that closing it would wait for.
func (l *Ledger) guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			l.db, err = nil, fmt.Errorf("%w: %.100s", errDamaged, fmt.Sprint(cause))
		}
	}()
	return f()
}

// advise adds to err which file it is about, and what to do.
func (l *Ledger) advise(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNewer):
		return fmt.Errorf("%s %w, and has been left as it is; run that release, or use another state folder", l.path, err)
	case errors.Is(err, errDamaged):
		return fmt.Errorf("%s %w. It holds this node's announcements and items, and has been left as it is; "+
			"restore it from a backup, or move it away and publish them again", l.path, err)
	}
	return fmt.Errorf("%s: %w", l.path, err)
}

func (l *Ledger) close() error {
	l.turn.Lock()
	defer l.turn.Unlock()
	db := l.db
	if l.db, l.closed = nil, true; db == nil {
		return nil
	}
	return db.Close()
}
