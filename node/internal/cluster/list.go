package cluster

import (
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// PulledAt returns when a part of the member list last came. The longest list
// takes 40 round trips.
func (c *Cluster) PulledAt() time.Time { return c.pulledAt }

// pull fetches a member's list a page at a time, and then merges it.
func (c *Cluster) pull(source *member, first kbucket.ID, list []Member) {
	q := &request{kind: kindList, body: first[:]}
	q.done = func(r *reader) {
		if r == nil {
			c.pulling = false
			return
		}
		c.pulledAt = c.now
		more, next := r.bool(), r.id()
		for r.more() {
			list = append(list, r.member(q.to))
		}
		switch {
		case r.failed || len(list) > 2*rosterLimit || more && next.Compare(first) <= 0:
			c.pulling = false
		case more:
			c.pull(source, next, list)
		default:
			c.pulling = false
			c.merge(list)
		}
	}
	c.ask(&source.link, q)
}

func (c *Cluster) merge(list []Member) {
	if c.config.Observer {
		// An observer has no opinions: the list replaces what it knew.
		listed := make(map[kbucket.ID]bool, len(list))
		for _, news := range list {
			listed[news.ID] = true
		}
		for _, m := range c.members {
			if !listed[m.ID] && m.live() {
				c.setState(m, Dead)
			}
		}
	}
	for _, news := range list {
		c.learn(news, false)
	}
	c.joined = true
}

func (c *Cluster) answerList(reply []byte, r *reader) []byte {
	start, _ := c.search(r.id())
	if r.failed {
		return nil
	}
	const prefixSize = 1 + len(kbucket.ID{})
	var page []byte
	var next *member
	for _, m := range c.members[start:] {
		if prefixSize+len(page)+maxMemberSize > maxBody {
			next = m
			break
		}
		if m == c.self {
			page = m.append(page, netip.AddrPort{})
		} else if c.newsworthy(m) {
			page = m.append(page, m.Addr)
		}
	}
	var nextID kbucket.ID
	if next != nil {
		nextID = next.ID
	}
	return append(append(appendBool(reply, next != nil), nextID[:]...), page...)
}

func (c *Cluster) newsworthy(m *member) bool { return m.live() || c.now.Sub(m.since) < newsFor }
