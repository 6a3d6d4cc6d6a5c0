package httpapi

import (
	"context"
	"iter"
	"net/http"
	"net/netip"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// A Swarm is a [node.Swarm] in JSON.
type Swarm struct {
	InfoHash node.ID `json:"infohash"`
	Seeds    int     `json:"seeds"`
	Leechers int     `json:"leechers"`
	Nodes    int     `json:"nodes"`
}

// NewSwarm describes the scrape of infohash.
func NewSwarm(infohash node.ID, s node.Swarm) Swarm {
	return Swarm{infohash, s.Seeds, s.Leechers, s.Nodes}
}

func (s *Server) getScrape(w http.ResponseWriter, r *request) error {
	infohash, err := r.hash("infohash")
	if err != nil {
		return err
	}
	swarm, err := s.node.Scrape(r.Context(), infohash)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, NewSwarm(infohash, swarm))
}

// Scrape is [node.Node.Scrape].
func (c *Client) Scrape(ctx context.Context, infohash node.ID) (node.Swarm, error) {
	s, err := call[Swarm](ctx, c, "GET", "/v1/scrape/"+infohash.String(), nil)
	return node.Swarm{Seeds: s.Seeds, Leechers: s.Leechers, Nodes: s.Nodes}, err
}

// A Sighting is a [node.Sighting] in JSON.
type Sighting struct {
	InfoHash node.ID        `json:"infohash"`
	Node     netip.AddrPort `json:"node"`
	NodeID   node.ID        `json:"node_id"`
}

// NewSighting describes one result of a sweep.
func NewSighting(s node.Sighting) Sighting { return Sighting{s.InfoHash, s.From.Addr, s.From.ID} }

func (s Sighting) meaning() node.Sighting {
	return node.Sighting{InfoHash: s.InfoHash, From: kbucket.Contact{ID: s.NodeID, Addr: s.Node}}
}

func (s *Server) getSample(w http.ResponseWriter, r *request) error {
	count, err := r.natural("count")
	if err != nil || count != nil && *count == 0 {
		return badRequest("count must be at least 1")
	}
	return stream(w, r, func(ctx context.Context) iter.Seq2[node.Sighting, error] {
		return func(yield func(node.Sighting, error) bool) {
			var seen int64
			for sighting, err := range s.node.Sample(ctx) {
				if seen++; !yield(sighting, err) || count != nil && seen == *count {
					return
				}
			}
		}
	}, NewSighting)
}

// Sample is [node.Node.Sample].
func (c *Client) Sample(ctx context.Context) iter.Seq2[node.Sighting, error] {
	return lines(ctx, c, "GET", "/v1/sample", nil, Sighting.meaning)
}
