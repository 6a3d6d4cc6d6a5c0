package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A cache file is a header, then frames of whole records, then an empty frame.
// It is written and read a frame at a time, so it takes no memory to speak of,
// and what comes before any damage is still good.
const (
	cacheVersion = 1
	frameHeader  = 8 // the payload's length and checksum
	// A frame is closed once it has fullFrame bytes, which are about a thousand
	// records: a fraction of a millisecond under the node's lock.
	fullFrame = 32 << 10
	maxFrame  = 2 * fullFrame
)

// ErrOvertaken means that another process has saved the cache since this one
// loaded it. Loading it again, and then saving, keeps what both know.
var ErrOvertaken = errors.New("saved by another process meanwhile")

// A format is how one kind of record is written.
type format[T any] struct {
	name string // of the file
	// shared files are written by any command, on its way out. So they do not
	// wait for the disk, and they are not replaced unseen.
	shared bool
	append func([]byte, T) []byte
	read   func(*reader) T
}

func (f format[T]) magic() string { return "twinkad " + f.name + "\n" }

// A Cache is a file of records that a node could do without. It is not safe
// for concurrent use, though several processes may use a shared one.
type Cache[T any] struct {
	format[T]
	path   string
	known  fs.FileInfo // the file as it was last loaded or saved
	buffer []byte      // kept, so that saving makes no garbage
}

func newCache[T any](dir string, f format[T]) Cache[T] {
	return Cache[T]{format: f, path: filepath.Join(dir, f.name)}
}

// Size is the length of the file as it was last loaded or saved.
func (c *Cache[T]) Size() int64 {
	if c.known == nil {
		return 0
	}
	return c.known.Size()
}

// Load passes the records to take in batches, which are valid during the call.
// A missing file is an empty one. A file that makes no sense is removed, after
// any good part has been taken, so that it is reported only once.
func (c *Cache[T]) Load(take func([]T)) error {
	c.known, _ = os.Stat(c.path) // if it is replaced just now, Save will find itself overtaken
	file, err := os.Open(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	err = c.decode(file, take)
	file.Close()
	if errors.Is(err, errDamaged) || errors.Is(err, errNewer) {
		os.Remove(c.path)
		return fmt.Errorf("%s %w", c.path, err)
	}
	return err
}

func (f format[T]) decode(file io.Reader, take func([]T)) error {
	buffer := make([]byte, maxFrame)
	next := func(n int) (reader, error) {
		_, err := io.ReadFull(file, buffer[:n])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = fmt.Errorf("%w: it is cut short", errDamaged)
		}
		return reader{rest: buffer[:n]}, err
	}
	r, err := next(len(f.magic()) + 4)
	if err != nil {
		return err
	}
	if magic, version := r.bytes(len(f.magic())), r.uint32(); string(magic) != f.magic() || version == 0 {
		return fmt.Errorf("%w: it has no header", errDamaged)
	} else if version > cacheVersion {
		return newer(uint64(version), cacheVersion)
	}
	var batch []T
	for {
		if r, err = next(frameHeader); err != nil {
			return err
		}
		length, sum := r.uint32(), r.uint32()
		if length > maxFrame {
			return fmt.Errorf("%w: a frame is too long", errDamaged)
		}
		if r, err = next(int(length)); err != nil {
			return err
		}
		r.failed = checksum(r.rest) != sum
		for batch = batch[:0]; len(r.rest) > 0 && !r.failed; {
			batch = append(batch, f.read(&r))
		}
		switch {
		case r.failed:
			return fmt.Errorf("%w: a frame fails its check", errDamaged)
		case length == 0:
			return nil
		}
		take(batch)
	}
}

// checksum is inverted, so that a stretch of zeros is not an empty frame.
func checksum(b []byte) uint32 { return ^crc32.ChecksumIEEE(b) }

// A Source gives some records to add, and says whether it has more. It may
// hold a lock meanwhile: add only copies, and never waits for the disk.
type Source[T any] func(add func(T)) (more bool)

// Save replaces the file with all that source has.
func (c *Cache[T]) Save(source Source[T]) error {
	var written fs.FileInfo
	err := replace(c.path, !c.shared, func(draft *os.File) (err error) {
		if err = c.encode(draft, source); err == nil {
			written, err = draft.Stat()
		}
		if err == nil && c.Overtaken() {
			return ErrOvertaken
		}
		return err
	})
	if err == nil {
		c.known = written
	}
	return err
}

// Overtaken reports whether another process has saved the file since this one
// last loaded or saved it.
func (c *Cache[T]) Overtaken() bool {
	now, err := os.Stat(c.path)
	return c.shared && err == nil && (c.known == nil || now.Size() != c.known.Size() || !now.ModTime().Equal(c.known.ModTime()))
}

func (c *Cache[T]) encode(file io.Writer, source Source[T]) error {
	var blank [frameHeader]byte
	b := binary.BigEndian.AppendUint32(append(c.buffer[:0], c.magic()...), cacheVersion)
	open := len(b) // where the frame that is being filled starts
	b = append(b, blank[:]...)
	closeFrame := func() {
		payload := b[open+frameHeader:]
		binary.BigEndian.PutUint32(b[open:], uint32(len(payload)))
		binary.BigEndian.PutUint32(b[open+4:], checksum(payload))
		open, b = len(b), append(b, blank[:]...)
	}
	add := func(record T) {
		if b = c.append(b, record); len(b)-open >= fullFrame {
			closeFrame()
		}
	}
	for more := true; more; {
		if more = source(add); !more {
			if len(b) > open+frameHeader {
				closeFrame()
			}
			closeFrame()
		}
		if open > 0 {
			if _, err := file.Write(b[:open]); err != nil {
				return err
			}
			open, b = 0, b[:copy(b, b[open:])]
		}
	}
	c.buffer = b
	return nil
}
