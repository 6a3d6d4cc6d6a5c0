package httpapi

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
)

// reachableFor is how long a query shows that others can reach a node. BEP 5
// has them ask after a contact every 15 minutes.
const reachableFor = 30 * time.Minute

// The kinds of network in a [Status].
const (
	Public  = "public"
	Private = "private"
	Keyed   = "keyed"
)

// Status is a [node.Status] in JSON.
type Status struct {
	Joined    bool `json:"joined"`
	Reachable bool `json:"reachable"`
	// Problem says why the node is not joined, or else why it is not reachable.
	Problem     string  `json:"problem,omitzero"`
	Network     string  `json:"network"`
	NetworkSize int     `json:"network_size"`
	Uptime      float64 `json:"uptime_s"`

	// Dormant says why some of what the state folder keeps is not published.
	Dormant       string `json:"dormant,omitzero"`
	Announcements int    `json:"announcements"`
	Running       int    `json:"running"`
	Queued        int    `json:"queued"`

	Endpoints []Endpoint `json:"endpoints"`
	Traffic   Traffic    `json:"traffic"`
	Store     Store      `json:"store"`
	Keyed     *Cluster   `json:"keyed,omitzero"`
}

// An Endpoint is a [node.Endpoint] in JSON.
type Endpoint struct {
	Addr       netip.AddrPort `json:"addr"`
	ID         node.ID        `json:"node_id"`
	External   netip.Addr     `json:"external,omitzero"`
	Joined     bool           `json:"joined"`
	Reachable  bool           `json:"reachable"`
	LastQuery  time.Time      `json:"last_query,omitzero"`
	Contacts   Contacts       `json:"contacts"`
	Remembered int            `json:"remembered"`
	// Buckets is indexed by how many leading bits their contacts share with ID.
	Buckets []Bucket `json:"buckets"`
}

// Contacts counts those of a routing table by their health.
type Contacts struct {
	Good         int `json:"good"`
	Questionable int `json:"questionable"`
	Bad          int `json:"bad"`
}

// A Bucket is one row of a routing table.
type Bucket struct {
	Contacts
	Capacity int `json:"capacity"`
}

// Traffic is a [node.Traffic] in JSON.
type Traffic struct {
	DatagramsIn  uint64            `json:"datagrams_in"`
	DatagramsOut uint64            `json:"datagrams_out"`
	BytesIn      uint64            `json:"bytes_in"`
	BytesOut     uint64            `json:"bytes_out"`
	Answered     map[string]uint64 `json:"answered"`
	Refused      uint64            `json:"refused"`
	Limited      uint64            `json:"limited"`
	Ignored      uint64            `json:"ignored"`
	Queries      uint64            `json:"queries"`
	Replies      uint64            `json:"replies"`
	Unanswered   uint64            `json:"unanswered"`
	SendErrors   uint64            `json:"send_errors"`
}

// Store is what a node holds for others.
type Store struct {
	Keys    int   `json:"keys"`
	Records int   `json:"records"`
	Items   int   `json:"items"`
	Bytes   int64 `json:"bytes"`
	Limit   int64 `json:"limit"`
}

func newStatus(s node.Status, now time.Time) Status {
	status := Status{
		Joined: s.Joined, Network: Public, NetworkSize: s.NetworkSize, Uptime: s.Uptime.Round(time.Millisecond).Seconds(),
		Dormant: s.Dormant, Announcements: s.Kept, Running: s.Running, Queued: s.Queued,
		Traffic: newTraffic(s.Traffic), Store: Store{s.Store.Keys, s.Store.Records, s.Store.Items, s.Store.Bytes, s.Store.Limit},
	}
	if s.Keyed != nil {
		status.Network, status.Keyed = Keyed, newCluster(s.Keyed)
	} else if s.Private {
		status.Network = Private
	}
	for _, e := range s.Endpoints {
		status.Endpoints = append(status.Endpoints, newEndpoint(e, now))
	}
	status.Reachable = slices.ContainsFunc(status.Endpoints, func(e Endpoint) bool { return e.Reachable })
	switch {
	case s.Problem != nil:
		status.Problem = s.Problem.Error()
	case status.Reachable:
	case isAlone(s):
		status.Problem = "it knows no other node; start one with this node as its bootstrap"
	case s.Uptime < reachableFor:
		status.Problem = "no other node has queried it yet; if that lasts, check that a firewall or NAT lets UDP in"
	default:
		status.Problem = "no other node has queried it for half an hour; check that a firewall or NAT lets UDP in"
	}
	return status
}

func isAlone(s node.Status) bool {
	if s.Keyed != nil {
		return s.NetworkSize <= 1
	}
	return !slices.ContainsFunc(s.Endpoints, func(e node.Endpoint) bool { return len(e.Contacts) > 0 })
}

func newEndpoint(e node.Endpoint, now time.Time) Endpoint {
	endpoint := Endpoint{
		Addr: e.Addr, ID: e.ID, External: e.External, Joined: e.Joined, Remembered: e.Remembered,
		Reachable: now.Sub(e.LastQuery) < reachableFor, LastQuery: e.LastQuery.UTC(), Buckets: []Bucket{},
	}
	var anyTable kbucket.Table
	for _, contact := range e.Contacts {
		for depth := len(endpoint.Buckets); depth <= contact.Depth; depth++ {
			endpoint.Buckets = append(endpoint.Buckets, Bucket{Capacity: anyTable.Capacity(depth)})
		}
		endpoint.Buckets[contact.Depth].count(contact.Health)
		endpoint.Contacts.count(contact.Health)
	}
	return endpoint
}

func (c *Contacts) count(h kbucket.Health) {
	switch h {
	case kbucket.Good:
		c.Good++
	case kbucket.Questionable:
		c.Questionable++
	case kbucket.Bad:
		c.Bad++
	}
}

func newTraffic(t node.Traffic) Traffic {
	answered := map[string]uint64{}
	for method, count := range t.Answered {
		answered[krpc.Method(method).String()] = count
	}
	return Traffic{
		DatagramsIn: t.DatagramsIn, DatagramsOut: t.DatagramsOut, BytesIn: t.BytesIn, BytesOut: t.BytesOut,
		Answered: answered, Refused: t.Refused, Limited: t.Limited, Ignored: t.Ignored,
		Queries: t.Queries, Replies: t.Replies, Unanswered: t.Unanswered, SendErrors: t.SendErrors,
	}
}

func (s *Server) status() Status { return newStatus(s.node.Status(), time.Now()) }

func (s *Server) getStatus(w http.ResponseWriter, _ *request) error {
	return reply(w, http.StatusOK, s.status())
}

// Status reports the state of the server's node.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, "GET", "/v1/status", nil)
}
