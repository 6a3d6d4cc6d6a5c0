package httpapi

import (
	"context"
	"crypto/ed25519"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/internal/web"
)

func announcements(n int) []node.Announcement {
	all := make([]node.Announcement, n)
	for i := range all {
		all[i] = node.Announcement{InfoHash: sha1.Sum(fmt.Append(nil, i)), Port: 7000, Seed: i%2 == 0}
	}
	return all
}

// eventually leaves it to the test's own timeout to end the wait.
func eventually(condition func() bool) {
	for !condition() {
		time.Sleep(time.Millisecond)
	}
}

// startStandIn returns a client of a server that only has handler.
func startStandIn(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return must(NewClient(server.URL, Token{}))
}

func TestTheClientGivesWhatTheNodeDoes(t *testing.T) {
	t.Parallel()
	n, ctx := startNetwork(t, 3, node.Config{}), t.Context()
	c := startAPI(t, n, must(ParseToken(secret))).client

	if got, want := must(collect(c.Lookup(ctx, id(known)))), must(collect(n.Lookup(ctx, id(known)))); len(got) != 1 || !slices.Equal(got, want) {
		t.Errorf("lookup: got %v, want %v", got, want)
	}
	if got, want := must(c.Scrape(ctx, id(known))), must(n.Scrape(ctx, id(known))); got.Leechers != 1 || got != want {
		t.Errorf("scrape: got %v, want %v", got, want)
	}
	if got := must(collect(c.Sample(ctx))); !slices.ContainsFunc(got, func(s node.Sighting) bool { return s.InfoHash == id(known) }) {
		t.Errorf("sample: got %v", got)
	}
	if got := must(c.Announce(ctx, announcements(1)[0])); len(got.Holders) != 3 || !got.Holders[0].Addr.IsValid() {
		t.Errorf("announce: got %v", got)
	}
	addr := must(c.Resolve(ctx, n.Status().Endpoints[0].Contacts[0].Addr.String()))[0]
	got, want := must(c.Ping(ctx, addr)), must(n.Ping(ctx, addr))
	if got.RTT = want.RTT; got != want {
		t.Errorf("ping: got %v, want %v", got, want)
	}
	if got, want := c.Withdraw(ctx, id(unknown)), n.Withdraw(ctx, id(unknown)); !errors.Is(got, node.ErrNotKept) || got.Error() != want.Error() {
		t.Errorf("withdraw: got %v, want %v", got, want)
	}
}

func TestEventsAndErrorsSurviveTheWire(t *testing.T) {
	for kind := range node.Found + 1 {
		e := node.Event{
			Kind: kind, At: 1001 * time.Microsecond, RTT: 35 * time.Millisecond, Placement: node.Secondary,
			Contact: kbucket.Contact{ID: id(unknown), Addr: loopback()}, SharedBits: 7, Aside: true, Peer: loopback(),
		}
		if kind == node.Answered {
			e.Nodes, e.Peers = 8, 1
		}
		if got := NewEvent(id(known), e).meaning(); got != e {
			t.Errorf("got %+v, want %+v", got, e)
		}
	}
	for _, sent := range kinds() {
		got := newFailure(fmt.Errorf("%w: because", sent.err)).asError()
		for _, k := range kinds() {
			if errors.Is(got, k.err) != (k.code == sent.code) {
				t.Errorf("%s is confused with %s", sent.code, k.code)
			}
		}
	}
}

func TestKeepingMoreThanOneBatch(t *testing.T) {
	t.Parallel()
	n, ctx := startStranded(t), t.Context()
	c := startAPI(t, n, Token{}).client
	want := announcements(keepBatch + 1)
	if err := errors.Join(c.Keep(ctx, want...), c.Withdraw(ctx, want[0].InfoHash)); err != nil {
		t.Fatal(err)
	}
	want = slices.SortedFunc(slices.Values(want[1:]), func(a, b node.Announcement) int { return a.InfoHash.Compare(b.InfoHash) })
	if !slices.EqualFunc(n.Announcements(), want, func(k node.Kept, a node.Announcement) bool { return k.Announcement == a }) {
		t.Error("the node keeps something else")
	}
}

