package kbucket

import "slices"

// sparesPerBucket bounds the replacements. Walks meet new ones all the time,
// so a few fresh ones serve better than many that have aged unchecked.
const sparesPerBucket = 4

// introduce deals with an answer from a contact that is not a member.
func (t *Table) introduce(s *slot) {
	t.dropSpares(func(spare *slot) bool { return *spare.id() == *s.id() || spare.sameAddr(s) })

	// The answer disproves any other ID at its address, even if s stays out.
	former := t.first(func(member *slot) bool { return member.sameAddr(s) })
	if former == nil {
		t.admit(s)
		return
	}
	vacated := former.depth
	t.evict(former)
	t.admit(s)
	t.refill(vacated)
}

// admit makes s a member or a spare, unless a member that is not bad has its
// ID or is its rival: long-lived nodes are the likeliest to stay, and the
// hardest for an attacker to displace.
func (t *Table) admit(s *slot) {
	if known := t.members.find(s.id()); known != nil && !known.bad() || t.hasRival(s) {
		return
	}
	if !t.hasRoom(s.depth) && !t.displaceUnbound(s) {
		t.keepSpare(s)
		return
	}
	t.evictBadFor(s)
	t.members.insert(s)
	b := &t.buckets[s.depth]
	b.live++
	b.changed = max(b.changed, s.answered)
}

// hasRoom reports whether a bucket has a place that is free, or held by a bad member.
func (t *Table) hasRoom(depth uint8) bool {
	return int(depth) >= len(t.buckets) || t.buckets[depth].live < t.Capacity(int(depth))
}

func (t *Table) rivals(a, b *slot) bool { return !t.confined && a.rivals(b, t.family) }

func (t *Table) hasRival(s *slot) bool {
	return s.scope == Global &&
		t.first(func(member *slot) bool { return t.rivals(s, member) && !member.bad() }) != nil
}

// displaceUnbound makes room for s, if BEP 42 vouches for its ID, at the cost
// of a member for which it does not.
func (t *Table) displaceUnbound(s *slot) bool {
	if !s.bound {
		return false
	}
	unbound := t.first(func(member *slot) bool { return member.depth == s.depth && !member.bound })
	if unbound == nil {
		return false
	}
	if unbound.failures == 0 {
		t.keepSpare(unbound)
	}
	t.evict(unbound)
	return true
}

// evictBadFor removes the bad members that stand in the way of s: those that
// it clashes with, and then the longest unheard if its bucket is still full.
func (t *Table) evictBadFor(s *slot) {
	clashes := func(member *slot) bool {
		return member.bad() && (*member.id() == *s.id() || t.rivals(s, member))
	}
	for member := t.first(clashes); member != nil; member = t.first(clashes) {
		t.evict(member)
	}

	var worst *slot
	size := 0
	for i := range t.members.slots {
		if member := &t.members.slots[i]; member.depth == s.depth {
			size++
			if member.bad() && (worst == nil || member.heard < worst.heard) {
				worst = member
			}
		}
	}
	if worst != nil && size == t.Capacity(int(s.depth)) {
		t.evict(worst)
	}
}

func (t *Table) first(match func(member *slot) bool) *slot {
	for i := range t.members.slots {
		if member := &t.members.slots[i]; match(member) {
			return member
		}
	}
	return nil
}

func (t *Table) evict(member *slot) {
	if !member.bad() {
		t.buckets[member.depth].live--
	}
	t.members.delete(member.id())
}

// keepSpare adds s to the replacements, in place of its rivals there, so that
// one owner cannot flush out the rest.
func (t *Table) keepSpare(s *slot) {
	t.dropSpares(func(spare *slot) bool { return t.rivals(s, spare) })
	t.spares = append(t.spares, *s)
	if worst, _, n := t.rankSpares(s.depth); n > sparesPerBucket {
		t.spares = slices.Delete(t.spares, worst, worst+1)
	}
}

// refill promotes the best spares of a bucket for as long as it has room.
func (t *Table) refill(depth uint8) {
	for t.hasRoom(depth) {
		_, best, n := t.rankSpares(depth)
		if n == 0 {
			return
		}
		s := t.spares[best]
		t.spares = slices.Delete(t.spares, best, best+1)
		t.admit(&s)
	}
}

// rankSpares counts the spares of a bucket, and returns the indexes of the
// worst and the best. A bound ID ranks higher, and then a later arrival.
func (t *Table) rankSpares(depth uint8) (worst, best, n int) {
	for i := range t.spares {
		s := &t.spares[i]
		if s.depth != depth {
			continue
		}
		if n == 0 || !s.bound && t.spares[worst].bound {
			worst = i
		}
		if n == 0 || s.bound || !t.spares[best].bound {
			best = i
		}
		n++
	}
	return worst, best, n
}

func (t *Table) dropSpares(match func(spare *slot) bool) {
	for i := len(t.spares) - 1; i >= 0; i-- {
		if match(&t.spares[i]) {
			t.spares = slices.Delete(t.spares, i, i+1)
		}
	}
}

// discredit drops c if it is a spare, since one failure is enough for those,
// and returns its slot if it is a member.
func (t *Table) discredit(c *Contact) *slot {
	var s slot
	if !t.describe(&s, c) {
		return nil
	}
	t.dropSpares(func(spare *slot) bool { return spare.compact == s.compact })
	return t.member(&s)
}
