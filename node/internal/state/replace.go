package state

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// abandonedAfter is how long a draft lies unwritten before it is taken for
// that of a process that was killed.
const abandonedAfter = time.Minute

// replace has write fill a draft, which only its owner can read, and puts that
// in the place of path. So a reader sees the old file or the new, and needs no
// lock. If durable, the same holds after a power cut.
func replace(path string, durable bool, write func(*os.File) error) error {
	dir, prefix := filepath.Dir(path), filepath.Base(path)+".draft"
	removeAbandoned(dir, prefix)
	draft, err := os.CreateTemp(dir, prefix)
	if err != nil {
		return err
	}
	if err = write(draft); err == nil && durable {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = rename(draft.Name(), path)
	}
	if err != nil {
		os.Remove(draft.Name())
		return err
	}
	if durable {
		return syncDir(dir)
	}
	return nil
}

func removeAbandoned(dir, prefix string) {
	entries, _ := os.ReadDir(dir) // creating the draft will report it
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
