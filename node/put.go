package node

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// Put stores a finished item on the closest hosts. They keep it for two hours;
// [Node.KeepItem] renews it. [Node.Publish] also signs, and chooses the seq.
//
// A mutable item fails with [ErrConflict] if the network has a later one, or
// another of the same seq. If cas is not nil, it also fails unless the seq that
// it replaces is *cas, and of writers that race so, at most one succeeds. The
// others' items may have reached some nodes.
func (n *Node) Put(ctx context.Context, item Item, cas *int64) (Receipt, error) {
	if err := item.Check(); err != nil {
		return Receipt{}, err
	}
	var expected krpc.Optional[int64]
	if cas != nil {
		if expected = krpc.Some(*cas); !item.Mutable() || *cas < 0 || *cas >= item.Seq {
			return Receipt{}, fmt.Errorf("%w: cas is %d; it needs a signed item, and must be from 0 to below its seq of %d", ErrConfig, *cas, item.Seq)
		}
	}
	return call(ctx, n, func(j *job, out *feed[Receipt]) task { return j.newPut(item, expected, out.push) })
}

// The stages of a put. An item that cannot conflict has only the last.
type putStage uint8

const (
	// surveying hears the closest nodes out, and writes nothing.
	surveying putStage = iota
	// contesting writes to the closest nodes of one search, whose answers
	// decide a race. A node that has two addresses would otherwise count twice,
	// and refuse the second write for having taken the first.
	contesting
	// spreading writes everywhere, with no condition.
	spreading
)

type put struct {
	writer
	proposal
	deliver func(Receipt)

	stage putStage
	jury  *search
	// reported is the seq that each node has. One that has missed an update is
	// sent that as its cas.
	reported map[*walk.Candidate]int64
}

func (j *job) newPut(item Item, cas krpc.Optional[int64], deliver func(Receipt)) task {
	proposed := proposal{newReading(ItemRef{item.Hash(), item.Key, item.Salt}), item, cas}
	if j.keyed != nil {
		return &keyedPut{job: j, proposal: proposed, deliver: deliver}
	}
	p := &put{proposal: proposed, deliver: deliver, reported: map[*walk.Candidate]int64{}}
	p.writer = writer{job: j, compose: p.compose, storeHere: p.storeHere, withholds: p.withholds}
	if !item.Mutable() {
		p.stage = spreading
	}
	return p
}

func (p *put) begin() {
	p.recall(p.core)
	p.readStore(p.core)
	for _, e := range p.readers() {
		s := p.newSearch(e, krpc.Get, p.hash, p.cfg.Replicas, careful)
		s.took = p.took
		p.add(s)
	}
}

func (p *put) took(s *search, from *walk.Candidate, m *krpc.Message) {
	if p.stage == surveying {
		p.reading.took(s, from, m)
	}
	if m.Seq.Set {
		p.reported[from] = m.Seq.Value
	}
}

func (p *put) withholds(s *search) bool { return p.stage != spreading && s != p.jury }

func (p *put) advance() time.Time {
	for {
		wake, done := p.step()
		if !done {
			return wake
		}
		var err error
		switch {
		case p.stage == spreading || !p.searches.reached(p.job):
			p.conclude(p.deliver)
			return time.Time{}
		case p.stage == surveying:
			err = p.endSurvey()
		default:
			err = p.endContest()
		}
		if err != nil {
			p.finish(err)
			return time.Time{}
		}
	}
}

func (p *put) endSurvey() error {
	replay, err := p.review()
	if replay {
		p.stage = spreading
	} else {
		// Rivals choose alike: IPv4 comes first.
		first := slices.IndexFunc(p.searches, func(s *search) bool { return s.Answers() > 0 })
		p.stage, p.jury = contesting, p.searches[max(first, 0)]
	}
	return err
}

func (p *put) endContest() error {
	var count [writeStates]int
	for _, wr := range p.writes {
		count[wr.state]++
	}
	err := p.verdict(count[stored], count[outranked], min(len(p.writes), p.cfg.Replicas), p.refusal)
	if p.stage = spreading; err == nil && count[stored] > 0 {
		p.defeatRivals()
	}
	return err
}

// defeatRivals ends this node's other puts that have just lost. If one has the
// very same item, holders cannot tell it from a repeat of this one.
func (p *put) defeatRivals() {
	for _, j := range slices.Clone(p.scheduler.running) {
		if rival, ok := j.task.(*put); ok && rival != p && rival.cas.Set && rival.item == p.item {
			rival.finish(fmt.Errorf("%w: the item is at seq %d, not %d", ErrConflict, p.item.Seq, rival.cas.Value))
		}
	}
}

// condition is the cas for a node that has reported this seq. It goes even to
// one that has nothing, which a rival may reach first.
func (p *put) condition(seq int64, reported bool) krpc.Optional[int64] {
	switch {
	case p.stage == spreading || !p.cas.Set:
		return krpc.Optional[int64]{}
	case reported && seq < p.cas.Value:
		return krpc.Some(seq)
	}
	return p.cas
}

func (p *put) compose(_ *search, to *walk.Candidate, m *krpc.Message) {
	seq, reported := p.reported[to]
	m.Method, m.CAS = krpc.Put, p.condition(seq, reported)
	p.item.writeTo(&m.Body)
}

func (p *put) storeHere(*search) error {
	held, ok := p.store.Item(p.hash, p.now)
	if refusal := p.holdItem(&p.item, p.condition(held.Seq, ok), netip.AddrPort{}); refusal != nil {
		return *refusal
	}
	return nil
}

// isConflict reports whether a node refused a write for holding another's.
func isConflict(err error) bool {
	refusal, ok := errors.AsType[krpc.Error](err)
	return ok && (refusal.Code == krpc.CASMismatch || refusal.Code == krpc.SeqTooLow)
}
