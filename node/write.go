package node

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/walk"
)

const (
	// writeTries makes a lost write rarer than a node that has just died.
	writeTries = 3
	// maxToken is above the 20 bytes of the longest in use. We repeat a token,
	// so a long one would make us send more than we mean to.
	maxToken = 64
)

// A Holder is a node that has stored something for us.
type Holder struct {
	kbucket.Contact
	Placement Placement
}

// A Receipt says where something was stored.
type Receipt struct {
	Holders []Holder
}

// A writer stores something on the nodes that its searches find. It writes to
// a node as soon as that is surely among the closest, without waiting for the
// walk to outlast the dead. A node that fails makes way for the next.
type writer struct {
	*job
	// compose fills in the query that stores on one node, all but the token.
	compose func(s *search, to *walk.Candidate, m *krpc.Message)
	// storeHere stores on this node, when it is among the closest.
	storeHere func(s *search) error
	// withholds, if set, reports whether a search's writes must wait.
	withholds func(s *search) bool

	searches searches
	writes   []*write
	refusal  error // the last reason that a node gave
}

type writeState uint8

const (
	writing writeState = iota
	stored
	failed
	outranked // the node holds another writer's item, and keeps its place
	writeStates
)

// A write is the storing on one node.
type write struct {
	writer *writer
	search *search
	to     *walk.Candidate
	state  writeState
	tries  int
	sent   time.Time
}

// add takes on a search, whose replies carry the tokens. An endpoint's twin
// comes straight after its primary.
func (w *writer) add(s *search) {
	took := s.took
	s.took = func(s *search, from *walk.Candidate, m *krpc.Message) {
		if len(m.Token) == 0 || len(m.Token) > maxToken {
			from.Exclude()
		} else {
			from.Token = bytes.Clone(m.Token)
		}
		if took != nil {
			took(s, from, m)
		}
	}
	if !w.cfg.ReadOnly {
		s.AddSelf(s.from.id)
	}
	w.searches = append(w.searches, s)
}

// step moves the walks and the writes on, and reports whether all have ended.
func (w *writer) step() (wake time.Time, done bool) {
	for again := true; again; {
		wake, done = w.searches.step(w.job)
		again = false
		for i := range w.searches {
			again = w.choose(i) || again
		}
		for _, wr := range w.writes {
			if wr.state == writing {
				wake = alarm.Earliest(wake, wr.step())
				done, again = false, again || wr.state == failed
			}
		}
	}
	return wake, done
}

// choose starts the writes that search i is ready for, and reports whether it
// has passed over a node, so that the walk must go farther.
func (w *writer) choose(i int) (passedOver bool) {
	s := w.searches[i]
	if w.withholds != nil && w.withholds(s) {
		return false
	}
	for c := range s.Closest(w.now, s.from.roundTrips.Timing()) {
		at := slices.IndexFunc(w.writes, func(o *write) bool { return o.search.from == s.from && w.sameHost(o.to.Addr, c.Addr) })
		if at >= 0 && w.writes[at].search == s {
			continue
		}
		if at >= 0 { // no host counts for both placements
			// Who is next is not known until the walk has had another step.
			c.Exclude()
			return true
		}
		// The primary has first choice, since stock clients look only there.
		if s.placement == Secondary {
			if primary := w.searches[i-1]; !primary.Done() && !primary.Beyond(c.ID) {
				continue
			}
		}
		w.writes = append(w.writes, &write{writer: w, search: s, to: c})
	}
	return false
}

// sameHost takes the ports of one global IP for one host, unless the network is private.
func (w *writer) sameHost(a, b netip.AddrPort) bool {
	return a == b || a.Addr() == b.Addr() && !w.cfg.Private && kbucket.ScopeOf(a.Addr()) == kbucket.Global
}

// step sends, repeats or abandons the write, and returns when to call it again.
func (wr *write) step() time.Time {
	w, e := wr.writer, wr.search.from
	if !wr.to.Addr.IsValid() {
		wr.end(w.storeHere(wr.search))
		w.wake()
		return time.Time{}
	}
	wait := max(e.roundTrips.Timing().Overdue, 2*wr.to.RTT)
	if due := wr.sent.Add(wait); wr.tries > 0 && due.After(w.now) {
		return due
	}
	if wr.tries == writeTries {
		wr.end(fmt.Errorf("%s did not acknowledge it", wr.to.Addr))
		return time.Time{}
	}
	m := &w.scratch.draft
	*m = krpc.Message{Body: krpc.Body{Token: wr.to.Token}}
	w.compose(wr.search, wr.to, m)
	if !w.ask(e, exchange{to: wr.to.Contact, listener: wr}, m) {
		return time.Time{}
	}
	wr.tries++
	wr.sent = w.now
	return w.now.Add(wait)
}

func (wr *write) replied(_ *exchange, m *krpc.Message) {
	if m.Kind == krpc.Reply {
		wr.end(nil)
	} else if wr.state == writing {
		wr.end(fmt.Errorf("%s said %w", wr.to.Addr, krpc.Error{Code: m.Error.Code, Text: bytes.Clone(m.Error.Text)}))
	}
}

func (wr *write) end(err error) {
	switch {
	case err == nil:
		wr.state = stored
	case isConflict(err):
		wr.state, wr.writer.refusal = outranked, err
	default:
		wr.state, wr.writer.refusal = failed, err
		wr.to.Exclude()
	}
}

func (w *writer) receipt() (r Receipt) {
	for _, wr := range w.writes {
		if wr.state == stored {
			holder := Holder{wr.to.Contact, wr.search.placement}
			if !holder.Addr.IsValid() {
				holder.Addr = wr.search.from.addr
			}
			r.Holders = append(r.Holders, holder)
		}
	}
	return r
}

// conclude ends the job once step is done, handing over the receipt if there is one.
func (w *writer) conclude(deliver func(Receipt)) {
	switch r := w.receipt(); {
	case !w.searches.reached(w.job):
		w.giveUp()
	case len(r.Holders) > 0:
		deliver(r)
		w.finish(nil)
	case w.refusal != nil:
		w.finish(fmt.Errorf("%w: %w", ErrNotStored, w.refusal))
	default:
		w.finish(fmt.Errorf("%w: none of those that answered gave a token", ErrNotStored))
	}
}
