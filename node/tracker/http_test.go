package tracker

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/anacrolix/torrent/bencode"
	"go.uber.org/goleak"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/internal/web"
	"github.com/twinkad/twinkad/node/internal/web/webtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// onSockets starts a network of one on loopback, with a tracker.
func onSockets(t *testing.T) (*Tracker, site) {
	t.Helper()
	addr := netip.MustParseAddrPort(loopback + ":0")
	n, err := node.Start(node.Config{Private: true, Listen: []netip.AddrPort{addr}})
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	tracker, err := Start(n, Config{Addr: addr})
	check(t, err)
	t.Cleanup(func() { check(t, tracker.Close()) })
	return tracker, site{tracker.registry, t, loopback}
}

func dial(t *testing.T, network string, tracker *Tracker) net.Conn {
	t.Helper()
	conn, err := net.Dial(network, tracker.Addr().String())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func roundTrip(t *testing.T, tracker *Tracker, head string) (status int, body []byte) {
	t.Helper()
	conn := dial(t, "tcp", tracker)
	_, err := io.WriteString(conn, strings.ReplaceAll(head+"\n\n", "\n", "\r\n"))
	check(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer response.Body.Close()
	body, _ = io.ReadAll(response.Body) // a refusal may end in a reset
	return response.StatusCode, body
}

func TestBothProtocolsShareAPortAndASwarm(t *testing.T) {
	t.Parallel()
	tracker, _ := onSockets(t)
	udp, buffer := dial(t, "udp", tracker), make([]byte, 2048)
	ask := func(request []byte) []byte {
		_, err := udp.Write(request)
		check(t, err)
		n, err := udp.Read(buffer)
		check(t, err)
		return buffer[:n]
	}
	announce := request(0, actionAnnounce, announceBody(0, 2, -1))
	copy(announce, ask(request(protocolID, actionConnect, ""))[8:])
	ask(announce)

	_, body := roundTrip(t, tracker, "GET "+announceTarget(movie, 7001, "left=1")+" HTTP/1.0")
	var r reply
	check(t, bencode.Unmarshal(body, &r))
	wantPeers(t, r.peers(), "127.0.0.1:7000")
	wantPeers(t, peersOf(roster{ask(announce)[answerHead:]}), "127.0.0.1:7001")

	if _, err := Start(tracker.registry.node, Config{Addr: tracker.Addr()}); err == nil {
		t.Error("a second tracker started on the same port")
	}
}

func TestOnlyAClientsOwnRequestAnnounces(t *testing.T) {
	t.Parallel()
	tracker, s := onSockets(t)
	line := announceTarget(movie, 7000, "") + " HTTP/1.1\nHost: "
	get := "GET " + line + "localhost:6969\n"
	for head, want := range map[string]int{
		get + "Origin: http://example.org":                     http.StatusForbidden,
		get + "Origin: null":                                   http.StatusForbidden,
		get + "Referer: http://example.org/":                   http.StatusForbidden,
		get + "Sec-Fetch-Site: cross-site":                     http.StatusForbidden,
		get + "Sec-Fetch-Site: none":                           http.StatusForbidden,
		get + "Sec-Fetch-Mode: no-cors":                        http.StatusForbidden,
		get + "User-Agent: Mozilla/5.0 (X11; Linux x86_64)":    http.StatusForbidden,
		get + "X-Forwarded-For: 192.0.2.1":                     http.StatusForbidden,
		"GET " + line + "rebound.example:6969":                 http.StatusForbidden,
		"POST " + line + "localhost":                           http.StatusBadRequest,
		"HEAD " + line + "localhost\nConnection: close":        http.StatusBadRequest,
		get + "Content-Length: 1000000000":                     http.StatusBadRequest,
		get + "Cookie: " + strings.Repeat("x", maxHeaderBytes): http.StatusRequestHeaderFieldsTooLarge,
		"GET / HTTP/1.0":                                       http.StatusNotFound,
	} {
		if status, body := roundTrip(t, tracker, head); status != want {
			t.Errorf("%.200q got %d %q, want %d", head, status, body, want)
		}
	}
	wantPeers(t, s.join(loopback, 7001, "").peers())
	if status, _ := roundTrip(t, tracker, get+"User-Agent: Transmission/3.00"); status != http.StatusOK {
		t.Errorf("a client got %d", status)
	}
	wantPeers(t, s.join(loopback, 7001, "").peers(), "127.0.0.1:7000")
}

func TestASilentConnectionIsClosed(t *testing.T) {
	onLAN(t, node.Config{}, func(t *testing.T, _ *lan, a, _ site) {
		pipes, server := make(webtest.Pipes), httpFront{registry: a.registry}.server()
		defer web.Serve(server, pipes, nil)()
		defer server.Close()
		ours, _ := pipes.Dial(t.Context(), "", "")
		check(t, ours.SetDeadline(time.Now().Add(httpTimeout+time.Second)))
		if _, err := io.ReadAll(ours); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("it is still open")
		}
	})
}

func TestPastTheLimitOnConnectionsAClientIsToldWhy(t *testing.T) {
	onLAN(t, node.Config{}, func(t *testing.T, _ *lan, a, _ site) {
		pipes, server := make(webtest.Pipes), httpFront{registry: a.registry}.server()
		defer web.Serve(server, pipes, nil)()
		defer server.Close()
		var last net.Conn
		for range web.MaxConnections + 1 {
			last, _ = pipes.Dial(t.Context(), "", "")
		}
		_, err := io.WriteString(last, "GET "+announceTarget(movie, 7000, "")+" HTTP/1.0\r\n\r\n")
		check(t, err)
		if got, _ := io.ReadAll(last); !regexp.MustCompile(`(?s)200 OK.*failure reason.*1000 connections`).Match(got) {
			t.Errorf("got %q", got)
		}
	})
}

func TestABadRequestNamesItsFault(t *testing.T) {
	onLAN(t, node.Config{}, func(t *testing.T, _ *lan, a, _ site) {
		hash := "info_hash=" + url.QueryEscape(movie)
		for target, want := range map[string]string{
			"/announce?port=1":                        "needs one info_hash",
			"/announce?port=1&" + hash + "&" + hash:   "needs one info_hash",
			"/announce?port=1&" + hash + "x":          "this is 21",
			"/announce?port=1&info_hash=%zz":          "invalid URL escape",
			"/announce?" + hash:                       "port must be",
			"/announce?port=0&" + hash:                "port must be",
			"/announce?port=65536&" + hash:            "port must be",
			"/announce?port=1&left=some&" + hash:      "left must be",
			"/announce?port=1&numwant=all&" + hash:    "numwant must be",
			"/scrape":                                 "needs an info_hash",
			"/scrape?" + strings.Repeat(hash+"&", 75): "at most 74",
		} {
			wantFailure(t, a.get(loopback, target), want)
		}
	})
}

func TestOddButValidAnnounces(t *testing.T) {
	const start = "info_hash=;%00%fF(2345678901234567&port=7000&"
	for rest, want := range map[string]announce{
		"":                                     {want: [2]int{50, 50}},
		"left=0&numwant=0&compact=0&event=":    {seed: true},
		"left=-1&numwant=-1&event=paused":      {want: [2]int{50, 50}},
		"left=18446744073709551615&numwant=1":  {want: [2]int{1, 1}},
		"event=stopped&numwant=99999999999999": {stopped: true, want: [2]int{200, 200}},
	} {
		want.infoHash, want.port = node.ID([]byte(";\x00\xff(2345678901234567")), 7000
		if got, err := parseHTTPAnnounce(start+rest, origin{}); got != want || err != nil {
			t.Errorf("%s gave %+v, %v", rest, got, err)
		}
	}
}

func FuzzHTTPQuery(f *testing.F) {
	_, query, _ := strings.Cut(announceTarget(movie, 7000, ""), "?")
	for _, rest := range []string{"", "left=0&numwant=-7&event=stopped", "ip=192.0.2.1;x", "left=99999999999999999999", "%", query} {
		f.Add(query + rest)
	}
	f.Fuzz(func(t *testing.T, query string) {
		from := origin{ip: netip.MustParseAddr(clientIP(0))}
		q, err := parseHTTPAnnounce(query, from)
		if err != nil {
			return
		}
		checkAnnounce(t, q, from)
		_, plain, _ := strings.Cut(announceTarget(string(q.infoHash[:]), int(q.port), ""), "?")
		if again, err := parseHTTPAnnounce(plain, from); err != nil || again.infoHash != q.infoHash || again.port != q.port {
			t.Errorf("%+v was read back as %+v, %v", q, again, err)
		}
	})
}
