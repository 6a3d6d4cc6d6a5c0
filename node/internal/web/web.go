// Package web has the guards that the HTTP API and the tracker share.
package web

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
)

// NamesLoopback reports whether a Host header is one that no site can have. A
// site can point its own name at 127.0.0.1, but the browser then sends that name.
func NamesLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// LimitConnections returns an [http.Server.ConnState] that closes a connection
// at once if most are open already.
func LimitConnections(most int64) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			if open.Add(1) > most {
				conn.Close()
			}
		case http.StateClosed:
			open.Add(-1)
		}
	}
}
