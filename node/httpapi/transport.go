package httpapi

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	dialTimeout = 10 * time.Second
	// A server that has said nothing for pingAfter has as long again to answer a ping.
	pingAfter = 15 * time.Second
	// maxProxyConnections, for reads and again for writes, take half of what nginx
	// has by default, with both of its sides.
	maxProxyConnections = 64
)

// A transport speaks HTTP/2 if it can, and otherwise HTTP/1.1. TLS settles which
// in its handshake. In the clear, there is no way to know but to try.
type transport struct {
	// cleartext is HTTP/2 alone. The others are HTTP/1.1, unless TLS offers more.
	// Writes have connections of their own, so that none queues behind reads that
	// wait for the network.
	cleartext, reads, writes *http.Transport

	trying  chan struct{} // held by the request that finds out
	settled atomic.Bool
	direct  bool // to cleartext; fixed once settled
}

func newTransport(secure bool) *transport {
	general := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: dialTimeout,
		DisableCompression:  true,
		ForceAttemptHTTP2:   true,
		MaxConnsPerHost:     maxProxyConnections,
		MaxIdleConnsPerHost: maxProxyConnections,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter},
	}
	t := &transport{cleartext: general.Clone(), reads: general.Clone(), writes: general.Clone(), trying: make(chan struct{}, 1)}
	t.cleartext.MaxConnsPerHost = 1 // or a burst of calls would each dial
	t.cleartext.Protocols = new(http.Protocols)
	t.cleartext.Protocols.SetUnencryptedHTTP2(true)
	t.settled.Store(secure)
	return t
}

func (t *transport) roundTrip(r *http.Request) (*http.Response, error) {
	if !t.settled.Load() {
		if err := t.settle(r); err != nil {
			return nil, err
		}
	}
	switch {
	case t.direct:
		return t.cleartext.RoundTrip(r)
	case r.Method == http.MethodGet:
		return t.reads.RoundTrip(r)
	}
	return t.writes.RoundTrip(r)
}

// settle tries with OPTIONS *, which does nothing, since r may not be safe to send twice.
func (t *transport) settle(r *http.Request) error {
	select {
	case t.trying <- struct{}{}:
		defer func() { <-t.trying }()
	case <-r.Context().Done():
		return r.Context().Err()
	}
	if t.settled.Load() {
		return nil
	}
	server := &url.URL{Scheme: r.URL.Scheme, Host: r.URL.Host, Opaque: "*"}
	probe := (&http.Request{Method: http.MethodOptions, URL: server, Header: http.Header{}}).WithContext(r.Context())
	response, err := t.cleartext.RoundTrip(probe)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return err
	}
	if t.direct = err == nil; !t.direct {
		if response, err = t.reads.RoundTrip(probe); err != nil {
			return err
		}
	}
	t.settled.Store(true)
	return response.Body.Close()
}

func (t *transport) close() {
	t.cleartext.CloseIdleConnections()
	t.reads.CloseIdleConnections()
	t.writes.CloseIdleConnections()
}
