// Package web is what the HTTP API and the tracker share: a server with a
// limit on connections, and the check against DNS rebinding.
package web

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// HeaderSlack is what net/http takes beyond [http.Server.MaxHeaderBytes].
const HeaderSlack = 4096

// NamesLoopback reports whether a Host header is one that no site can have. A
// site can point its own name at 127.0.0.1, but the browser then sends that name.
func NamesLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Listen takes the zero Addr for every address, and a wildcard for its own family's.
func Listen(addr netip.AddrPort) (*net.TCPListener, error) {
	network := "tcp"
	if ip := addr.Addr().Unmap(); ip.Is4() {
		network = "tcp4"
	} else if ip.Is6() {
		network = "tcp6"
	}
	return net.ListenTCP(network, net.TCPAddrFromAddrPort(addr))
}

// Serve runs server in the background, with [MaxConnections]. log may be nil.
// Once the server is closed, wait returns when all of its connections have ended.
func Serve(server *http.Server, listener net.Listener, log *slog.Logger) (wait func()) {
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	d := &door{open: map[net.Conn]*visit{}}
	server.ConnContext, server.ConnState = d.enter, d.note
	server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	d.serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("an HTTP listener has stopped", "addr", listener.Addr(), "error", err)
		}
	})
	return d.serving.Wait
}
