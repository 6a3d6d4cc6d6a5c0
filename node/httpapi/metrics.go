package httpapi

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/twinkad/twinkad/node"
)

// metrics reads the node's own counters at each scrape, so that the packet
// path knows nothing of Prometheus.
type metrics struct {
	server   *Server
	requests *prometheus.CounterVec
	handler  http.Handler
}

func newMetrics(s *Server) *metrics {
	m := &metrics{server: s, requests: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "twinkad_http_requests_total", Help: "Requests to the HTTP API, by ok or the error's code.",
	}, []string{"method", "path", "outcome"})}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.requests, collectors.NewGoCollector(), collectors.NewBuildInfoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

func (m *metrics) get(w http.ResponseWriter, r *request) error {
	m.handler.ServeHTTP(w, r.Request)
	return nil
}

// Describe is empty, which tells the registry to take whatever is collected.
func (m *metrics) Describe(chan<- *prometheus.Desc) {}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	s, h := m.server.status(), m.server.health.of(m.server.node)
	emit(out, "joined", "1 if the node is part of its network.", bit(s.Joined))
	emit(out, "reachable", "1 if another node has queried it in the last half hour.", bit(s.Reachable))
	emit(out, "dormant", "1 if the state folder keeps something that is not published.", bit(s.Dormant != ""))
	emit(out, "network_nodes", "The estimated size of the network.", s.NetworkSize)
	emitBy(out, "operations", "Lookups and other operations in hand.", "state", map[string]int{"running": s.Running, "queued": s.Queued})
	emitBy(out, "announcements", "Announcements kept, by their last round.", "health",
		map[string]int{healthStored: h.Stored, healthWaiting: h.Waiting, healthFailing: h.Failing})

	contacts := map[string]int{}
	for _, e := range s.Endpoints {
		contacts["good"] += e.Contacts.Good
		contacts["questionable"] += e.Contacts.Questionable
		contacts["bad"] += e.Contacts.Bad
	}
	emitBy(out, "contacts", "Contacts in the routing tables.", "health", contacts)

	emit(out, "store_keys", "Keys for which the node holds peers.", s.Store.Keys)
	emit(out, "store_records", "Peers that the node holds.", s.Store.Records)
	emit(out, "store_items", "Items that the node holds.", s.Store.Items)
	emit(out, "store_bytes", "Memory that the store uses.", s.Store.Bytes)
	emit(out, "store_limit_bytes", "Memory that the store may use.", s.Store.Limit)

	emitTraffic(out, s.Traffic)
	if s.Keyed != nil {
		emitCluster(out, s.Keyed)
	}
}

func emitCluster(out chan<- prometheus.Metric, c *Cluster) {
	members := map[string]int{}
	for state := range node.MemberLeft + 1 {
		members[state.String()] = 0
	}
	for _, m := range c.Members {
		members[m.State]++
	}
	emitBy(out, "members", "Members of the keyed network.", "state", members)
	emitBy(out, "records_moved_total", "Records sent to other members.", "reason", map[string]int64{"hand_off": c.HandedOn, "repair": c.Repaired})
	emitBy(out, "datagrams_unopened_total", "Datagrams under another key, from another time, or sent again.", "reason",
		map[string]uint64{"foreign": c.Foreign, "stale": c.Stale, "replayed": c.Replayed})
}

func emitTraffic(out chan<- prometheus.Metric, t Traffic) {
	emitBy(out, "datagrams_total", "UDP datagrams.", "direction", map[string]uint64{"in": t.DatagramsIn, "out": t.DatagramsOut})
	emitBy(out, "datagram_bytes_total", "UDP payload.", "direction", map[string]uint64{"in": t.BytesIn, "out": t.BytesOut})
	emitBy(out, "queries_answered_total", "Other nodes' queries that were answered.", "method", t.Answered)
	emitBy(out, "datagrams_declined_total", "Datagrams refused with an error, over their source's limit, or ignored.", "reason",
		map[string]uint64{"refused": t.Refused, "limited": t.Limited, "ignored": t.Ignored})
	emit(out, "queries_sent_total", "The node's own queries.", t.Queries)
	emitBy(out, "queries_ended_total", "How the node's own queries ended.", "outcome", map[string]uint64{"replied": t.Replies, "unanswered": t.Unanswered})
	emit(out, "send_errors_total", "Datagrams that the system would not send.", t.SendErrors)
}

type number interface{ int | int64 | uint64 }

func emit[N number](out chan<- prometheus.Metric, name, help string, value N) {
	out <- newMetric(name, help, nil, float64(value))
}

func emitBy[N number](out chan<- prometheus.Metric, name, help, label string, values map[string]N) {
	for key, value := range values {
		out <- newMetric(name, help, prometheus.Labels{label: key}, float64(value))
	}
}

// newMetric goes by Prometheus's rule that the names of counters end in _total.
func newMetric(name, help string, labels prometheus.Labels, value float64) prometheus.Metric {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return prometheus.MustNewConstMetric(prometheus.NewDesc("twinkad_"+name, help, nil, labels), kind, value)
}

func bit(on bool) int {
	if on {
		return 1
	}
	return 0
}
