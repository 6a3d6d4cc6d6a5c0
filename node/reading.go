package node

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// A reading works out what the network holds from the replies of a walk.
type reading struct {
	ref  ItemRef
	hash ID
	// newest all have the highest seq seen. Only a race leaves more than one.
	newest []version
	// otherSalt is set if a node has a signed item whose hash is not ref's.
	otherSalt bool
}

type version struct {
	Copy
	holders int
}

func newReading(ref ItemRef) reading { return reading{ref: ref, hash: ref.Target()} }

func (r *reading) readStore(c *core) {
	if held, ok := c.store.Item(r.hash, c.now); ok {
		r.considerHeld(&held, c.endpoints[0].contact())
	}
}

// recall starts from the version that this node republishes, as one that no
// holder has yet. Were the network to have lost it, an update would otherwise
// take a lower seq, and be undone by the next round.
func (r *reading) recall(c *core) {
	if k := c.keeper.items.byKey[r.hash]; k != nil && k.item.Mutable() && k.item.Salt == r.ref.Salt {
		r.newest = []version{{Copy: Copy{*k.item, c.endpoints[0].contact()}}}
	}
}

// considerHeld goes by the reader's own salt, as with any other node's item.
func (r *reading) considerHeld(held *bloomstore.Item, from kbucket.Contact) {
	it := itemFromStore(held)
	if it.Mutable() {
		it.Salt = r.ref.Salt
	}
	r.consider(Copy{it, from})
}

// settled reports whether no further reply could change the result.
func (r *reading) settled() bool { return len(r.newest) > 0 && !r.newest[0].Mutable() }

func (r *reading) took(_ *search, from *walk.Candidate, m *krpc.Message) {
	if m.Value != nil {
		r.consider(Copy{itemIn(&m.Body, r.ref.Salt), from.Contact})
	}
}

// consider checks a signature only if it could change the result, which in an
// honest network is once for each seq.
func (r *reading) consider(c Copy) {
	if i := slices.IndexFunc(r.newest, func(v version) bool { return v.Item == c.Item }); i >= 0 {
		r.newest[i].holders++
		return
	}
	switch {
	case c.Hash() != r.hash:
		r.otherSalt = r.otherSalt || c.Mutable() && r.ref.Key == PublicKey{}
	case r.ref.Key != PublicKey{} && c.Key != r.ref.Key:
	case len(r.newest) > 0 && c.Seq < r.newest[0].Seq:
	case c.Mutable() && !c.verify():
	case len(r.newest) > 0 && c.Seq == r.newest[0].Seq:
		r.newest = append(r.newest, version{c, 1})
	default:
		r.newest = append(r.newest[:0], version{c, 1})
	}
}

// best is nil if nothing has been found. Between equal seqs it is the version
// that most nodes hold, so readers agree with the winner of a race.
func (r *reading) best() *version {
	if len(r.newest) == 0 {
		return nil
	}
	return new(slices.MaxFunc(r.newest, func(a, b version) int {
		return cmp.Or(cmp.Compare(a.holders, b.holders), bytes.Compare(a.Signature[:], b.Signature[:]))
	}))
}
