package node

import (
	"bytes"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

const (
	// itemTTL is BEP 44's.
	itemTTL = 2 * time.Hour
	// maxItemReply fills an Ethernet frame over IPv6. An item cannot keep to maxReply.
	maxItemReply = 1452
	// signedFrame is the most that an item's key, signature and seq take.
	signedFrame = 136
	// maxUnverified puts are about 10 ms of work. More are dropped, and their
	// senders try again.
	maxUnverified = 256
)

// custody is what a node needs, beside its store, to hold items for others.
type custody struct {
	// Signatures are checked on a goroutine of their own, without the lock,
	// so that a flood of puts delays only other puts.
	unverified []deposit
	verifying  bool

	// swaps are fingerprints of recent puts with cas. A writer that repeats
	// one, having missed the reply, is not told that it has lost to itself.
	swaps map[uint64]bool
	// served backs the slices of a reply.
	served Item
}

// A deposit is a signed put that awaits its check. It owns its request.
type deposit struct {
	request
	to    *endpoint
	item  Item
	valid bool
}

// listItem answers a get, and drops the farthest contacts if the item needs their room.
func (e *endpoint) listItem(q request, r *krpc.Message) {
	held, ok := e.store.Item(q.Target.Value, e.now)
	if !ok {
		return
	}
	room := maxItemReply - replyFrame - len(r.Transaction) - len(held.Value)
	if held.Mutable {
		if r.Seq = krpc.Some(held.Seq); q.Seq.Set && held.Seq <= q.Seq.Value {
			return
		}
		served := &e.custody.served
		served.Key, served.Signature = held.PublicKey, held.Signature
		r.Key, r.Signature = served.Key[:], served.Signature[:]
		room -= signedFrame
	}
	r.Value = held.Value
	for _, family := range [...]kbucket.Family{e.family, 1 - e.family} {
		fit := max(room, 0) / family.ContactSize() * family.ContactSize()
		r.Nodes[family] = r.Nodes[family][:min(fit, len(r.Nodes[family]))]
		room -= len(r.Nodes[family])
	}
}

// takeItem answers a put, unless it reports that the answer will come later.
// The signature comes last, since all other checks are cheap.
func (e *endpoint) takeItem(q request, r *krpc.Message) (later bool) {
	it := itemIn(&q.Body, string(q.Salt))
	switch {
	case len(q.Value) > MaxValue:
		e.refuse(r, krpc.ValueTooBig, "v is over 1000 bytes")
	case len(it.Salt) > MaxSalt:
		e.refuse(r, krpc.SaltTooBig, "salt is over 64 bytes")
	case !krpc.Canonical(q.Value):
		e.refuse(r, krpc.ProtocolError, "v is not canonical bencode")
	case q.Key != nil && !it.Mutable():
		e.refuse(r, krpc.BadSignature, "k is all zeros")
	case !e.proven(q.Token, tokenClaim(q.from, it.Hash())):
		e.refuse(r, krpc.ProtocolError, "bad token")
	case !it.Mutable() || e.holdsItem(&it):
		e.settlePut(q, r, &it)
	default:
		e.awaitCheck(q, it)
		return true
	}
	return false
}

func (c *core) holdsItem(it *Item) bool {
	held, ok := c.store.Item(it.Hash(), c.now)
	return ok && itemFromStore(&held) == *it
}

func (e *endpoint) awaitCheck(q request, it Item) {
	cu := &e.custody
	if len(cu.unverified) == maxUnverified {
		e.traffic.Limited++
		return
	}
	q.Message = &krpc.Message{Transaction: bytes.Clone(q.Transaction), Version: bytes.Clone(q.Version), Body: krpc.Body{CAS: q.CAS}}
	cu.unverified = append(cu.unverified, deposit{request: q, to: e, item: it})
	if !cu.verifying {
		cu.verifying = true
		e.out.errands = append(e.out.errands, (*Node).verifyDeposits)
	}
}

// verifyDeposits runs until none is waiting.
func (n *Node) verifyDeposits() {
	var batch []deposit
	for {
		n.step(func(c *core) {
			if c.closed {
				batch = nil
				return
			}
			for i := range batch {
				batch[i].answer()
			}
			batch, c.custody.unverified = c.custody.unverified, batch[:0]
			c.custody.verifying = len(batch) > 0
		})
		if len(batch) == 0 {
			return
		}
		for i := range batch {
			batch[i].valid = batch[i].item.verify()
		}
	}
}

func (d *deposit) answer() {
	e := d.to
	r := e.newReply(d.request)
	if d.valid {
		e.settlePut(d.request, r, &d.item)
	} else {
		e.refuse(r, krpc.BadSignature, "bad signature")
	}
	e.respond(d.request, r)
}

// settlePut stores a verified item, or makes r say why not.
func (e *endpoint) settlePut(q request, r *krpc.Message, it *Item) {
	if refusal := e.holdItem(it, q.CAS, q.from); refusal != nil {
		e.refuse(r, refusal.Code, string(refusal.Text))
	}
}

// holdItem applies BEP 44's rules to a verified item, and stores it if they allow.
func (c *core) holdItem(it *Item, cas krpc.Optional[int64], from netip.AddrPort) (refusal *krpc.Error) {
	entry := it.forStore()
	swap := c.secrets.sign(claim{from, entry.Target}, time.Duration(it.Seq))
	if held, ok := c.store.Item(entry.Target, c.now); ok && held.Mutable {
		repeat := it.Seq == held.Seq && bytes.Equal(entry.Value, held.Value)
		switch {
		case !it.Mutable():
			return &krpc.Error{Code: krpc.ProtocolError, Text: []byte("a signed item has that hash")}
		case cas.Set && cas.Value != held.Seq && (!repeat || !c.custody.swaps[swap]):
			return &krpc.Error{Code: krpc.CASMismatch, Text: []byte("cas is not the stored seq")}
		case it.Seq <= held.Seq && !repeat:
			return &krpc.Error{Code: krpc.SeqTooLow, Text: []byte("seq is not above the stored one")}
		}
	}
	entry.Stamp, entry.TTL, entry.Source = c.now, itemTTL, from.Addr()
	if err := c.store.PutItem(entry, c.now); err != nil {
		return &krpc.Error{Code: krpc.ServerError, Text: []byte(err.Error())}
	}
	c.sweepSoon()
	if cas.Set {
		c.custody.noteSwap(swap)
	}
	return nil
}

func (cu *custody) noteSwap(fingerprint uint64) {
	// A repeat comes within a second or two, so forgetting all at once rarely matters.
	const most = 4096
	if cu.swaps == nil || len(cu.swaps) == most {
		cu.swaps = map[uint64]bool{}
	}
	cu.swaps[fingerprint] = true
}