func TestMoreCallsThanTheServerHasConnectionsWaitTheirTurn(t *testing.T) {
	t.Parallel()
	c := startAPI(t, startNetwork(t, 1, node.Config{}), Token{}).client
	var callers errgroup.Group
	for range 2 * web.MaxConnections {
		callers.Go(func() error {
			_, err := collect(c.Lookup(t.Context(), id(known)))
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		t.Error(err)
	}
}

func TestItemsComeBackExactly(t *testing.T) {
	t.Parallel()
	n, ctx := startNetwork(t, 3, node.Config{}), t.Context()
	c := startAPI(t, n, Token{}).client
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	for _, draft := range []node.Draft{
		{Value: node.BytesValue(nil)},
		{Value: node.BytesValue([]byte("\xff\x00<é>\n"))},
		{Value: node.TorrentValue(id(known)), Key: key},
		{Value: node.BytesValue([]byte("first")), Key: key, Salt: "\xff &;"},
		{Value: node.BytesValue([]byte("second")), Key: key, Salt: "\xff &;"},
	} {
		item, cas, err := draft.Complete(ctx, c.Get)
		if err != nil {
			t.Fatal(err)
		}
		must(c.Put(ctx, item, cas))
		if got := must(c.Get(ctx, node.ItemRef{Hash: item.Hash(), Salt: item.Salt})); got.Item != item {
			t.Errorf("got %v, want %v", got, item)
		}
		if err := c.KeepItem(ctx, item); err != nil || !slices.ContainsFunc(n.Items(), func(k node.KeptItem) bool { return k.Item == item }) {
			t.Errorf("%v is not kept: %v", item, err)
		}
	}
	if _, err := c.Put(ctx, node.Sign(key, "", 9, node.BytesValue(nil)), new(int64(8))); !errors.Is(err, node.ErrConflict) {
		t.Errorf("a wrong cas: %v", err)
	}
}

func TestTheClientVerifiesItems(t *testing.T) {
	forged := node.Sign(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "", 1, node.BytesValue(nil))
	forged.Seq++
	for _, given := range []node.Item{forged, {Value: node.BytesValue([]byte("another"))}} {
		c := startStandIn(t, func(w http.ResponseWriter, _ *http.Request) { _ = reply(w, http.StatusOK, newItem(given)) })
		if got, err := c.Get(t.Context(), node.ItemRef{Key: forged.Key}); err == nil {
			t.Errorf("it believed %v", got)
		}
	}
}

func TestAResultArrivesBeforeTheFailureThatFollows(t *testing.T) {
	seen := make(chan struct{})
	c := startStandIn(t, func(w http.ResponseWriter, r *http.Request) {
		err := stream(w, &request{Request: r}, func(context.Context) iter.Seq2[Peer, error] {
			return func(yield func(Peer, error) bool) {
				yield(Peer{Peer: loopback()}, nil)
				<-seen
				yield(Peer{}, node.ErrLimit)
			}
		}, itself)
		newFailure(err).write(w)
	})
	var last error
	for _, err := range c.Lookup(t.Context(), id(known)) {
		if last = err; err == nil {
			close(seen)
		}
	}
	if !errors.Is(last, node.ErrLimit) {
		t.Errorf("the stream ended with %v", last)
	}
}

func TestALookupStopsWhenItsCallerLeaves(t *testing.T) {
	t.Parallel()
	n := startStranded(t)
	a := startAPI(t, n, Token{})
	for event, err := range a.client.Trace(t.Context(), id(known)) {
		if err != nil || event.Kind != node.Asked {
			t.Fatal(event, err)
		}
		break
	}
	// Left to run, it would end as unreachable.
	eventually(func() bool { return len(a.outcomes(t)) > 0 })
	if got := a.outcomes(t); got[0] != "canceled" {
		t.Errorf("it ended as %v", got)
	}
}

func (a api) outcomes(t *testing.T) []string {
	match := regexp.MustCompile(`outcome="(\w+)",path="/v1/trace`).FindStringSubmatch(a.ask(t, "GET /metrics").body)
	return match[min(len(match), 1):]
}

func TestAServerThatStopsSaysSo(t *testing.T) {
	t.Parallel()
	a := startAPI(t, startStranded(t), Token{})
	var last error
	stop := sync.OnceValue(a.Close)
	for _, last = range a.client.Trace(t.Context(), id(known)) {
		_ = stop()
	}
	if !errors.Is(last, node.ErrClosed) {
		t.Errorf("got %v", last)
	}
}

func TestAnotherKindOfServerIsUnreachable(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"a 404":       http.NotFound,
		"an empty OK": func(http.ResponseWriter, *http.Request) {},
		"a redirect":  func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) },
		"a cut stream": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", linesType)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		},
	} {
		if _, err := collect(startStandIn(t, handler).Lookup(t.Context(), id(known))); !errors.Is(err, node.ErrUnreachable) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestThroughAProxy(t *testing.T) {
	t.Parallel()
	a := startAPI(t, startNetwork(t, 1, node.Config{}), Token{})
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		proxy := start(httputil.NewSingleHostReverseProxy(must(url.Parse(a.URL()))))
		defer proxy.Close()
		client := must(NewClient(proxy.URL, Token{}))
		defer client.Close()
		if proxy.TLS != nil {
			client.calls.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
			client.calls.TLSClientConfig.RootCAs.AddCert(proxy.Certificate())
		}
		var callers sync.WaitGroup
		for range 2 * maxCalls {
			callers.Go(func() {
				if peers, err := collect(client.Lookup(t.Context(), id(known))); err != nil || len(peers) != 1 {
					t.Errorf("%s: got %v, %v", proxy.URL, peers, err)
				}
			})
		}
		callers.Wait()
	}
}

func TestACallInsideEveryLookupsLoopGetsItsTurn(t *testing.T) {
	t.Parallel()
	var begun sync.WaitGroup
	begun.Add(maxCalls)
	c := startStandIn(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		_ = stream(w, &request{Request: r}, func(context.Context) iter.Seq2[Peer, error] {
			return func(yield func(Peer, error) bool) {
				yield(Peer{Peer: loopback()}, nil)
				begun.Wait()
			}
		}, itself)
	})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var callers errgroup.Group
	for range maxCalls {
		callers.Go(func() (err error) {
			for _, failure := range c.Lookup(ctx, id(known)) {
				if failure != nil {
					return failure
				}
				begun.Done()
				begun.Wait()
				err = c.Withdraw(ctx, id(known))
			}
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		t.Error(err)
	}
}

func TestACallDoesNotQueueBehindThoseWhoWaitForARound(t *testing.T) {
	t.Parallel()
	var waiting atomic.Int64
	c := startStandIn(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/announcements/"+known {
			waiting.Add(1)
			<-r.Context().Done()
		}
		w.WriteHeader(http.StatusNoContent)
	})
	for range maxCalls {
		go func() { _, _ = c.Announced(t.Context(), id(known)) }()
	}
	eventually(func() bool { return waiting.Load() == maxCalls })
	if err := c.Keep(t.Context(), announcements(1)...); err != nil {
		t.Error(err)
	}
}
