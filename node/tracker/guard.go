package tracker

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/twinkad/twinkad/node/internal/web"
)

// guard lets through only what a BitTorrent client sends directly.
func (h httpFront) guard(r *http.Request) (status int, _ error) {
	switch sign := browserSign(r); {
	case sign != "":
		return http.StatusForbidden, fmt.Errorf("this tracker is for BitTorrent clients, and the request's %s is that of a web browser", sign)
	case h.onLoopback && r.Host != "" && !web.NamesLoopback(r.Host):
		return http.StatusForbidden, errors.New("on loopback, the tracker answers only as localhost or a loopback address")
	case firstOf(r.Header, "Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via") != "":
		return http.StatusForbidden, errors.New("the tracker would list a proxy in its client's place; connect directly")
	case r.Method != http.MethodGet || r.ContentLength != 0:
		return http.StatusBadRequest, errors.New("a tracker takes only GET, with no body")
	}
	return http.StatusOK, nil
}

// browserSign names a header that gives a browser away, if there is one. It is
// stricter than [http.CrossOriginProtection], which passes every GET.
func browserSign(r *http.Request) string {
	if name := firstOf(r.Header, "Origin", "Referer", "Sec-Fetch-Site", "Sec-Fetch-Dest"); name != "" {
		return name
	}
	_, notAddr := netip.ParseAddr((&url.URL{Host: r.Host}).Hostname())
	switch mode := r.Header.Get("Sec-Fetch-Mode"); {
	// An image on a plain-HTTP page, with no referrer, has none of those.
	case strings.HasPrefix(r.UserAgent(), "Mozilla/5"):
		return "User-Agent"
	// Clients on Node.js send this. No browser does without Sec-Fetch-Site, and
	// no page can set it.
	case mode == "cors":
		return ""
	case mode != "":
		return "Sec-Fetch-Mode"
	// A page that has pointed its own name here may choose its User-Agent. It
	// can change Accept-Language too, but not leave it out.
	case notAddr != nil:
		return firstOf(r.Header, "Accept-Language")
	}
	return ""
}

// firstOf returns the first of names that h has, even if it is empty.
func firstOf(h http.Header, names ...string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return len(h[name]) > 0 }); i >= 0 {
		return names[i]
	}
	return ""
}
