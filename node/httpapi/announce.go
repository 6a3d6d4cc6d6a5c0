package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

type announcement struct {
	InfoHash *node.ID   `json:"infohash"` // a pointer, or a missing one would be 00…00
	Port     uint16     `json:"port"`
	Seed     bool       `json:"seed"`
	Host     netip.Addr `json:"host,omitzero"`
}

func newAnnouncement(a node.Announcement) announcement {
	return announcement{&a.InfoHash, a.Port, a.Seed, a.Host}
}

func (r *request) announcement() (a node.Announcement, err error) {
	if a.InfoHash, err = r.hash("infohash"); err != nil {
		return a, err
	}
	port, err := strconv.ParseUint(r.query.Get("port"), 10, 16)
	if err != nil || port == 0 {
		return a, badRequest("port must give the BitTorrent client's port, from 1 to 65535")
	}
	a.Port = uint16(port)
	if a.Host.UnmarshalText([]byte(r.query.Get("host"))) != nil {
		return a, badRequest("host must be an IP address")
	}
	a.Seed, err = r.flag("seed")
	return a, err
}

type receipt struct {
	Copies  int      `json:"copies"`
	Holders []holder `json:"holders"`
}

type holder struct {
	Node      netip.AddrPort `json:"node"`
	NodeID    node.ID        `json:"node_id"`
	Placement string         `json:"placement"`
}

func newReceipt(r node.Receipt) receipt {
	holders := make([]holder, len(r.Holders))
	for i, h := range r.Holders {
		holders[i] = holder{h.Addr, h.ID, h.Placement.String()}
	}
	return receipt{len(holders), holders}
}

func (r receipt) meaning() node.Receipt {
	holders := make([]node.Holder, len(r.Holders))
	for i, h := range r.Holders {
		holders[i] = node.Holder{Contact: kbucket.Contact{ID: h.NodeID, Addr: h.Node}, Placement: placementNamed(h.Placement)}
	}
	return node.Receipt{Holders: holders}
}

func (s *Server) postPeer(w http.ResponseWriter, r *request) error {
	a, err := r.announcement()
	if err != nil {
		return err
	}
	stored, err := s.node.Announce(r.Context(), a)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, newReceipt(stored))
}

// Announce is [node.Node.Announce]. By default it lists the server's host.
func (c *Client) Announce(ctx context.Context, a node.Announcement) (node.Receipt, error) {
	path := fmt.Sprintf("/v1/peers/%s?port=%d&seed=%t", a.InfoHash, a.Port, a.Seed)
	if a.Host.IsValid() {
		path += "&host=" + url.QueryEscape(a.Host.String())
	}
	r, err := call[receipt](ctx, c, "POST", path, nil)
	return r.meaning(), err
}
