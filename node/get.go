package node

import (
	"context"
	"fmt"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

// A Copy is a verified item, and the first node that gave it.
type Copy struct {
	Item
	From kbucket.Contact
}

// Get fetches an item and verifies it. An immutable one is returned as soon as
// any node gives it. For a mutable one all of the closest nodes are heard, and
// the highest seq is returned. If they have none, the error is [ErrNotFound].
func (n *Node) Get(ctx context.Context, ref ItemRef) (Copy, error) {
	if err := checkSalt(ref.Salt); err != nil {
		return Copy{}, err
	}
	return call(ctx, n, func(j *job, out *feed[Copy]) task {
		return &get{job: j, reading: newReading(ref), deliver: out.push}
	})
}

// An inquiry puts one question to a key's holders: searches do, or on a keyed
// network a fetch.
type inquiry interface {
	step(*job) (wake time.Time, done bool)
	reached(*job) bool
}

type get struct {
	*job
	reading
	inquiry inquiry
	deliver func(Copy)
}

func (g *get) begin() {
	g.recall(g.core)
	if g.keyed != nil {
		g.inquiry = g.fromHolders(g.job)
		return
	}
	g.readStore(g.core)
	var all searches
	for _, e := range g.readers() {
		s := g.newSearch(e, krpc.Get, g.hash, max(g.cfg.Replicas, kbucket.K), e.readEffort(Primary))
		s.took = g.took
		all = append(all, s)
	}
	g.inquiry = all
}

func (g *get) advance() time.Time {
	if !g.settled() {
		if wake, done := g.inquiry.step(g.job); !done && !g.settled() {
			return wake
		}
	}
	switch best := g.best(); {
	case best != nil && (best.holders > 0 || g.inquiry.reached(g.job)):
		g.deliver(best.Copy)
		g.finish(nil)
	case !g.inquiry.reached(g.job):
		g.giveUp()
	case g.otherSalt:
		g.finish(fmt.Errorf("%w: a signed item is at %s, but not with this salt", ErrNotFound, g.hash))
	default:
		g.finish(fmt.Errorf("%w: no node has the item %s", ErrNotFound, g.hash))
	}
	return time.Time{}
}
