package tracker

import (
	"net/netip"
	"time"
)

const (
	// maxFound ends a walk early: it fills the largest answer.
	maxFound = maxWant
	// headStart is how long a walk waits for a newcomer's listing to be stored.
	// Of two clients that arrive at once on different nodes, one then finds the
	// other. A write that takes longer has reached the holders that are near.
	headStart = 50 * time.Millisecond
)

// A walk is one lookup, shared by all who wait for it.
type walk struct {
	after <-chan struct{} // the write that it gives a head start, if any
	done  chan struct{}
}

// anyWalk returns the swarm's walk that will end first.
func (r *registry) anyWalk(s *swarm) *walk {
	if s.walking != nil {
		return s.walking
	}
	return r.nextWalk(s)
}

// walkAfter returns a walk that has not begun, and will follow c's write.
func (r *registry) walkAfter(c *client) *walk {
	w := r.nextWalk(c.swarm)
	w.after = c.writing
	return w
}

func (r *registry) nextWalk(s *swarm) *walk {
	if s.next == nil {
		if s.next = (&walk{done: make(chan struct{})}); s.walking == nil {
			r.walks.submit(func() { r.walk(s) })
		}
	}
	return s.next
}

// walk carries out the swarm's next walk.
func (r *registry) walk(s *swarm) {
	r.mu.Lock()
	w := s.next
	s.walking, s.next = w, nil
	r.mu.Unlock()

	if w.after != nil {
		select {
		case <-w.after:
		case <-time.After(headStart):
		}
	}
	taken, err := r.lookUp(s)

	r.mu.Lock()
	defer r.mu.Unlock()
	if s.err = err; err == nil {
		if s.walked = time.Now(); taken == 0 {
			s.found = roster{}
		}
	}
	if s.walking = nil; s.next != nil {
		r.walks.submit(func() { r.walk(s) })
	}
	close(w.done)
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
				s.found = roster{}
			}
			s.found.add(found.Addr)
		}
		r.mu.Unlock()
		if taken == maxFound {
			break
		}
	}
	return taken, nil
}

// isClient reports whether the tracker knows of a peer at first hand, which beats
// the network's word: it is in the roster already, or it has stopped.
func (r *registry) isClient(s *swarm, found netip.AddrPort) bool {
	return s.client(peer{found.Addr(), found.Port()}) != nil ||
		r.host.listedAs(found.Addr()) && s.client(peer{port: found.Port()}) != nil
}
