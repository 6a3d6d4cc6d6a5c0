package node_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func putArguments(item node.Item, token krpc.Token) krpc.Body {
	b := krpc.Body{Token: token, Value: item.Value.Bencoded()}
	if item.Mutable() {
		b.Key, b.Signature, b.Salt, b.Seq = item.Key[:], item.Signature[:], []byte(item.Salt), krpc.Some(item.Seq)
	}
	return b
}

func (p prompter) get(h *simnet.Host, hash node.ID) krpc.Message {
	return p.ask(h, krpc.Get, krpc.Body{Target: krpc.Some(hash)})
}

// put returns the error code, or 0.
func (p prompter) put(h *simnet.Host, item node.Item, edit func(*krpc.Body)) krpc.Code {
	b := putArguments(item, p.get(h, item.Hash()).Token)
	if edit != nil {
		edit(&b)
	}
	return p.ask(h, krpc.Put, b).Error.Code
}

func TestHolderKeepsBEP44sRules(t *testing.T) {
	s := newStage(t, 1, 1, node.Config{})
	h, us, them := s.hosts[0], s.prompter(), s.prompter()
	signed := func(seq int64, text string) node.Item { return node.Sign(signingKey(1), "salt", seq, textValue(text)) }
	cas := func(seq int64) func(*krpc.Body) { return func(b *krpc.Body) { b.CAS = krpc.Some(seq) } }
	for _, step := range []struct {
		name string
		by   prompter
		item node.Item
		edit func(*krpc.Body)
		want krpc.Code
	}{
		{"immutable without seq", us, node.Item{Value: textValue("x")}, nil, 0},
		{"immutable with seq", us, node.Item{Value: textValue("y")}, func(b *krpc.Body) { b.Seq = krpc.Some[int64](0) }, 0},
		{"another item's token", us, node.Item{Value: textValue("x")}, func(b *krpc.Body) { b.Value = []byte("1:z") }, krpc.ProtocolError},
		{"too large", us, node.Item{Value: textValue(strings.Repeat("x", 997))}, nil, krpc.ValueTooBig},
		{"not canonical", us, node.Item{Value: node.BencodedValue([]byte("i01e"))}, nil, krpc.ProtocolError},
		{"long salt", us, node.Sign(signingKey(1), strings.Repeat("s", 65), 1, textValue("x")), nil, krpc.SaltTooBig},
		{"mutable without seq", us, signed(5, "a"), func(b *krpc.Body) { b.Seq.Set = false }, krpc.ProtocolError},
		{"forged", us, signed(5, "a"), func(b *krpc.Body) { b.Seq.Value = 99 }, krpc.BadSignature},
		{"zero key", us, signed(5, "a"), func(b *krpc.Body) { b.Key = make([]byte, 32) }, krpc.BadSignature},
		{"cas with nothing stored", us, signed(5, "a"), cas(2), 0},
		{"renewal", them, signed(5, "a"), nil, 0},
		{"renewal with a false signature", them, signed(5, "a"), func(b *krpc.Body) { b.Signature = make([]byte, 64) }, krpc.BadSignature},
		{"lower seq", us, signed(4, "b"), nil, krpc.SeqTooLow},
		{"same seq", us, signed(5, "b"), nil, krpc.SeqTooLow},
		{"wrong cas", us, signed(6, "b"), cas(4), krpc.CASMismatch},
		{"right cas", us, signed(6, "b"), cas(5), 0},
		{"sent again by its writer", us, signed(6, "b"), cas(5), 0},
		{"sent by a rival", them, signed(6, "b"), cas(5), krpc.CASMismatch},
	} {
		if got := step.by.put(h, step.item, step.edit); got != step.want {
			t.Errorf("%s: code %d, want %d", step.name, got, step.want)
		}
	}

	last := signed(6, "b")
	for seq, wantValue := range map[int64]string{5: "1:b", 6: ""} {
		r := us.ask(h, krpc.Get, krpc.Body{Target: krpc.Some(last.Hash()), Seq: krpc.Some(seq)})
		if string(r.Value) != wantValue || (r.Signature != nil) != (wantValue != "") || r.Seq.Value != 6 || r.Salt != nil {
			t.Errorf("get with seq %d: %+v", seq, r.Body)
		}
	}
	s.Sleep(2*time.Hour + time.Minute)
	if r := us.get(h, last.Hash()); r.Value != nil || h.Status().Store.Items != 0 {
		t.Errorf("after two hours: %q, %+v", r.Value, h.Status().Store)
	}
}

func TestLargestItemFitsAFrame(t *testing.T) {
	s := newStage(t, 1, 20, node.Config{}, simnet.DualStack())
	item := node.Sign(signingKey(1), "", 1<<62, textValue(strings.Repeat("x", node.MaxBytes)))
	p, h := s.prompter(), s.hosts[0]
	p.put(h, item, nil)
	r := p.ask(h, krpc.Get, krpc.Body{Target: krpc.Some(item.Hash()), Want: krpc.WantOf(0) | krpc.WantOf(1)})
	if size := len(r.Append(nil)); size > 1452 || len(r.Value) != node.MaxValue || len(r.Nodes[0]) == 0 {
		t.Errorf("%d bytes, with a value of %d and contacts of %d", size, len(r.Value), len(r.Nodes[0]))
	}
}
