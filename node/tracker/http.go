package tracker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/anacrolix/torrent/bencode"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/internal/web"
)

const (
	// maxHeaderBytes is over three times a full scrape with every byte escaped.
	maxHeaderBytes = 16 << 10
	// httpTimeout is for sending a request, for reading a reply, and for idling.
	httpTimeout = 10 * time.Second
)

type announceReply struct {
	Seeds       int    `bencode:"complete"`
	Leechers    int    `bencode:"incomplete"`
	Interval    int    `bencode:"interval"`
	MinInterval int    `bencode:"min interval"`
	Peers       []byte `bencode:"peers"`
	Peers6      []byte `bencode:"peers6,omitempty"`
}

type scrapeReply struct {
	Files map[string]size `bencode:"files"`
}

type failureReply struct {
	Reason string `bencode:"failure reason"`
}

// httpFront is BEP 3, with compact peers only (BEP 23, 7), and scrape (BEP 48).
type httpFront struct {
	*registry
	// onLoopback means that it listens nowhere else, and so has no other name.
	onLoopback bool
}

func (h httpFront) server() *http.Server {
	return &http.Server{
		Handler:        h,
		BaseContext:    func(net.Listener) context.Context { return h.life },
		MaxHeaderBytes: maxHeaderBytes - web.HeaderSlack,
		ReadTimeout:    httpTimeout,
		WriteTimeout:   patience + httpTimeout,
		IdleTimeout:    httpTimeout,
	}
}

func (h httpFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, err := h.guard(r)
	if err == nil {
		err = web.Admit(w, r)
	}
	var reply []byte
	switch {
	case err != nil:
		w.Header().Set("Connection", "close") // so no body is read
	case r.URL.Path == "/announce":
		reply, err = h.serveAnnounce(r)
	case r.URL.Path == "/scrape":
		reply, err = h.serveScrape(r)
	default:
		status, err = http.StatusNotFound, errors.New("this is a tracker, with /announce and /scrape")
	}
	// Clients show the reason for a failure only if its status is 200.
	if err != nil {
		reply = bencode.MustMarshal(failureReply{err.Error()})
	}
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	w.WriteHeader(status)
	_, _ = w.Write(reply) // the client has gone
}

func httpOrigin(r *http.Request) origin {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // the server wrote it
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return originOf(remote.Addr(), local.AddrPort().Addr())
}

func (h httpFront) serveAnnounce(r *http.Request) ([]byte, error) {
	q, err := parseHTTPAnnounce(r.URL.RawQuery, httpOrigin(r))
	if err != nil {
		return nil, err
	}
	var a answer
	p, err := h.announce(&q, time.Now(), &a)
	if p != nil {
		err = h.await(r.Context(), &q, p, &a)
	}
	if err != nil {
		return nil, err
	}
	return bencode.Marshal(announceReply{
		Seeds: a.seeds, Leechers: a.leechers,
		Interval: int(a.interval / time.Second), MinInterval: int(min(h.fresh, a.interval) / time.Second),
		Peers: a.peers[kbucket.IPv4], Peers6: a.peers[kbucket.IPv6],
	})
}

func (h httpFront) serveScrape(r *http.Request) ([]byte, error) {
	_, hashes, err := parseQuery(r.URL.RawQuery)
	switch {
	case err != nil:
		return nil, err
	case len(hashes) == 0:
		return nil, errNothingToScrape
	case len(hashes) > maxScrape:
		// Transmission makes its scrapes smaller when it reads these first three words.
		return nil, fmt.Errorf("Request-URI Too Long: a scrape takes at most %d infohashes", maxScrape)
	}
	s, err := h.scrape(httpOrigin(r), hashes, time.Now())
	if err != nil {
		return nil, err
	}
	s.await(r.Context())
	sizes, err := h.sizes(s)
	if err != nil {
		return nil, err
	}
	reply := scrapeReply{map[string]size{}}
	for i, hash := range hashes {
		reply.Files[string(hash[:])] = sizes[i]
	}
	return bencode.Marshal(reply)
}

// parseQuery returns a request's parameters, and its infohashes.
func parseQuery(query string) (values url.Values, hashes []node.ID, err error) {
	// A semicolon is a byte like any other, which a client need not escape.
	if values, err = url.ParseQuery(strings.ReplaceAll(query, ";", "%3B")); err != nil {
		return nil, nil, err
	}
	for _, hash := range values["info_hash"] {
		if len(hash) != len(node.ID{}) {
			return nil, nil, fmt.Errorf("info_hash must be 20 bytes, percent-encoded, and this is %d", len(hash))
		}
		hashes = append(hashes, node.ID([]byte(hash)))
	}
	return values, hashes, nil
}

// parseHTTPAnnounce passes over ip, ipv4 and ipv6, and whatever it has no use for.
func parseHTTPAnnounce(query string, from origin) (q announce, _ error) {
	values, hashes, err := parseQuery(query)
	if err != nil {
		return q, err
	}
	if len(hashes) != 1 {
		return q, errors.New("an announce needs one info_hash")
	}
	port, err := strconv.ParseUint(values.Get("port"), 10, 16)
	if err != nil || port == 0 {
		return q, errNoPort
	}
	left, err := optionalNumber(values, "left")
	if err != nil {
		return q, err
	}
	want, err := optionalNumber(values, "numwant")
	if err != nil {
		return q, err
	}
	return announce{
		origin: from, infoHash: hashes[0], port: uint16(port),
		seed: left == 0, stopped: values.Get("event") == "stopped",
		want: [2]int{peersWanted(want), peersWanted(want)},
	}, nil
}

// optionalNumber is -1 for a parameter that is absent. One out of range is
// clamped: a client that does not know a size may send 2⁶⁴−1.
func optionalNumber(values url.Values, name string) (int64, error) {
	if values.Get(name) == "" {
		return -1, nil
	}
	n, err := strconv.ParseInt(values.Get(name), 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, fmt.Errorf("%s must be a whole number", name)
	}
	return n, nil
}
