package httpapi

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/twinkad/twinkad/node/internal/web"
)

// A route is one operation of openapi.yaml.
type route struct {
	method, path string
	parameters   []string // all that its query may hold
	handle       func(http.ResponseWriter, *request) error
	// open routes tell nothing of the node's data and make it do nothing, so
	// they need no token, and other sites may link to them.
	open bool
}

func (s *Server) routes() []route {
	announcement := []string{"port", "seed", "host"}
	return []route{
		{method: "GET", path: "/v1/peers/{infohash}", handle: s.getPeers},
		{method: "GET", path: "/v1/trace/{infohash}", handle: s.getTrace},
		{method: "POST", path: "/v1/peers/{infohash}", handle: s.postPeer, parameters: announcement},

		{method: "GET", path: "/v1/announcements", handle: s.getAnnouncements},
		{method: "POST", path: "/v1/announcements", handle: s.postAnnouncements},
		{method: "GET", path: "/v1/announcements/{infohash}", handle: s.getAnnouncement},
		{method: "PUT", path: "/v1/announcements/{infohash}", handle: s.putAnnouncement, parameters: announcement},
		{method: "DELETE", path: "/v1/announcements/{infohash}", handle: s.deleteAnnouncement},

		{method: "GET", path: "/v1/items/{hash}", handle: s.getItem, parameters: []string{"salt"}},
		{method: "POST", path: "/v1/items", handle: s.postItem, parameters: []string{"cas"}},
		{method: "PUT", path: "/v1/items", handle: s.putItem},
		{method: "GET", path: "/v1/items", handle: s.getItems},
		{method: "DELETE", path: "/v1/items/{hash}", handle: s.deleteItem},

		{method: "GET", path: "/v1/scrape/{infohash}", handle: s.getScrape},
		{method: "GET", path: "/v1/sample", handle: s.getSample, parameters: []string{"count"}},
		{method: "GET", path: "/v1/resolve", handle: s.getResolve, parameters: []string{"host"}},
		{method: "GET", path: "/v1/ping", handle: s.getPing, parameters: []string{"node"}},

		{method: "GET", path: "/v1/status", handle: s.getStatus},
		{method: "GET", path: "/v1/status/announcements", handle: s.getHealth},
		{method: "GET", path: "/metrics", handle: s.metrics.get},

		{method: "GET", path: "/healthz", handle: getAlive, open: true},
		{method: "GET", path: "/readyz", handle: s.getReady, open: true},
		{method: "GET", path: "/", handle: getPage, open: true},
		{method: "GET", path: "/page/{file}", handle: getPage, open: true},
		{method: "GET", path: "/openapi.yaml", handle: getOpenAPI, open: true},
	}
}

// handler has routes of its own for what the mux would refuse in plain text.
func (s *Server) handler() http.Handler {
	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, rt := range s.routes() {
		path := rt.path
		if path == "/" {
			path = "/{$}"
		}
		mux.Handle(rt.method+" "+path, s.serve(rt))
		methods[path] = append(methods[path], rt.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, s.serve(route{open: true, handle: func(w http.ResponseWriter, _ *request) error {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			return fmt.Errorf("%w: this path takes %s", errMethod, strings.Join(allowed, ", "))
		}}))
	}
	mux.Handle("/", s.serve(route{open: true, handle: func(http.ResponseWriter, *request) error { return errNoRoute }}))
	return http.MaxBytesHandler(mux, maxBodyBytes)
}

func (s *Server) serve(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		outcome := "ok"
		if err := s.run(rt, w, r); err != nil {
			failure := failureOf(r.Context(), err)
			failure.write(w)
			outcome = failure.Code
		}
		s.metrics.requests.WithLabelValues(rt.method, rt.path, outcome).Inc()
	}
}

func (s *Server) run(rt route, w http.ResponseWriter, r *http.Request) error {
	if err := s.guard(r, rt.open); err != nil {
		return err
	}
	if rt.open { // however busy the server is, or a probe would have it restarted
		return rt.handle(w, &request{Request: r})
	}
	if err := web.Admit(w, r); err != nil {
		return err
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return badRequest("%w", err)
	}
	for name, values := range query {
		if !slices.Contains(rt.parameters, name) {
			return badRequest("there is no parameter %.80q here", name)
		} else if len(values) > 1 {
			return badRequest("%s is given more than once", name)
		}
	}
	body := &meteredBody{Reader: r.Body, all: &s.bodyBytes}
	defer body.release()
	return rt.handle(w, &request{r, query, body})
}
