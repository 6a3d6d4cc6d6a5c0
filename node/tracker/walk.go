package tracker

import (
	"net/netip"
	"time"
)

const (
	// maxFound ends a walk early: it fills the largest answer.
	maxFound = maxWant
	// fewFound does so while the tracker has its limit of found peers. A client
	// reaches the rest through them.
	fewFound = 2 * fewPeers
	// headStart is how long a walk waits for its swarm's listings to be stored.
	// Of two clients that arrive at once on different nodes, one then finds the
	// other. A write that takes longer has reached the holders that are near.
	headStart = 50 * time.Millisecond
)

// A walk is one lookup, shared by all who wait for it to be closed.
type walk chan struct{}

// anyWalk returns the swarm's walk that will end first.
func (r *registry) anyWalk(s *swarm) walk {
	if s.walking != nil {
		return s.walking
	}
	return r.nextWalk(s)
}

// nextWalk returns one that has not begun.
func (r *registry) nextWalk(s *swarm) walk {
	if s.next == nil {
		if s.next = make(walk); s.walking == nil {
			r.walks.submit(s)
		}
	}
	return s.next
}

// walk carries out the swarm's next walk.
func (r *registry) walk(s *swarm) {
	r.mu.Lock()
	s.walking, s.next = s.next, nil
	if s.writes > 0 {
		s.written = make(chan struct{})
	}
	written := s.written
	r.mu.Unlock()

	if written != nil {
		select {
		case <-written:
		case <-time.After(headStart):
		}
	}
	taken, err := r.lookUp(s)

	r.mu.Lock()
	defer r.mu.Unlock()
	if s.walkFailed = r.failed(err); err == nil {
		if s.stale = r.moment(time.Now().Add(r.fresh)); taken == 0 {
			r.dropFound(s)
		}
	}
	close(s.walking)
	if s.walking, s.written = nil, nil; s.next != nil {
		r.walks.submit(s)
	}
}

// lookUp has the peers that it finds replace those of the last walk.
func (r *registry) lookUp(s *swarm) (taken int, _ error) {
	for found, err := range r.node.Lookup(r.life, s.infoHash) {
		if err != nil {
			return taken, err
		}
		r.mu.Lock()
		if !r.isClient(s, found.Addr) {
			if taken++; taken == 1 {
				r.dropFound(s)
			}
			s.found.add(found.Addr)
			r.found++
		}
		enough := r.foundEnough(taken)
		r.mu.Unlock()
		if enough {
			break
		}
	}
	return taken, nil
}

func (r *registry) foundEnough(taken int) bool {
	return taken == maxFound || taken >= fewFound && r.found >= r.limits.found
}

func (r *registry) dropFound(s *swarm) {
	r.found -= s.found.len()
	s.found = roster{}
}

// isClient reports whether the tracker knows of a peer at first hand, which beats
// the network's word: it is listed here already, or it has stopped.
func (r *registry) isClient(s *swarm, found netip.AddrPort) bool {
	return s.client(newPeer(found.Addr(), found.Port())) != nil ||
		r.host.listedAs(found.Addr()) && s.client(newPeer(netip.Addr{}, found.Port())) != nil
}
