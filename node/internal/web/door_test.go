package web

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twinkad/twinkad/node/internal/web/webtest"
)

// onServer runs test against a server whose /busy lasts until its caller leaves.
func onServer(t *testing.T, test func(*testing.T, webtest.Pipes)) {
	synctest.Test(t, func(t *testing.T) {
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := Admit(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusTooManyRequests)
			} else if r.URL.Path == "/busy" {
				<-r.Context().Done()
			}
		})}
		pipes := make(webtest.Pipes)
		defer Serve(server, pipes, nil)()
		defer server.Close()
		test(t, pipes)
	})
}

func open(p webtest.Pipes, count int, sent string) (conns []net.Conn) {
	for range count {
		conn, _ := p.Dial(context.Background(), "", "")
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		_, _ = io.WriteString(conn, sent)
		conns = append(conns, conn)
	}
	synctest.Wait()
	return conns
}

// get returns the status and the body, or the error.
func get(transport *http.Transport, path string) string {
	response, err := (&http.Client{Transport: transport}).Get("http://localhost" + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(body)
}

func wantAnswer(t *testing.T, p webtest.Pipes, want string) {
	t.Helper()
	transport := &http.Transport{DialContext: p.Dial}
	defer synctest.Wait()
	defer transport.CloseIdleConnections()
	if got := get(transport, "/"); !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

const host = " HTTP/1.1\r\nHost: localhost\r\n"

func TestPastTheLimitARequestIsToldWhy(t *testing.T) {
	onServer(t, func(t *testing.T, p webtest.Pipes) {
		busy := open(p, MaxConnections-1, "GET /busy"+host+"\r\n")
		wantAnswer(t, p, "200 OK")
		open(p, 1, "GET /busy"+host+"\r\n")
		time.Sleep(time.Minute)
		wantAnswer(t, p, "1000 connections are in use")

		open(p, maxSurplus, "")
		wantAnswer(t, p, `Get "http://localhost/": `)
		time.Sleep(time.Second)
		wantAnswer(t, p, "1000 connections are in use")

		busy[0].Close()
		synctest.Wait()
		wantAnswer(t, p, "200 OK")
	})
}

func TestAQuietConnectionGivesWay(t *testing.T) {
	for name, sent := range map[string]string{
		"nothing": "", "half a head": "GET /" + host, "a request": "GET /" + host + "\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			onServer(t, func(t *testing.T, p webtest.Pipes) {
				open(p, MaxConnections, sent)
				wantAnswer(t, p, "429")
				time.Sleep(2 * quietEnough)
				wantAnswer(t, p, "200 OK")
			})
		})
	}
}
