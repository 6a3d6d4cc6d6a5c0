package httpapi

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twinkad/twinkad/node/internal/web"
	"github.com/twinkad/twinkad/node/internal/web/webtest"
)

// onPipes runs test against a server without a node, which also has a /slow
// reply and a long /listing.
func onPipes(t *testing.T, test func(*testing.T, *Server, webtest.Pipes)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		p := make(webtest.Pipes)
		s, mux := startOn(p, nil, Config{}), http.NewServeMux()
		defer s.Close()
		mux.Handle("/", s.http.Handler)
		mux.Handle("/slow", s.serve(route{handle: func(w http.ResponseWriter, r *request) error {
			time.Sleep(5 * idleTimeout)
			return noContent(w, r.Context().Err())
		}}))
		mux.Handle("/listing", s.serve(route{handle: func(w http.ResponseWriter, r *request) error {
			return list(s, w, r, func() []int { return make([]int, 200) }, func(int) string { return strings.Repeat("a", 1000) })
		}}))
		s.http.Handler = mux
		test(t, s, p)
	})
}

func TestAQuietConnectionIsClosed(t *testing.T) {
	const host = " HTTP/1.1\r\nHost: localhost\r\n"
	for name, c := range map[string]struct {
		sent  string
		after time.Duration
	}{
		"nothing":     {"", headerTimeout},
		"half a head": {"GET /healthz" + host, headerTimeout},
		"half a body": {"POST /v1/items" + host + "Content-Length: 9\r\n\r\n{", bodyTimeout},
		"a request":   {"GET /healthz" + host + "\r\n", idleTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			onPipes(t, func(t *testing.T, _ *Server, p webtest.Pipes) {
				conn, began := must(p.Dial(t.Context(), "", "")), time.Now()
				defer conn.Close()
				go fmt.Fprint(conn, c.sent)
				if err := conn.SetReadDeadline(began.Add(time.Hour)); err != nil {
					t.Fatal(err)
				}
				_, err := io.ReadAll(conn)
				if took := time.Since(began); err != nil || took < c.after || took > c.after+5*time.Second {
					t.Errorf("it ended after %v, with %v", took, err)
				}
			})
		})
	}
}

func TestASlowReplyLastsAndAnUnreadOneDoesNot(t *testing.T) {
	onPipes(t, func(t *testing.T, s *Server, p webtest.Pipes) {
		transport := &http.Transport{DialContext: p.Dial}
		defer transport.CloseIdleConnections()
		client := http.Client{Transport: transport}

		slow, err := client.Get("http://localhost/slow")
		if err != nil {
			t.Fatal(err)
		}
		if slow.Body.Close(); slow.StatusCode != http.StatusNoContent {
			t.Errorf("a slow reply: %s", slow.Status)
		}
		unread, err := client.Get("http://localhost/listing")
		if err != nil {
			t.Fatal(err)
		}
		defer unread.Body.Close()
		for _, want := range []int{1, 0} {
			if time.Sleep(idleTimeout * 3 / 4); len(s.listings) != want {
				t.Errorf("%d listings are under way, want %d", len(s.listings), want)
			}
		}
	})
}

func TestPastTheLimitOnConnectionsOnlyProbesAreAnswered(t *testing.T) {
	onPipes(t, func(t *testing.T, _ *Server, p webtest.Pipes) {
		for range web.MaxConnections {
			defer must(p.Dial(t.Context(), "", "")).Close()
		}
		for path, want := range map[string]string{"/healthz": `200 OK.*"ok":true`, "/v1/status": `429.*1000 connections.*"code":"limit"`} {
			conn := must(p.Dial(t.Context(), "", ""))
			fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n", path)
			if got := must(io.ReadAll(conn)); !regexp.MustCompile("(?s)" + want).Match(got) {
				t.Errorf("%s: got %q", path, got)
			}
		}
	})
}
