package httpapi

import (
	"fmt"
	"net/http"

	"github.com/twinkad/twinkad/node/internal/web"
)

// guard keeps out other hosts, and the pages of other sites that the
// operator's browser has open.
func (s *Server) guard(r *http.Request, open bool) error {
	hasToken := s.token.secret != ""
	// A site can point its own name at 127.0.0.1, and so pass for this one. It
	// cannot know a token, so with one, any name will do.
	if !hasToken && !web.NamesLoopback(r.Host) {
		return fmt.Errorf("%w: without a token, the API answers only as localhost or a loopback address", errDenied)
	}
	if open {
		return nil
	}
	// The library lets every GET through, but ours make the node send packets.
	asWrite := &http.Request{Method: http.MethodPost, URL: r.URL, Host: r.Host, Header: r.Header}
	if err := new(http.CrossOriginProtection).Check(asWrite); err != nil {
		return fmt.Errorf("%w: %w", errDenied, err)
	}
	if hasToken && !s.token.admits(r) {
		return ErrUnauthorized
	}
	return nil
}
