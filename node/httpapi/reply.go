package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"time"
)

const (
	objectType = "application/json"
	linesType  = "application/x-ndjson"

	// streamBacklog holds the peers of one datagram, so that they share a write.
	streamBacklog = 128
)

func encode[T any](w io.Writer, value T) error { return json.NewEncoder(w).Encode(value) }

func reply[T any](w http.ResponseWriter, status int, value T) error {
	w.Header().Set("Content-Type", objectType)
	w.WriteHeader(status)
	_ = encode(w, value) // it fails only if the caller has left, and the work is done
	return nil
}

// noContent is the reply to an operation that has only an error to give.
func noContent(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// stream writes a line for each result of an operation, and stops it if the
// caller leaves. The status waits for the first result, so that an operation
// that fails outright has the status of its error.
func stream[T, Line any](w http.ResponseWriter, r *request, operation func(context.Context) iter.Seq2[T, error], line func(T) Line) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	// Only a queue can tell whether another result is ready, or it is time to flush.
	results := make(chan *T, streamBacklog) // of pointers, since most of it stays empty
	var failed error
	go func() {
		defer close(results)
		for result, err := range operation(ctx) {
			if failed = err; err != nil {
				return
			}
			results <- &result
		}
	}()
	for result := range results {
		w.Header().Set("Content-Type", linesType)
		err := encode(w, line(*result))
		if err == nil && len(results) == 0 {
			err = http.NewResponseController(w).Flush()
		}
		if err != nil {
			cancel()
		}
	}
	if failed == nil {
		w.Header().Set("Content-Type", linesType)
	}
	return failed
}

// milliseconds is a duration on the wire, exact to the microsecond.
type milliseconds float64

func inMilliseconds(d time.Duration) milliseconds { return milliseconds(d.Microseconds()) / 1000 }

func (m milliseconds) duration() time.Duration { return time.Duration(m*1000+0.5) * time.Microsecond }
