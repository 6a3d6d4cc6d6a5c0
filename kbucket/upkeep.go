package kbucket

import (
	"math/rand/v2"
	"time"
)

const (
	// staleAfter leaves three minutes to ping a contact before it turns
	// questionable, so a live one is never missing from our answers.
	staleAfter = goodFor - 3*time.Minute

	// probeGap outlasts the longest that common clients wait for an answer
	// (libtorrent's 15 s), so a contact has one ping in flight at most.
	probeGap = 20 * time.Second

	// badProbeGap keeps the pings to a whole table of 200 bad contacts, as
	// after an outage, under one a second.
	badProbeGap = 5 * time.Minute

	// refreshAfter is how long a bucket may go unchanged (BEP 5).
	refreshAfter = 15 * time.Minute

	// refreshDepths bounds the buckets that are refreshed. No swarm has 2^32
	// nodes, so a deeper contact chose its ID, and must not cost us a walk for
	// each empty bucket above it.
	refreshDepths = 32
)

// Stale appends up to n contacts that are due a ping: those that missed a
// query, or are questionable or soon will be. The longest unheard come first,
// and bad ones last. A contact is not returned again for 20 seconds, or for 5
// minutes if it is bad.
func (t *Table) Stale(dst []Contact, n int, now time.Time) []Contact {
	at := t.instant(now)
	for ; n > 0; n-- {
		var next *slot
		for i := range t.members.slots {
			if s := &t.members.slots[i]; s.due(at) && (next == nil || s.pingsBefore(next)) {
				next = s
			}
		}
		if next == nil {
			break
		}
		next.probed = at
		dst = append(dst, next.contact(t.family))
	}
	return dst
}

func (s *slot) due(now instant) bool {
	if s.bad() {
		return now-s.probed >= badProbeGap
	}
	return (s.failures > 0 || now-s.heard >= staleAfter) && now-s.probed >= probeGap
}

// pingsBefore orders contacts that are due. Bad ones take turns, or the
// longest dead would use up every ping.
func (s *slot) pingsBefore(other *slot) bool {
	switch {
	case s.bad() != other.bad():
		return other.bad()
	case s.bad() && s.probed != other.probed:
		return s.probed < other.probed
	}
	return s.heard < other.heard
}

// Neglected returns a random target in a bucket that needs a refreshing walk,
// and counts that bucket as refreshed. A bucket needs one after 15 minutes in
// which it neither gained a contact nor, being full, had an answer.
func (t *Table) Neglected(now time.Time, rng *rand.Rand) (target ID, ok bool) {
	at := t.instant(now)
	for depth := range min(len(t.buckets), refreshDepths) {
		if b := &t.buckets[depth]; at-b.changed >= refreshAfter {
			b.changed = at
			return t.self.RandomAt(depth, rng), true
		}
	}
	return ID{}, false
}
