package httpapi

import (
	"bytes"
	"cmp"
	"io"
	"sync"
)

// maxUnread holds the 10,000 peers of the longest lookup.
const maxUnread = 4 << 20

// A spool takes a streamed reply off its connection while the caller is busy.
// Otherwise loops that make calls of their own could hold every connection of a
// [Client], and wait for each other for ever.
type spool struct {
	body io.ReadCloser

	mu      sync.Mutex
	changed sync.Cond
	unread  bytes.Buffer
	err     error // why there will be no more
}

func readAhead(body io.ReadCloser) *spool {
	s := &spool{body: body}
	s.changed.L = &s.mu
	go func() {
		for chunk := make([]byte, 1024); ; {
			if n, err := body.Read(chunk); !s.add(chunk[:n], err) {
				return
			}
		}
	}()
	return s
}

// add waits until there is room for more, and reports whether more is wanted.
func (s *spool) add(chunk []byte, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread.Write(chunk)
	s.err = cmp.Or(s.err, err)
	s.changed.Broadcast()
	for s.err == nil && s.unread.Len() >= maxUnread {
		s.changed.Wait()
	}
	return s.err == nil
}

func (s *spool) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.unread.Len() == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.changed.Wait()
	}
	s.changed.Broadcast()
	return s.unread.Read(p)
}

func (s *spool) Close() error {
	s.add(nil, io.ErrClosedPipe)
	return s.body.Close()
}
