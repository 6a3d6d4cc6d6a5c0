package seal

import (
	"maps"
	"slices"
	"time"
)

const (
	// MaxSenders bounds the sessions heard within MaxSkew. It lets some 400
	// one-shot commands a second reach one host.
	MaxSenders = 1 << 17

	// A datagram is taken for a replay once it has been overtaken by one sent
	// maxReorder later, or by maxRecent others.
	maxReorder = 2 * time.Second
	maxRecent  = 4096

	// forgetEvery spaces the passes over the table, each a millisecond or two
	// when it is full.
	forgetEvery = 10 * time.Second
)

type session uint64

// senders remembers which stamps have been opened, for as long as they are
// fresh enough to be opened again.
type senders struct {
	windows map[session]*window
	forgot  int64 // when the last pass was made
}

func (s *senders) admit(from session, stamp, clock int64) error {
	if time.Duration(clock-s.forgot).Abs() > forgetEvery {
		s.forgot = clock
		maps.DeleteFunc(s.windows, func(_ session, w *window) bool { return w.age(clock) })
	}
	w := s.windows[from]
	if w == nil {
		if len(s.windows) >= MaxSenders {
			return ErrCrowded
		}
		if s.windows == nil {
			s.windows = make(map[session]*window)
		}
		w = new(window)
		s.windows[from] = w
	}
	if !w.admit(stamp) {
		return ErrReplayed
	}
	return nil
}

// A window is the stamps seen from one session. Stamps are sparse, so it is a
// list where other protocols have a bitmap.
type window struct {
	floor  int64   // every stamp up to this one counts as seen
	recent []int64 // those above it, ascending; never empty once in use
}

func (w *window) admit(stamp int64) bool {
	if stamp <= w.floor {
		return false
	}
	if n := len(w.recent); n == 0 || stamp > w.recent[n-1] {
		w.recent = append(w.recent, stamp)
	} else if i, seen := slices.BinarySearch(w.recent, stamp); seen {
		return false
	} else {
		w.recent = slices.Insert(w.recent, i, stamp)
	}
	for len(w.recent) > maxRecent || w.recent[0] < stamp-int64(maxReorder) {
		w.floor, w.recent = w.recent[0], w.recent[1:]
	}
	return true
}

// age shrinks the window of a session that has gone quiet, and reports whether
// all of its stamps are stale, so that it can be forgotten.
func (w *window) age(clock int64) (stale bool) {
	n := len(w.recent)
	newest := w.recent[n-1]
	if n > 1 && newest < clock-int64(forgetEvery) {
		w.floor, w.recent = w.recent[n-2], []int64{newest}
	}
	return newest < clock-int64(MaxSkew)
}
