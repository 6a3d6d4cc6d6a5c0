package node

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/cluster"
	"github.com/twinkad/twinkad/node/internal/seal"
)

// itemKind is the kind of an entry that holds an item.
const itemKind cluster.EntryKind = 2

// The forms of an item's entry, in its first byte. None has the salt, which
// would not fit a datagram beside the largest value. So holders take members'
// word for an item, and readers, who know the salt, verify it.
const (
	plainForm  = iota // the value
	signedForm        // key, signature, seq, value
	claimForm         // a ceiling and a nonce, then as signedForm

	signedSize = 32 + 64 + 8
	claimSize  = 8 + 8
)

// packItem appends an item in plainForm or signedForm.
func packItem(dst []byte, it *bloomstore.Item) []byte {
	if !it.Mutable {
		return append(append(dst, plainForm), it.Value...)
	}
	dst = append(append(append(dst, signedForm), it.PublicKey[:]...), it.Signature[:]...)
	return append(binary.BigEndian.AppendUint64(dst, uint64(it.Seq)), it.Value...)
}

// A bid makes a write conditional.
type bid struct {
	ceiling int64  // the highest seq that it may replace
	nonce   uint64 // tells a repeat from a rival; never zero
}

// unpackItem returns a view of body. The bid is zero unless it is in claimForm.
func unpackItem(body []byte) (it bloomstore.Item, b bid, ok bool) {
	if len(body) == 0 {
		return it, b, false
	}
	form, rest := body[0], body[1:]
	if form == claimForm && len(rest) > claimSize {
		b = bid{int64(binary.BigEndian.Uint64(rest)), binary.BigEndian.Uint64(rest[8:])}
		form, rest = signedForm, rest[claimSize:]
	}
	if form == signedForm && len(rest) > signedSize {
		it.Mutable, it.PublicKey, it.Signature = true, [32]byte(rest), [64]byte(rest[32:])
		it.Seq = int64(binary.BigEndian.Uint64(rest[32+64:]))
		form, rest = plainForm, rest[signedSize:]
	}
	it.Value = rest
	return it, b, form == plainForm && len(rest) <= MaxValue && krpc.Canonical(rest)
}

// itemShelf is the [cluster.Shelf] of items.
type itemShelf struct{ *core }

func (itemShelf) Kind() cluster.EntryKind { return itemKind }

func (s itemShelf) Len() int { return s.store.Stats().Items }

func (s itemShelf) Drop(e cluster.Entry, now time.Time) {
	if held, ok := s.store.Item(e.Key, now); ok && held.Stamp.Equal(e.Stamp) && bytes.Equal(packItem(nil, &held), e.Body) {
		s.store.RemoveItem(e.Key)
	}
}

func (s itemShelf) Merge(e cluster.Entry, from netip.Addr, now time.Time) (changed bool, err error) {
	it, b, ok := unpackItem(e.Body)
	if !ok {
		return false, cluster.ErrInvalid
	}
	it.Target, it.Stamp, it.TTL, it.Source = e.Key, e.Stamp, e.TTL, from
	switch held, ok := s.store.Item(e.Key, now); {
	case !ok:
	case b != bid{} && held.Seq > b.ceiling && !s.custody.swaps[b.nonce]:
		return false, cluster.ErrOutbid
	case compareVersions(&it, &held) <= 0:
		return false, nil
	}
	if err := s.store.PutItem(it, now); err != nil {
		return false, err
	}
	if b != (bid{}) {
		s.custody.noteSwap(b.nonce)
	}
	return true, nil
}

// compareVersions is the order in which all holders prefer the items of one hash.
func compareVersions(a, b *bloomstore.Item) int {
	return cmp.Or(
		cmp.Compare(a.Seq, b.Seq), bytes.Compare(a.PublicKey[:], b.PublicKey[:]),
		a.Stamp.Compare(b.Stamp), cmp.Compare(a.TTL, b.TTL),
		bytes.Compare(a.Signature[:], b.Signature[:]), bytes.Compare(a.Value, b.Value),
	)
}

