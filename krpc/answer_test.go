package krpc_test

import (
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

// An answerer does the codec's and the table's share of serving get_peers.
type answerer struct {
	table        *kbucket.Table
	now          time.Time
	queries      [][]byte
	query, reply krpc.Message
	from         netip.AddrPort
	nodes, out   []byte
}

// newAnswerer has a table of 200 contacts, with every bucket full to depth 13.
// It has too many queries for a branch predictor to learn.
func newAnswerer() *answerer {
	rng := rand.New(rand.NewPCG(1, 0))
	self := kbucket.RandomID(rng)
	a := &answerer{table: kbucket.NewTable(self, kbucket.IPv4), now: time.Now(), from: netip.MustParseAddrPort("203.0.113.7:6881")}
	for i := range 200 {
		ip := netip.AddrFrom4([4]byte{198, 18, byte(i), 1})
		depth := 0
		for rest := i; rest >= a.table.Capacity(depth); depth++ {
			rest -= a.table.Capacity(depth)
		}
		a.table.Answered(kbucket.Contact{ID: self.RandomAt(depth, rng), Addr: netip.AddrPortFrom(ip, 6881)}, a.now)
	}
	for range queryCount {
		query := krpc.Message{Kind: krpc.Query, Method: krpc.GetPeers, Transaction: []byte("tx"), Version: []byte("LT21")}
		query.ID, query.InfoHash = kbucket.RandomID(rng), krpc.Some(kbucket.RandomID(rng))
		a.queries = append(a.queries, query.Append(nil))
	}
	a.reply = krpc.Message{Kind: krpc.Reply, Version: []byte("TK01"), Body: krpc.Body{ID: self, Token: krpc.Token("8 bytes.")}}
	return a
}

const queryCount = 8192

func (a *answerer) answer(tb testing.TB, i int) {
	if err := a.query.Decode(a.queries[i%queryCount]); err != nil {
		tb.Fatal(err)
	}
	a.table.Queried(kbucket.Contact{ID: a.query.ID, Addr: a.from}, a.now)
	a.nodes = a.table.AppendClosest(a.nodes[:0], a.query.InfoHash.Value, kbucket.K, kbucket.Global, a.now)
	a.reply.Transaction, a.reply.Seen, a.reply.Nodes[kbucket.IPv4] = a.query.Transaction, a.from, a.nodes
	a.out = a.reply.Append(a.out[:0])
}

func TestAnsweringDoesNotAllocate(t *testing.T) {
	a, i := newAnswerer(), 0
	if n := testing.AllocsPerRun(100, func() { a.answer(t, i); i++ }); n != 0 {
		t.Errorf("%v allocations for a query and its reply", n)
	}
	if want := kbucket.K * kbucket.IPv4.ContactSize(); len(a.nodes) != want {
		t.Errorf("the reply has %d bytes of contacts, want %d", len(a.nodes), want)
	}
}

func BenchmarkAnswer(b *testing.B) {
	a := newAnswerer()
	for i := 0; b.Loop(); i++ {
		a.answer(b, i)
	}
}

func BenchmarkDecodeQuery(b *testing.B) {
	a := newAnswerer()
	for i := 0; b.Loop(); i++ {
		if err := a.query.Decode(a.queries[i%queryCount]); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAppendReply(b *testing.B) {
	a := newAnswerer()
	a.answer(b, 0)
	for b.Loop() {
		a.out = a.reply.Append(a.out[:0])
	}
}
