package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/twinkad/twinkad/kbucket"
)

// A Change sets one record of the ledger, or deletes it if Value is nil.
type Change struct {
	Table Table
	Key   kbucket.ID
	Value []byte
}

// A batch is the writes that share one transaction: all that arrived while the
// one before was waiting for the disk.
type batch struct {
	changes []Change
	applies []func()
	done    chan struct{}
	err     error
}

// Write puts changes on disk, all or none, and if that succeeds calls apply.
// The applies of concurrent writes run one at a time, in the order in which
// their changes took effect, so memory that they alone change agrees with the
// disk. After Close the error is [fs.ErrClosed].
func (l *Ledger) Write(changes []Change, apply func()) error {
	l.mu.Lock()
	leads := l.waiting == nil
	if leads {
		l.waiting = &batch{done: make(chan struct{})}
	}
	b := l.waiting
	b.changes, b.applies = append(b.changes, changes...), append(b.applies, apply)
	l.mu.Unlock()

	if leads {
		l.lead(b)
	}
	<-b.done
	return b.err
}

func (l *Ledger) lead(b *batch) {
	defer close(b.done)
	l.turn.Lock()
	defer l.turn.Unlock()
	l.mu.Lock()
	l.waiting = nil
	l.mu.Unlock()

	if b.err = l.commit(b.changes); b.err == nil {
		for _, apply := range b.applies {
			apply()
		}
	}
}

func (l *Ledger) commit(changes []Change) error {
	switch {
	case l.closed:
		return fs.ErrClosed
	case l.broken != nil:
		return l.broken
	case l.db == nil && !slices.ContainsFunc(changes, func(c Change) bool { return c.Value != nil }):
		return nil // there is nothing to delete
	}
	err := l.guard(func() error {
		if l.db == nil {
			if err := l.create(); err != nil {
				return err
			}
		}
		return l.update(latest(changes))
	})
	if now, missing := os.Stat(l.path); err == nil && (missing != nil || !os.SameFile(now, l.file)) {
		return fmt.Errorf("%s has been moved or replaced while in use; put it back, or restart the node", l.path)
	}
	if errors.Is(err, errDamaged) || errors.Is(err, errNewer) {
		l.broken = l.advise(err)
		return l.broken
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w; check its disk, and make room there if it is full", l.path, err)
	}
	return nil
}

// latest keeps the last change to each record, in key order. In any other
// order bbolt takes quadratic time, as it splits pages only when it commits.
func latest(changes []Change) []*Change {
	order := make([]int32, len(changes))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(i, j int32) int {
		return cmp.Or(changes[i].Key.Compare(changes[j].Key), cmp.Compare(changes[i].Table, changes[j].Table), cmp.Compare(j, i))
	})
	sorted := make([]*Change, len(changes))
	for at, i := range order {
		sorted[at] = &changes[i]
	}
	return slices.CompactFunc(sorted, func(a, b *Change) bool { return a.Key == b.Key && a.Table == b.Table })
}

// update does not touch the disk for changes that change nothing, unless a
// commit has failed: what bbolt then shows may never have reached the disk.
func (l *Ledger) update(changes []*Change) error {
	tx, err := l.db.Begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has nothing to say after Commit
	needed := l.unsure
	for _, c := range changes {
		changed, err := c.make(tx.Bucket([]byte(c.Table)))
		if err != nil {
			return err
		}
		needed = needed || changed
	}
	if needed {
		err = tx.Commit()
		l.unsure = err != nil
	}
	return err
}

func (c *Change) make(bucket *bolt.Bucket) (changed bool, err error) {
	old, count := bucket.Get(c.Key[:]), bucket.Sequence()
	if c.Value == nil {
		if old == nil {
			return false, nil
		}
		return true, errors.Join(bucket.Delete(c.Key[:]), bucket.SetSequence(count-1))
	}
	sealed := binary.BigEndian.AppendUint32(slices.Clip(c.Value), seal(c.Key[:], c.Value))
	if bytes.Equal(old, sealed) {
		return false, nil
	}
	if old == nil {
		count++
	}
	return true, errors.Join(bucket.Put(c.Key[:], sealed), bucket.SetSequence(count))
}

// create makes the file whole before it gets its name, so that a crash cannot
// leave something that looks like damage. One that is already there is used.
func (l *Ledger) create() error {
	if _, err := os.Stat(l.path); errors.Is(err, fs.ErrNotExist) {
		if err := replace(l.path, true, initialize); err != nil {
			return err
		}
	}
	return l.open()
}

func initialize(draft *os.File) error {
	db, err := openBolt(draft.Name())
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, table := range tables() {
			if _, err := tx.CreateBucket([]byte(table)); err != nil {
				return err
			}
		}
		format, err := tx.CreateBucket([]byte(formatBucket))
		if err != nil {
			return err
		}
		return format.SetSequence(ledgerVersion)
	})
	return errors.Join(err, db.Close())
}
