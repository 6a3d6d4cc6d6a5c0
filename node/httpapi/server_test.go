package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
)

func TestErrorsAreJSONWithTheirStatus(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 1, node.Config{})
	a := startAPI(t, n, Token{})
	keep := "PUT /v1/announcements/" + known
	for line, want := range map[string]string{
		"GET /v1/peers/c9e1":                   "400 bad_request .*40 hex digits",
		"GET /v1/peers/server.go":              "400 bad_request",
		"GET /v1/peers/" + known + "?limit=1":  "400 bad_request .*no parameter",
		keep:                                   "400 bad_request .*port",
		keep + "?port=0":                       "400 bad_request .*port",
		keep + "?port=65536":                   "400 bad_request .*port",
		keep + "?port=1&port=2":                "400 bad_request .*more than once",
		keep + "?port=1&seed=maybe":            "400 bad_request .*seed",
		keep + "?port=1&host=me":               "400 bad_request .*host",
		keep + "?port=1&host=192.0.2.1":        "4.. .*keyed",
		`POST /v1/announcements {"port":7000}`: "400 bad_request .*no infohash",
		`POST /v1/announcements {"infohash":"` + known + `","port":1} {`: "400 bad_request .*object 2",
		"POST /v1/announcements " + strings.Repeat(" ", maxBodyBytes+1):  "413 too_large",
		"GET /v1/announcements/" + known:                                 "404 not_kept",
		"DELETE /v1/announcements/" + known:                              "404 not_kept",
		"GET /v1/items/" + unknown:                                       "404 not_found",
		"POST /v1/items":                                                 "400 bad_request .*one item",
		"POST /v1/items {\"value\":\"\xff\"}":                            "400 bad_request .*UTF-8",
		`POST /v1/items {"value":"\n\udcff"}`:                            "400 bad_request .*UTF-8",
		`POST /v1/items {"value":"a","signing_key":"00"}`:                "400 bad_request .*signing_key",
		`POST /v1/items {"value":"a","bencoded_base64":"aTFl"}`:          "400 bad_request .*differ",
		`POST /v1/items {"value":"a","seq":1}`:                           "400 bad_argument .*signed",
		`POST /v1/items {"value":"` + strings.Repeat("a", 997) + `"}`:    "413 too_large .*996",
		"GET /v1/sample?count=0":                                         "400 bad_request .*count",
		"GET /v1/ping?node=127.0.0.2:1":                                  "422 outside_network",
		"GET /v2/status":                                                 "404 no_route",
		"GET /page/..%2fserver.go":                                       "404 no_route",
		"POST /v1/status":                                                "405 wrong_method .*GET",
	} {
		reply := a.ask(t, line)
		if err := readOpenAPI().at("components", "responses", "Error").checkAnswer(reply); err != nil {
			t.Errorf("%.80s: %v", line, err)
			continue
		}
		code := regexp.MustCompile(`"code":"(\w+)"`).FindStringSubmatch(reply.body)[1]
		if got := fmt.Sprint(reply.status, " ", code, " ", reply.body); !regexp.MustCompile("^" + want).MatchString(got) {
			t.Errorf("%.80s: got %s, want %s", line, got, want)
		}
	}
	if kept := n.Announcements(); len(kept) > 0 {
		t.Errorf("a request that failed left %v", kept)
	}
}

func TestWhatTheAPIGivesItTakesBack(t *testing.T) {
	t.Parallel()
	a, b := startAPI(t, startNetwork(t, 1, node.Config{}), Token{}), startAPI(t, startNetwork(t, 1, node.Config{}), Token{})
	a.ask(t, "PUT /v1/announcements/"+known+"?port=7000")
	a.ask(t, "GET /v1/announcements/"+known)
	a.ask(t, `POST /v1/items {"value":"\ud83d\ude00\\udcff"}`)
	a.ask(t, `PUT /v1/items {"value":"kept"}`)
	fetched := node.Item{Value: node.BytesValue([]byte(`😀\udcff`))}
	for from, to := range map[string]string{
		"GET /v1/announcements": "POST /v1/announcements ", "GET /v1/items": "PUT /v1/items ",
		"GET /v1/items/" + fetched.Hash().String(): "PUT /v1/items ",
	} {
		if reply := b.ask(t, to+a.ask(t, from).body); reply.status >= 300 {
			t.Errorf("%s: %v", from, reply)
		}
	}
	if announcements, items := b.node.Announcements(), b.node.Items(); len(announcements) != 1 || len(items) != 2 {
		t.Errorf("it keeps %v and %v", announcements, items)
	}
}

