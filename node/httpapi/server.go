// Package httpapi serves a node over HTTP: its operations as JSON, Prometheus
// metrics, health checks and a status page. [Client] is the other end.
//
// The requests are described in docs/http-api.md, and in openapi.yaml.
package httpapi

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/internal/web"
)

const (
	maxHeaderBytes = 32 << 10
	maxBodyBytes   = 2 << 20
	// maxAllBodyBytes is of the requests under way. Decoded, they take a few times that.
	maxAllBodyBytes = 16 * maxBodyBytes

	headerTimeout = 10 * time.Second
	bodyTimeout   = 30 * time.Second
	// idleTimeout ends a connection that asks nothing, or reads nothing.
	idleTimeout = 2 * time.Minute
	// closeGrace is how long callers have to hear that the server is stopping.
	closeGrace = time.Second
)

// Config says where the API listens, and who may use it.
type Config struct {
	// Addr is a TCP address. The zero Addr with a port stands for every address.
	Addr netip.AddrPort
	// Token, if set, must come with every request for the node's data. It is
	// required unless Addr is a loopback address.
	Token Token
	// Logger receives the listener's failures, never a record per request.
	Logger *slog.Logger
}

// Check gives [ErrNeedsToken] if [Start] would, for a caller that has yet to start its node.
func (cfg Config) Check() error {
	if cfg.Token.secret == "" && !cfg.Addr.Addr().IsLoopback() {
		return ErrNeedsToken
	}
	return nil
}

// A Server is the API of one node.
type Server struct {
	node  *node.Node
	token Token
	url   string

	http http.Server
	stop context.CancelCauseFunc
	wait func() // for http to have ended

	bodyBytes atomic.Int64 // of the requests under way

	listings chan struct{} // a place for each copy of the announcements
	health   healthCache
	metrics  *metrics
}

// Start serves n in the background, until [Server.Close].
func Start(n *node.Node, cfg Config) (*Server, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	listener, err := web.Listen(cfg.Addr)
	if err != nil {
		return nil, fmt.Errorf("starting the HTTP API: %w", err)
	}
	return startOn(listener, n, cfg), nil
}

func startOn(listener net.Listener, n *node.Node, cfg Config) *Server {
	life, stop := context.WithCancelCause(context.Background())
	s := &Server{
		node: n, token: cfg.Token, url: "http://" + listener.Addr().String(),
		stop: stop, listings: make(chan struct{}, maxListings),
	}
	s.metrics = newMetrics(s)
	s.http = http.Server{
		Handler:           s.handler(),
		BaseContext:       func(net.Listener) context.Context { return life },
		MaxHeaderBytes:    maxHeaderBytes - web.HeaderSlack,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		IdleTimeout:       idleTimeout,
	}
	s.wait = web.Serve(&s.http, impatientListener{listener}, cfg.Logger)
	return s
}

// URL is where the server listens, with the port that it was given.
func (s *Server) URL() string { return s.url }

// Close ends the requests under way with [node.ErrClosed]. It leaves the node running.
func (s *Server) Close() error {
	s.stop(node.ErrClosed)
	defer s.wait()
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	if s.http.Shutdown(ctx) == nil {
		return nil
	}
	return s.http.Close()
}
