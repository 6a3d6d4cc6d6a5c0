package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/twinkad/twinkad/node"
)

// ErrUnauthorized is a request without the server's token.
var ErrUnauthorized = errors.New("the token is missing or wrong")

var (
	errBadRequest = errors.New("bad request")
	errDenied     = errors.New("refused")
	errNoRoute    = errors.New("no such path; /openapi.yaml lists them")
	errMethod     = errors.New("wrong method")
)

func badRequest(format string, args ...any) error {
	return fmt.Errorf("%w: %w", errBadRequest, fmt.Errorf(format, args...))
}

// A kind is how one error crosses the wire, so that [errors.Is] knows it on
// the other side.
type kind struct {
	err    error
	code   string
	status int
}

func kinds() []kind {
	return []kind{
		{errBadRequest, "bad_request", http.StatusBadRequest},
		{ErrUnauthorized, "unauthorized", http.StatusUnauthorized},
		{errDenied, "denied", http.StatusForbidden},
		{errNoRoute, "no_route", http.StatusNotFound},
		{errMethod, "wrong_method", http.StatusMethodNotAllowed},
		{context.Canceled, "canceled", 499}, // nobody is left to read it; the number is nginx's

		{node.ErrConflict, "conflict", http.StatusConflict},
		{node.ErrNotFound, "not_found", http.StatusNotFound},
		{node.ErrTooLarge, "too_large", http.StatusRequestEntityTooLarge},
		{node.ErrUnreachable, "unreachable", http.StatusServiceUnavailable},
		{node.ErrNotStored, "not_stored", http.StatusBadGateway},
		{node.ErrConfig, "bad_argument", http.StatusBadRequest},
		{node.ErrForbidden, "outside_network", http.StatusUnprocessableEntity},
		{node.ErrNotKept, "not_kept", http.StatusNotFound},
		{node.ErrLimit, "limit", http.StatusTooManyRequests},
		{node.ErrClosed, "closed", http.StatusServiceUnavailable},
		{node.ErrState, "not_saved", http.StatusInsufficientStorage},
	}
}

// A failure is an error on the wire.
type failure struct {
	Text string `json:"error,omitzero"`
	Code string `json:"code,omitzero"`

	status int
}

// newFailure gives the zero failure for no error.
func newFailure(err error) failure {
	if err == nil {
		return failure{}
	}
	for _, k := range kinds() {
		if errors.Is(err, k.err) {
			return failure{err.Error(), k.code, k.status}
		}
	}
	return failure{err.Error(), "internal", http.StatusInternalServerError}
}

// failureOf tells a caller that left from a server that is stopping.
func failureOf(ctx context.Context, err error) failure {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = context.Cause(ctx)
	}
	return newFailure(err)
}

// write is a whole reply, or else the last line of one that has begun.
func (f failure) write(w http.ResponseWriter) {
	if w.Header().Get("Content-Type") == linesType {
		_ = encode(w, f) // the caller may have left
		return
	}
	if f.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = reply(w, f.status, f)
}

// asError undoes newFailure.
func (f failure) asError() error {
	if f.Code == "" {
		return nil
	}
	return remoteError(f)
}

// A remoteError has the words and the kind of the server's error.
type remoteError failure

func (e remoteError) Error() string { return e.Text }

func (e remoteError) Is(target error) bool {
	return slices.ContainsFunc(kinds(), func(k kind) bool { return k.code == e.Code && errors.Is(k.err, target) })
}
