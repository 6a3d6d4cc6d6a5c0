package cluster

import (
	"math"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

const (
	// youngFor is longer than a new member waits for its share.
	youngFor = 2 * maxSettle
	// unsettledFor allows for the rounds of repair that refill a host which has
	// restarted empty.
	unsettledFor = 6 * roundEvery
)

// A Holder is a member that a key belongs on.
type Holder struct {
	kbucket.Contact
	Twin    bool // it was chosen for the key's twin
	Self    bool
	Suspect bool
}

func (c *Cluster) holder(m *member, twin bool) Holder {
	return Holder{Contact: kbucket.Contact{ID: m.ID, Addr: m.Addr}, Twin: twin, Self: m == c.self, Suspect: m.State == Suspect}
}

// Settled reports whether every holder has had time to get its entries since
// the members last changed.
func (c *Cluster) Settled(now time.Time) bool { return now.Sub(c.changed) > unsettledFor }

// Sources lists the members to read a key from. They are its holders, and those
// that had the key before them and may not have handed it on yet.
func (c *Cluster) Sources(key kbucket.ID, single bool, now time.Time) []Holder {
	r := c.currentRing()
	members := r.holders(make([]*member, 0, 2*r.replicas), key, single, c.config.Twin)
	holders := len(members)
	if now.Sub(c.lastMet) <= youngFor && holders < len(r.hosts) {
		members = r.forerunners(members, key, now)
		if !single {
			members = r.forerunners(members, c.config.Twin(key), now)
		}
	}
	sources := make([]Holder, len(members))
	for i, m := range members {
		sources[i] = c.holder(m, i >= r.replicas && i < holders)
	}
	return sources
}

// forerunners appends the hosts that may lately have been the closest to a target,
// unless dst has them: each that is senior to all that are closer.
func (r *ring) forerunners(dst []*member, target kbucket.ID, now time.Time) []*member {
	none := [cohorts]uint64{math.MaxUint64, math.MaxUint64, math.MaxUint64}
	eldest, passed := none, none
	for _, h := range r.hosts {
		group, rank := h.seniority(now)
		eldest[group] = min(eldest[group], rank)
	}
	r.outwards(target, func(m *member) bool {
		if group, rank := m.seniority(now); rank < passed[group] {
			if passed[group] = rank; !slices.Contains(dst, m) {
				dst = append(dst, m)
			}
		}
		return passed != eldest
	})
	return dst
}

// A cohort is members that were, as far as we can tell, in one network lately.
type cohort int

const (
	young    cohort = iota // they have just started
	newlyMet               // they are older, so they come from another half
	familiar
	cohorts
)

// seniority ranks a member within its cohort, the eldest lowest. Only the young
// differ, for they may have come one after another, as in a rolling restart.
func (m *member) seniority(now time.Time) (group cohort, rank uint64) {
	switch started := time.UnixMilli(int64(m.version)); {
	case now.Sub(started) <= youngFor:
		return young, m.version
	case now.Sub(m.met) <= youngFor:
		return newlyMet, 0
	}
	return familiar, 0
}
