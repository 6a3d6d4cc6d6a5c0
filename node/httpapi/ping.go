package httpapi

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

type resolution struct {
	Nodes []netip.AddrPort `json:"nodes"`
}

func (s *Server) getResolve(w http.ResponseWriter, r *request) error {
	addrs, err := s.node.Resolve(r.Context(), r.query.Get("host"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, resolution{addrs})
}

// Resolve is [node.Node.Resolve], with the server's DNS.
func (c *Client) Resolve(ctx context.Context, hostPort string) ([]netip.AddrPort, error) {
	r, err := call[resolution](ctx, c, "GET", "/v1/resolve?host="+url.QueryEscape(hostPort), nil)
	return r.Nodes, err
}

type pong struct {
	Node    netip.AddrPort `json:"node"`
	NodeID  node.ID        `json:"node_id"`
	RTT     milliseconds   `json:"rtt_ms"`
	Version []byte         `json:"version,omitempty"`
	Seen    netip.AddrPort `json:"seen_as,omitzero"`
}

func (s *Server) getPing(w http.ResponseWriter, r *request) error {
	addr, err := netip.ParseAddrPort(r.query.Get("node"))
	if err != nil {
		return badRequest("node must be an IP address and a port")
	}
	p, err := s.node.Ping(r.Context(), addr)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, pong{p.Addr, p.ID, inMilliseconds(p.RTT), []byte(p.Version), p.Seen})
}

// Ping is [node.Node.Ping].
func (c *Client) Ping(ctx context.Context, addr netip.AddrPort) (node.Pong, error) {
	p, err := call[pong](ctx, c, "GET", "/v1/ping?node="+url.QueryEscape(addr.String()), nil)
	return node.Pong{
		Contact: kbucket.Contact{ID: p.NodeID, Addr: p.Node}, RTT: p.RTT.duration(), Version: string(p.Version), Seen: p.Seen,
	}, err
}
