package bloomstore

import (
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// Add stores r, unless it has expired or the store has a record of the same key
// and peer that is as good; then changed is false.
//
// A peer that the key already has is never refused. A new one gets [ErrFull]
// at the memory limit, and [ErrSwarmFull] once the key has, in its address
// family, 6,000 of its kind (seeds, leechers or tombstones) or 12,000 in all.
// It gets [ErrShare] once the key has 16 ports of its global IP, 2,000 of any
// other IP or 256 peers of its global IPv6 /64, and when the store is three
// quarters full and its source has taken 1/256 of the limit beyond that.
func (s *Store) Add(r Record, now time.Time) (changed bool, err error) {
	m, err := r.member()
	at := instantOf(now)
	if err != nil || m.lease.expired(at) {
		return false, err
	}
	h := s.table.hash(&r.Key)
	switch i, e := s.table.findHashed(h, &r.Key, peerSpace); {
	case e == nil || s.expire(i, at):
		changed, err = s.addKey(h, &r.Key, m)
	case e.kind == loneEntry:
		changed, err = s.addToLone(e, m)
	default:
		changed, err = s.addToSwarm(s.swarmOf(e), m)
	}
	if changed {
		s.changes.Records++
		s.sweep.expect(m.lease.end())
	}
	return changed, err
}

func (s *Store) addKey(h hash, key *kbucket.ID, m member) (bool, error) {
	fitsEntry, size := m.rank.family() == kbucket.IPv4, keyBytes
	if !fitsEntry {
		size += swarmBytes(1)
	}
	if err := s.admitMember(&m, size); err != nil {
		return false, err
	}
	if e := s.table.insert(h, key); fitsEntry {
		e.setLone(&m)
	} else {
		s.openSwarm(e, 1).insert(m)
	}
	return true, nil
}

func (s *Store) addToLone(e *entry, m member) (bool, error) {
	if e.loneIs(&m) {
		wins := m.beats(e.lease, e.flags)
		if wins {
			e.lease, e.flags = m.lease, m.flags|e.flags&chargedFlag
		}
		return wins, nil
	}
	if err := s.admitMember(&m, swarmBytes(2)); err != nil {
		return false, err
	}
	first := e.lone()
	w := s.openSwarm(e, 2)
	w.insert(first)
	w.insert(m)
	return true, nil
}

func (s *Store) addToSwarm(w *swarm, m member) (bool, error) {
	if i, ok := w.find(m); ok {
		wins := m.beats(w.members[i].lease, w.members[i].flags)
		if wins {
			w.replace(i, m)
		}
		return wins, nil
	}
	if err := w.checkLimits(&m); err != nil {
		return false, err
	}
	room := cap(w.members)
	if len(w.members) == room {
		room *= 2
	}
	if err := s.admitMember(&m, swarmBytes(room)-swarmBytes(cap(w.members))); err != nil {
		return false, err
	}
	if room > cap(w.members) {
		s.resizeSwarm(w, room)
	}
	w.insert(m)
	return true, nil
}

// Remove forgets the record of key and peer, if there is one, and leaves no
// tombstone.
func (s *Store) Remove(key kbucket.ID, peer netip.AddrPort) {
	i, e := s.table.find(&key, peerSpace)
	if e == nil || !peer.IsValid() {
		return
	}
	s.changes.Records++
	m := newMember(peer, 0, 0)
	if e.kind == loneEntry {
		if e.loneIs(&m) {
			s.removeLone(i)
		}
		return
	}
	w := s.swarmOf(e)
	if j, ok := w.find(m); ok {
		s.releaseMember(&w.members[j])
		w.delete(j)
		s.settleSwarm(i)
	}
}

func (s *Store) removeLone(i int) {
	m := s.table.entries.at(i).lone()
	s.releaseMember(&m)
	s.table.remove(i)
}