func TestInfoHashesInEveryForm(t *testing.T) {
	t.Parallel()
	a := startAPI(t, startNetwork(t, 1, node.Config{}), Token{})
	for _, form := range []string{strings.ToUpper(known), "ZHQVOY7XELZD5GFCTXWN7LRUDOMNKMCW", known + strings.Repeat("0", 24)} {
		if reply := a.ask(t, "GET /v1/peers/"+form); !strings.Contains(reply.body, `"peer":"127.0.0.1:7000"`) {
			t.Errorf("%s: %v", form, reply)
		}
	}
	if reply := a.ask(t, "GET /v1/peers/"+unknown); reply.status != 200 || reply.body != "" {
		t.Errorf("a torrent that nobody has: %v", reply)
	}
}

func TestTheGuard(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 1, node.Config{})
	free, locked := startAPI(t, n, Token{}), startAPI(t, n, must(ParseToken(secret)))
	const bearer, lookup, keep = "Authorization: Bearer " + secret, "GET /v1/peers/" + known, "PUT /v1/announcements/" + known + "?port=1"
	for _, c := range []struct {
		api     api
		line    string
		headers []string
		want    int
	}{
		{free, lookup, []string{"Host: LOCALHOST:1"}, 200},
		{free, lookup, []string{"Host: [::1]"}, 200},
		{free, lookup, []string{"Host: example.com"}, 403},
		{free, lookup, []string{"Host: localhost.example.com"}, 403},
		{free, lookup, []string{"Host: 0.0.0.0"}, 403},
		{free, "GET /", []string{"Host: example.com"}, 403},
		{free, lookup, []string{"Sec-Fetch-Site: same-origin"}, 200},
		{free, lookup, []string{"Sec-Fetch-Site: same-site"}, 403},
		{free, lookup, []string{"Sec-Fetch-Site: cross-site"}, 403},
		{free, keep, []string{"Origin: https://example.com"}, 403},
		{free, keep, []string{"Origin: null"}, 403},
		{free, "GET /", []string{"Sec-Fetch-Site: cross-site"}, 200},

		{locked, lookup, []string{bearer, "Host: example.com"}, 200},
		{locked, lookup, []string{bearer + "x"}, 401},
		{locked, lookup, []string{"Authorization: Bearer "}, 401},
		{locked, keep, []string{bearer, "Sec-Fetch-Site: cross-site"}, 403},
		{locked, "GET /readyz", nil, 200},
	} {
		if reply := c.api.ask(t, c.line, c.headers...); reply.status != c.want {
			t.Errorf("%s with %q: got %d, want %d", c.line, c.headers, reply.status, c.want)
		}
	}
	for _, rt := range locked.routes() {
		if reply := locked.ask(t, rt.method+" "+rt.path); (reply.status == 401) == rt.open {
			t.Errorf("%s %s without the token: %d", rt.method, rt.path, reply.status)
		}
	}
	if kept := n.Announcements(); len(kept) > 0 {
		t.Errorf("a request that was refused left %v", kept)
	}
}

