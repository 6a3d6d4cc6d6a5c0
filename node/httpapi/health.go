package httpapi

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/twinkad/twinkad/node"
)

const (
	// healthRows is as many announcements as anyone reads on a page.
	healthRows = 100
	// healthRest is how long a count stands, for each announcement in it. One
	// takes about a microsecond, so counting gets a hundredth of a core, however
	// many pages and scrapers ask.
	healthRest = 100 * time.Microsecond
)

// health is the kept announcements in brief.
type health struct {
	At      time.Time `json:"at"`
	Stored  int       `json:"stored"`
	Waiting int       `json:"waiting"`
	Failing int       `json:"failing"`
	Worst   []kept    `json:"worst"`
}

func newHealth(all []node.Kept, at time.Time) health {
	counts, rows := map[string]int{}, map[string][]kept{}
	for _, k := range all {
		h := healthOf(k.Last)
		if counts[h]++; counts[h] <= healthRows {
			rows[h] = append(rows[h], newKept(k))
		}
	}
	worst := slices.Concat(rows[healthFailing], rows[healthWaiting], rows[healthStored])
	return health{
		at.UTC(), counts[healthStored], counts[healthWaiting], counts[healthFailing],
		append([]kept{}, worst[:min(len(worst), healthRows)]...),
	}
}

type healthCache struct {
	mu     sync.Mutex
	latest health
	until  time.Time
}

func (c *healthCache) of(n *node.Node) health {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := time.Now(); !now.Before(c.until) {
		all := n.Announcements()
		c.latest, c.until = newHealth(all, now), now.Add(time.Duration(len(all))*healthRest)
	}
	return c.latest
}

func (s *Server) getHealth(w http.ResponseWriter, _ *request) error {
	return reply(w, http.StatusOK, s.health.of(s.node))
}

type verdict struct {
	OK bool `json:"ok"`
}

func getAlive(w http.ResponseWriter, _ *request) error { return reply(w, http.StatusOK, verdict{true}) }

// getReady needs no token, so it leaves out the reason, which names hosts.
func (s *Server) getReady(w http.ResponseWriter, _ *request) error {
	if !s.node.Status().Joined {
		return fmt.Errorf("%w: not joined; /v1/status says why", node.ErrUnreachable)
	}
	return reply(w, http.StatusOK, verdict{true})
}
