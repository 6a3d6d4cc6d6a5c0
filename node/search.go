package node

import (
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// bitTime is what it costs a walk, on the internet, to come one bit closer to
// its target: a raced hop takes about 100 ms and gains 3 or 4.
const bitTime = 30 * time.Millisecond

// A search is one walk, from one endpoint, with the queries that it sends.
type search struct {
	*walk.Walk
	job       *job
	from      *endpoint
	target    ID
	placement Placement
	effort    effort

	// request is the query for each node, and took is given each reply to it.
	request krpc.Message
	took    func(s *search, from *walk.Candidate, m *krpc.Message)
	trace   func(Event) // nil unless somebody watches

	began    time.Time
	routers  int // among the nodes that have answered
	reseeded bool
	counted  bool
}

// newSearch plans a walk to the size closest nodes. The caller sets took.
func (j *job) newSearch(e *endpoint, method krpc.Method, target ID, size int, effort effort) *search {
	effort.Size, effort.Confined = size, j.cfg.Private
	s := &search{job: j, from: e, target: target, effort: effort, began: j.now}
	s.Walk = walk.New(target, effort.Policy, e.census.near(size))
	if s.request.Method = method; method == krpc.GetPeers {
		s.request.InfoHash = krpc.Some(target)
	} else {
		s.request.Target = krpc.Some(target)
	}
	s.seed(max(size, kbucket.K) + kbucket.K/2)
	return s
}

// seed gives the walk the n closest nodes that we know, and a few quick ones.
func (s *search) seed(n int) {
	e, scratch := s.from, &s.from.scratch
	offer := func(l walk.Lead) {
		if e.isOther(l.Addr) && !e.suspects.shuns(l.Addr, e.now) {
			s.Add(l)
		}
	}
	if s.Answers() == 0 {
		scratch.entries = e.cache.Quickest(scratch.entries[:0], s.target, s.effort.quick, bitTime)
		for _, known := range scratch.entries {
			offer(walk.Lead{Contact: known.Contact, RTT: known.RTT, Urgent: true})
		}
	}
	scratch.entries = e.cache.Closest(scratch.entries[:0], s.target, n)
	for _, known := range scratch.entries {
		offer(walk.Lead{Contact: known.Contact, RTT: known.RTT})
	}
	scratch.contacts = e.table.Closest(scratch.contacts[:0], s.target, n)
	for _, contact := range scratch.contacts {
		offer(walk.Lead{Contact: contact, Doubtful: e.cache.Heard(contact, e.now).Doubtful()})
	}
	if s.Answers() == 0 && (e.table.Len() == 0 || !e.joining.joined && e.table.Len() < kbucket.K) {
		s.addSeeds()
	}
}

// addSeeds has the walk ask a few bootstrap addresses.
func (s *search) addSeeds() {
	for _, addr := range s.from.pickSeeds() {
		s.Add(walk.Lead{Contact: kbucket.Contact{Addr: addr}, Anonymous: true, Urgent: true})
	}
}

// step moves the walk on, and returns when to call it again.
func (s *search) step() time.Time {
	e := s.from
	// Until somebody answers, what other work has learnt meanwhile may help.
	if s.Answers() == 0 && e.now.After(s.began) && (e.lastReply.After(s.began) || e.seeds.changed.After(s.began)) {
		s.began = e.now
		s.seed(kbucket.K)
	}
	wake := s.Step(e.now, e.roundTrips.Timing(), s)
	if s.Done() && !s.reseeded && !s.Complete() {
		s.reseeded = true
		if s.seed(4 * kbucket.K); s.Answers() == 0 {
			s.addSeeds()
		}
		return s.step()
	}
	if s.Done() && s.effort.Thorough && !s.counted {
		s.counted = true
		e.roundTrips.AddWalk(s.Walk)
		if radius, ok := s.Radius(kbucket.K); ok {
			e.census.add(radius)
		} else {
			e.census.few = s.Answers()
		}
	}
	return wake
}

// Ask is for the walk.
func (s *search) Ask(q walk.Question) bool {
	m := &s.request
	if q.Aside() {
		m = &s.from.scratch.draft
		*m = krpc.Message{Method: krpc.FindNode, Body: krpc.Body{Target: krpc.Some(q.Target)}}
	}
	if !s.job.ask(s.from, exchange{to: q.To.Contact, anonymous: q.To.Anonymous, listener: s, question: q}, m) {
		return false
	}
	s.report(Event{Kind: Asked, Aside: q.Aside()}, q.To)
	return true
}

// GaveUp is for the walk.
func (s *search) GaveUp(c *walk.Candidate) { s.report(Event{Kind: GaveUp}, c) }

func (s *search) replied(x *exchange, m *krpc.Message) {
	q := x.question
	event := Event{Kind: Refused, Aside: q.Aside(), RTT: s.from.now.Sub(x.sent)}
	if m.Kind != krpc.Reply {
		s.Refused(q)
		s.report(event, q.To)
		return
	}
	leads := s.from.leads(x.to.Addr, m)
	before := s.Answers()
	if s.Answered(q, m.ID, leads); s.from.seeds.isRouter(x.to.Addr) {
		s.routers += s.Answers() - before
	}
	q.To.RTT = event.RTT
	if x.mismatched {
		q.To.Exclude()
	}
	if s.trace != nil {
		event.Kind, event.Nodes = Answered, len(leads)
		for range m.Values.All() {
			event.Peers++
		}
		s.report(event, q.To)
	}
	if !q.Aside() && s.took != nil {
		s.took(s, q.To, m)
	}
}

// members is how many nodes have answered, without the routers: those hold
// nothing, so their answers do not show that the network has been reached.
func (s *search) members() int { return s.Answers() - s.routers }

func (s *search) report(event Event, c *walk.Candidate) {
	if s.trace != nil {
		event.Placement, event.Contact, event.SharedBits = s.placement, c.Contact, c.SharedBits()
		if c.Anonymous {
			event.Contact.ID = ID{}
		}
		s.trace(event)
	}
}

// searches are the walks of one operation.
type searches []*search

// step moves them all on. They are done when each is; but a family that is
// silent does not keep the other's result waiting, and a network that is
// silent is not tried for longer than a reply can take.
func (ss searches) step(j *job) (wake time.Time, done bool) {
	var heard, busy [2]bool // by family
	for _, s := range ss {
		wake = alarm.Earliest(wake, s.step())
		heard[s.from.family] = heard[s.from.family] || s.Answers() > 0
		busy[s.from.family] = busy[s.from.family] || !s.Done()
	}
	// A caller may go on after they are done, and must not be woken in the past.
	until := func(end time.Time) (time.Time, bool) {
		if end.After(j.now) {
			return alarm.Earliest(wake, end), false
		}
		return wake, true
	}
	for family, other := range [...]kbucket.Family{kbucket.IPv6, kbucket.IPv4} {
		if busy[family] && !heard[family] && heard[other] && !busy[other] {
			return until(j.began.Add(silentFamilyGrace))
		}
	}
	if (busy[0] || busy[1]) && !j.heardSince(j.began) && !j.seeds.awaited() {
		return until(j.began.Add(patience))
	}
	return wake, !busy[0] && !busy[1]
}

// silentFamilyGrace covers a slow first reply, or one retry.
const silentFamilyGrace = time.Second

// reached reports whether the searches speak for the network: somebody
// answered, or there is nobody else to ask.
func (ss searches) reached(j *job) bool {
	for _, s := range ss {
		// With one replica, a write is complete at once if this node is the closest.
		if s.members() > 0 || s.Complete() && s.from.joining.joined {
			return true
		}
	}
	return j.founder() && j.sent == 0
}
