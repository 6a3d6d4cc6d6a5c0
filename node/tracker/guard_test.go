package tracker

import (
	"bufio"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
)

func TestOffLoopbackPagesAreToldFromClients(t *testing.T) {
	const named, numbered = "tracker.example:6969\n", "10.0.0.1:6969\n"
	for head, sign := range map[string]string{
		named + "User-Agent: Transmission/3.00":                              "",
		named + "User-Agent: node\nAccept-Language: *\nSec-Fetch-Mode: cors": "",
		numbered + "User-Agent: Deno/2.0\nAccept-Language: *":                "",
		named + "User-Agent: Transmission/3.00\nAccept-Language: en":         "Accept-Language",
		named + "User-Agent: Transmission/3.00\nAccept-Language:":            "Accept-Language",
		named + "Sec-Fetch-Mode: cors\nSec-Fetch-Site: same-origin":          "Sec-Fetch-Site",
		numbered + "User-Agent: Mozilla/5.0":                                 "User-Agent",
	} {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET /announce HTTP/1.1\nHost: " + head + "\n\n")))
		check(t, err)
		if _, err := (httpFront{}).guard(r); (err == nil) != (sign == "") || err != nil && !strings.Contains(err.Error(), sign) {
			t.Errorf("%q: got %v, want a refusal for %q", head, err, sign)
		}
	}
}

func TestTheInternetGetsNothingOfAKeyedNetworkUnlessAllowed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const stranger = "8.8.4.4"
		l := newLAN(t, keyed())
		ranges := l.config.Allow
		l.config.Allow = nil
		s := l.site(1)
		s.join(clientIP(0), 7000, "")
		wantFailure(t, s.join(stranger, 7001, ""), "--allow")
		wantFailure(t, s.join("2600::1", 7001, ""), "--allow")
		wantFailure(t, s.get(stranger, strings.Replace(announceTarget(movie, 1, ""), "announce", "scrape", 1)), "--allow")
		wantPeers(t, s.listed(), clientIP(0)+":7000")

		l.config.Allow = append(ranges, netip.MustParsePrefix(stranger+"/32"))
		wantPeers(t, l.site(2).join(stranger, 7001, "").peers(), clientIP(0)+":7000")
	})
}