func TestOnlyLoopbackGoesWithoutAToken(t *testing.T) {
	for _, text := range []string{"", "0.0.0.0", "::", "192.0.2.1", "10.0.0.1"} {
		addr, _ := netip.ParseAddr(text)
		if _, err := Start(nil, Config{Addr: netip.AddrPortFrom(addr, 0)}); !errors.Is(err, ErrNeedsToken) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestTokenFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	for content, good := range map[string]bool{
		secret: true, secret + "\n": true, "\ufeff " + secret + "\r\n\r\n": true,
		"\xff\xfe" + strings.Join(strings.Split(secret, ""), "\x00") + "\x00": true,
		"": false, "\n": false, "short": false, secret + "\n" + secret: false, strings.Repeat("a", 5000): false,
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		token, err := ReadToken(path)
		if good && token.secret != secret || !good && err == nil || strings.Contains(fmt.Sprint(token, err), secret) {
			t.Errorf("%.40q: got %v, %v", content, token, err)
		}
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	a := startAPI(t, startNetwork(t, 1, node.Config{}), Token{})
	if reply := a.ask(t, "GET /healthz", "Padding: "+strings.Repeat("a", maxHeaderBytes)); reply.status != 431 {
		t.Errorf("large headers: %v", reply)
	}

	const put = `POST /v1/items {"value":"hello"}`
	a.bodyBytes.Add(maxAllBodyBytes)
	if reply := a.ask(t, put); reply.status != 429 {
		t.Errorf("one body too many: %v", reply)
	}
	a.bodyBytes.Add(-maxAllBodyBytes)
	if reply := a.ask(t, put); reply.status != 200 || a.bodyBytes.Load() != 0 {
		t.Errorf("afterwards: %v, with %d bytes counted", reply, a.bodyBytes.Load())
	}
}

func TestABodyOfEmptyObjectsIsRefusedAtOnce(t *testing.T) {
	body := strings.Repeat("{}", maxBodyBytes/2)
	for _, handle := range []func(*Server, http.ResponseWriter, *request) error{(*Server).postAnnouncements, (*Server).putItem} {
		allocations := testing.AllocsPerRun(1, func() {
			if err := handle(nil, nil, &request{body: strings.NewReader(body)}); !errors.Is(err, errBadRequest) {
				t.Errorf("got %v", err)
			}
		})
		if allocations > 10_000 {
			t.Errorf("it made %v allocations", allocations)
		}
	}
}

func TestANodeThatHasNotJoinedSaysWhy(t *testing.T) {
	t.Parallel()
	a := startAPI(t, startStranded(t), Token{})
	if reply := a.ask(t, "GET /readyz"); reply.status != 503 || strings.Contains(reply.body, "127.0.0.1") {
		t.Errorf("/readyz: %v", reply)
	}
	if reply := a.ask(t, "GET /healthz"); reply.status != 200 {
		t.Errorf("/healthz: %v", reply)
	}
	if status := must(a.client.Status(t.Context())); status.Joined || status.Reachable || !strings.Contains(status.Problem, "firewall") {
		t.Errorf("status: %+v", status)
	}
}

func TestMetricsFollowTheNodeAndTheManual(t *testing.T) {
	t.Parallel()
	a := startAPI(t, startNetwork(t, 1, node.Config{NetworkKeys: []node.NetworkKey{node.NewNetworkKey()}}), Token{})
	a.ask(t, "PUT /v1/announcements/"+known+"?port=7000")
	a.ask(t, "GET /v1/announcements/"+known)
	a.ask(t, "GET /v1/peers/nonsense")
	body := a.ask(t, "GET /metrics").body
	for _, want := range []string{
		"twinkad_joined 1", "twinkad_reachable 0", `twinkad_members{state="alive"} 1`, `twinkad_announcements{health="stored"} 1`,
		`twinkad_http_requests_total{method="GET",outcome="bad_request",path="/v1/peers/{infohash}"} 1`,
		"# TYPE twinkad_datagrams_total counter",
	} {
		if !strings.Contains(body, "\n"+want+"\n") {
			t.Errorf("%s is missing", want)
		}
	}
	manual := string(must(os.ReadFile("../../docs/operations.md")))
	for _, name := range regexp.MustCompile(`TYPE twinkad_(\w+)`).FindAllStringSubmatch(body, -1) {
		if !strings.Contains(manual, "`"+name[1]+"`") {
			t.Errorf("the manual does not mention %s", name[1])
		}
	}
}

func TestHealthIsBriefWithTheWorstFirst(t *testing.T) {
	now := time.Now()
	all := make([]node.Kept, 1000)
	for i := range 997 {
		all[i].Last = node.Round{At: now, Copies: 16}
	}
	all[999].Last = node.Round{At: now, Err: node.ErrNotStored}
	h := newHealth(all, now)
	if h.Stored != 997 || h.Waiting != 2 || h.Failing != 1 || len(h.Worst) != healthRows ||
		h.Worst[0].Last.Code != "not_stored" || h.Worst[2].Health != healthWaiting || h.Worst[3].Health != healthStored {
		t.Errorf("got %+v", h)
	}
}
