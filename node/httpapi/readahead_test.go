package httpapi

import (
	"bytes"
	"io"
	"testing"
	"testing/synctest"
)

func TestASpoolWaitsForASlowCallerAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := bytes.Repeat([]byte("0123456"), maxUnread)
		body := bytes.NewReader(sent)
		s := readAhead(io.NopCloser(body))
		defer s.Close()
		if synctest.Wait(); len(sent)-body.Len() != maxUnread {
			t.Errorf("it read %d bytes ahead", len(sent)-body.Len())
		}
		got := make([]byte, 2*maxUnread)
		if _, err := io.ReadFull(s, got); err != nil || !bytes.HasPrefix(sent, got) {
			t.Errorf("the bytes differ, or %v", err)
		}
		synctest.Wait() // full again, so Close has a goroutine to end
	})
}