func (s itemShelf) Scan(from bloomstore.Cursor, n int, now time.Time, visit func(cluster.Entry)) (bloomstore.Cursor, bool) {
	var body []byte
	return s.store.ScanItems(from, n, now, func(it bloomstore.Item) {
		body = packItem(body[:0], &it)
		visit(cluster.Entry{Kind: itemKind, Key: it.Target, Stamp: it.Stamp, TTL: it.TTL, Body: body})
	})
}

// listSharedItem answers a get. With BEP 44's keys, or with "ip", the largest
// item would not fit, so "v" is a string that holds the entry's body.
func (e *endpoint) listSharedItem(q request, r *krpc.Message) {
	if held, ok := e.store.Item(q.Target.Value, e.now); ok {
		s := &e.scratch
		s.text = packItem(s.text[:0], &held)
		s.samples = append(append(strconv.AppendInt(s.samples[:0], int64(len(s.text)), 10), ':'), s.text...)
		r.Value, r.Seen = s.samples, netip.AddrPort{}
	}
}

// fromHolders plans the reading on a keyed network.
func (r *reading) fromHolders(j *job) *fetch {
	f := &fetch{job: j, key: r.hash}
	f.request.Method, f.request.Target = krpc.Get, krpc.Some(r.hash)
	f.readHere = func(Holder) { r.readStore(j.core) }
	f.took = func(from Holder, m *krpc.Message) {
		body, _ := BencodedValue(m.Value).Bytes()
		if held, _, ok := unpackItem(body); ok {
			r.considerHeld(&held, from.Contact)
		}
	}
	return f
}

// A keyedPut has the stages of a put, with all of the item's holders as its jury.
type keyedPut struct {
	*job
	proposal
	survey  *fetch // nil once it has ended
	deliver func(Receipt)
}

// claimAge backdates a claim beyond any difference of clocks, so that the
// winner's last write replaces a loser's claim wherever that got in.
const claimAge = 2 * seal.MaxSkew

func (p *keyedPut) begin() {
	if p.item.Mutable() {
		p.recall(p.core)
		p.survey = p.fromHolders(p.job)
	} else {
		p.spread()
	}
}

func (p *keyedPut) advance() time.Time {
	if p.survey == nil {
		return time.Time{}
	}
	wake, done := p.survey.step(p.job)
	if !done {
		return wake
	}
	switch replay, err := p.review(); {
	case !p.survey.reached(p.job):
		p.giveUp()
	case err != nil:
		p.finish(err)
	case replay:
		p.spread()
	default:
		p.survey = nil
		p.contest()
	}
	return time.Time{}
}

func (p *keyedPut) entry(stamp time.Time) cluster.Entry {
	return cluster.Entry{Kind: itemKind, Key: p.hash, Stamp: stamp, TTL: itemTTL, Body: packItem(nil, new(p.item.forStore()))}
}

func (p *keyedPut) contest() {
	ceiling := p.item.Seq - 1
	if p.cas.Set {
		ceiling = p.cas.Value
	}
	e := p.entry(p.now.Add(-claimAge))
	claim := binary.BigEndian.AppendUint64([]byte{claimForm}, uint64(ceiling))
	e.Body = append(binary.BigEndian.AppendUint64(claim, p.rng.Uint64()|1), e.Body[1:]...)
	p.keyed.cluster.Offer(e, p.now, func(r cluster.Result) {
		err := p.verdict(len(r.Took), r.Outbid, r.Holders, r.Err)
		switch {
		case p.state != running:
		case err != nil:
			p.finish(err)
		case len(r.Took) == 0:
			p.finish(fmt.Errorf("%w: %w", ErrNotStored, r.Err))
		default:
			p.spread()
		}
	})
	p.keyed.after()
}

// spread hands the job on to the task that writes without condition.
func (p *keyedPut) spread() {
	p.task = &spread{job: p.job, deliver: p.deliver, entries: func() []cluster.Entry { return []cluster.Entry{p.entry(p.now)} }}
	p.wake()
}
