package httpapi

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/twinkad/twinkad/node"
)

const (
	// keepBatch announcements fit in a body, whatever their hosts.
	keepBatch = 10_000
	// maxListings go on at once: each has a copy of up to a million announcements.
	maxListings = 2
)

type round struct {
	At     time.Time `json:"at"`
	Copies int       `json:"copies"`
	failure
}

func newRound(r node.Round) round { return round{r.At.UTC(), r.Copies, newFailure(r.Err)} }

// The health of what the node keeps is that of its last round.
const (
	healthStored  = "stored"
	healthWaiting = "waiting"
	healthFailing = "failing"
)

func healthOf(last node.Round) string {
	switch {
	case last.At.IsZero():
		return healthWaiting
	case last.Err != nil:
		return healthFailing
	}
	return healthStored
}

// A renewal is how something that the node keeps is faring.
type renewal struct {
	Health string    `json:"health"`
	Last   round     `json:"last_round,omitzero"`
	Next   time.Time `json:"next_round,omitzero"`
}

func newRenewal(last node.Round, next time.Time) renewal {
	return renewal{healthOf(last), newRound(last), next.UTC()}
}

type kept struct {
	announcement
	renewal
}

func newKept(k node.Kept) kept {
	return kept{newAnnouncement(k.Announcement), newRenewal(k.Last, k.Next)}
}

func (s *Server) putAnnouncement(w http.ResponseWriter, r *request) error {
	a, err := r.announcement()
	if err != nil {
		return err
	}
	if err := s.node.Keep(a); err != nil {
		return err
	}
	return reply(w, http.StatusOK, newAnnouncement(a))
}

func (s *Server) postAnnouncements(w http.ResponseWriter, r *request) error {
	var all []node.Announcement
	err := readObjects(r, func(a kept) error { // so that a listing can be sent back
		if a.InfoHash == nil {
			return badRequest("object %d has no infohash", len(all)+1)
		}
		all = append(all, node.Announcement{InfoHash: *a.InfoHash, Port: a.Port, Seed: a.Seed, Host: a.Host})
		return nil
	})
	if err != nil {
		return err
	}
	return noContent(w, s.node.Keep(all...))
}

// Keep is [node.Node.Keep]: the server announces its own host, and goes on
// after the client has left. It takes 10,000 at a time, all or none of them.
func (c *Client) Keep(ctx context.Context, announcements ...node.Announcement) error {
	for batch := range slices.Chunk(announcements, keepBatch) {
		var body bytes.Buffer
		for _, a := range batch {
			if err := encode(&body, newAnnouncement(a)); err != nil {
				return err
			}
		}
		if err := c.command(ctx, "POST", "/v1/announcements", body.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) getAnnouncement(w http.ResponseWriter, r *request) error {
	infohash, err := r.hash("infohash")
	if err != nil {
		return err
	}
	last, err := s.node.Announced(r.Context(), infohash)
	if last.At.IsZero() {
		return err
	}
	return reply(w, http.StatusOK, newRound(last))
}

// Announced is [node.Node.Announced].
func (c *Client) Announced(ctx context.Context, infohash node.ID) (node.Round, error) {
	r, err := call[round](ctx, c.waiting(), "GET", "/v1/announcements/"+infohash.String(), nil)
	if err != nil {
		return node.Round{}, err
	}
	return node.Round{At: r.At, Copies: r.Copies, Err: r.asError()}, r.asError()
}

func (s *Server) deleteAnnouncement(w http.ResponseWriter, r *request) error {
	infohash, err := r.hash("infohash")
	if err != nil {
		return err
	}
	return noContent(w, s.node.Withdraw(r.Context(), infohash))
}

// Withdraw is [node.Node.Withdraw].
func (c *Client) Withdraw(ctx context.Context, infohash node.ID) error {
	return c.command(ctx, "DELETE", "/v1/announcements/"+infohash.String(), nil)
}

func (s *Server) getAnnouncements(w http.ResponseWriter, r *request) error {
	return list(s, w, r, s.node.Announcements, newKept)
}

// list writes a line for each of all that the node keeps.
func list[T, Line any](s *Server, w http.ResponseWriter, r *request, all func() []T, line func(T) Line) error {
	select {
	case s.listings <- struct{}{}:
		defer func() { <-s.listings }()
	case <-r.Context().Done():
		return r.Context().Err()
	}
	w.Header().Set("Content-Type", linesType)
	for _, k := range all() {
		if err := encode(w, line(k)); err != nil {
			return context.Canceled
		}
	}
	return nil
}
