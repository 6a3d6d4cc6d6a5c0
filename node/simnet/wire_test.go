package simnet_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

const ping = "d1:ad2:id20:abcdefghij0123456789e1:q4:ping1:t2:aa1:y1:qe"

// answers says whether a ping from e is answered from the address asked.
func answers(e *simnet.Endpoint, addr netip.AddrPort) (answered bool) {
	e.Send(addr, []byte(ping))
	for p, ok := e.Receive(5 * time.Second); ok; p, ok = e.Receive(time.Second) {
		answered = answered || p.From == addr && string(p.Data[len(p.Data)-2:]) == "re"
	}
	return answered
}

func (w *world) reaches(from, to *simnet.Host) bool {
	_, err := from.Ping(w.tb.Context(), to.Addr())
	return err == nil
}

func TestDatagramsAreCopiedAndDelayed(t *testing.T) {
	w := newWorld(t, simnet.Config{Delay: simnet.Fixed(time.Second)})
	a, b, start := w.listen(""), w.listen(""), w.Now()
	data := []byte("one")
	a.Send(b.Addr(), data)
	copy(data, "two")
	a.Send(b.Addr(), data)
	for _, want := range []string{"one", "two"} {
		if p, _ := b.Receive(time.Minute); string(p.Data) != want || p.From != a.Addr() || w.Now().Sub(start) != time.Second/2 {
			t.Errorf("got %q from %v after %v, want %q from %v after 500ms", p.Data, p.From, w.Now().Sub(start), want, a.Addr())
		}
	}
}

func TestADatagramAllocatesNothing(t *testing.T) {
	w := newWorld(t, simnet.Config{Delay: simnet.Fixed(time.Millisecond)})
	e, bounces := w.listen(""), 0
	e.Handle(func(p simnet.Packet) {
		bounces++
		e.Send(p.From, p.Data)
	})
	e.Send(e.Addr(), []byte(ping))
	const sleepCosts = 3
	if allocs := testing.AllocsPerRun(5, func() { w.Sleep(time.Second) }); allocs > sleepCosts || bounces < 10_000 {
		t.Errorf("%v allocations a second, for %d datagrams in all", allocs, bounces)
	}
}

func TestLogNormalHasItsMedianAndSpread(t *testing.T) {
	delay, rng := simnet.LogNormal(time.Second, 0.5), rand.New(rand.NewPCG(1, 1))
	w := newWorld(t, simnet.Config{})
	rtts := make([]float64, 4000)
	for i := range rtts {
		rtts[i] = 2 * delay(w.listen("").Addr().Addr(), w.listen("").Addr().Addr(), rng).Seconds()
	}
	slices.Sort(rtts)
	if median, sigma := rtts[2000], math.Log(rtts[3365]/rtts[2000]); math.Abs(median-1) > 0.05 || math.Abs(sigma-0.5) > 0.05 {
		t.Errorf("median %.2f s and sigma %.2f, want 1 and 0.5", median, sigma)
	}
}

func TestLossAndDrop(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	e, tapped, arrived := w.listen(""), 0, 0
	e.Handle(func(simnet.Packet) { arrived++ })
	w.Tap(func(simnet.Packet) { tapped++ })
	expect := func(least, most int) {
		t.Helper()
		tapped, arrived = 0, 0
		for i := range 2000 {
			e.Send(e.Addr(), []byte{byte(i)})
		}
		if w.Sleep(time.Minute); tapped != 2000 || arrived < least || arrived > most {
			t.Errorf("%d were tapped and %d arrived, want 2000 and %d to %d", tapped, arrived, least, most)
		}
	}
	stop := w.Drop(func(p simnet.Packet) bool { return p.Data[0]%2 == 0 })
	expect(1000, 1000)
	stop()
	expect(2000, 2000)
	w.SetLoss(0.25)
	expect(1400, 1600)
	w.SetLoss(1)
	expect(0, 0)
}

func TestPartitions(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	h := w.populate(4, node.Config{Private: true})
	for range 2 {
		w.Partition(h[0], h[1])
		w.Partition(h[2])
		if !w.reaches(h[0], h[1]) || w.reaches(h[0], h[2]) || w.reaches(h[2], h[3]) || w.reaches(h[3], h[0]) {
			t.Error("datagrams must pass within a side, and only there")
		}
		if w.Heal(); !w.reaches(h[0], h[2]) || !w.reaches(h[3], h[0]) {
			t.Error("the partition has not healed")
		}
	}
}

func TestNATAdmitsOnlyAddressesLatelySentTo(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	h := w.start(node.Config{}, simnet.BehindNAT())
	friend, sibling, stranger := w.listen("8.1.1.1:1"), w.listen("8.1.1.1:2"), w.listen("8.1.1.2:1")
	if inner := h.Addrs()[0]; !inner.Addr().IsPrivate() || answers(friend, inner) || answers(friend, h.Addr()) {
		t.Errorf("%v, seen as %v, is not hidden", inner, h.Addr())
	}
	_, _ = h.Ping(t.Context(), friend.Addr()) // it goes unanswered
	if p, _ := friend.Receive(0); p.From != h.Addr() {
		t.Errorf("its ping came from %v, want %v", p.From, h.Addr())
	}
	if !answers(sibling, h.Addr()) || answers(stranger, h.Addr()) {
		t.Error("the mapping must admit any port of one address")
	}
	if w.Sleep(10 * time.Minute); answers(friend, h.Addr()) {
		t.Error("the mapping has not expired")
	}
}

func TestFailingSends(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	h := w.populate(2, node.Config{Private: true})
	h[0].FailSends(syscall.EPERM)
	if w.reaches(h[0], h[1]) || h[0].Status().Traffic.SendErrors == 0 {
		t.Error("the node saw no error")
	}
	h[0].FailSends(nil)
	if w.Sleep(time.Minute); !w.reaches(h[0], h[1]) {
		t.Error("sends still fail")
	}
}

func TestMulticastReachesMembersOnTheLAN(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	group := netip.MustParseAddrPort("239.1.2.3:5000")
	sender, bystander := w.listen("10.1.0.1:1"), w.listen("10.1.0.2:5000")
	near, nearToo, far, gone := w.listen("10.1.0.3:1"), w.listen("10.1.9.9:1"), w.listen("10.2.0.1:1"), w.listen("10.1.0.4:1")
	for _, e := range []*simnet.Endpoint{near, nearToo, far, gone} {
		e.Join(group)
	}
	gone.Close()
	sender.Send(group, []byte("hello"))
	for _, e := range []*simnet.Endpoint{bystander, near, nearToo, far, gone} {
		if _, got := e.Receive(time.Second); got != (e == near || e == nearToo) {
			t.Errorf("%v received it: %v", e.Addr(), got)
		}
	}
}

func TestNamesMove(t *testing.T) {
	w := newWorld(t, simnet.Config{})
	h := w.start(node.Config{})
	for _, ip := range []netip.Addr{netip.MustParseAddr("8.1.1.1"), netip.MustParseAddr("8.2.2.2")} {
		w.SetName("seed.example", ip)
		if addrs, err := h.Resolve(t.Context(), "seed.example:9"); !slices.Equal(addrs, []netip.AddrPort{netip.AddrPortFrom(ip, 9)}) {
			t.Errorf("got %v, %v; want %v", addrs, err, ip)
		}
	}
	w.SetName("seed.example")
	if addrs, err := h.Resolve(t.Context(), "seed.example:9"); err == nil || errors.Is(err, node.ErrClosed) {
		t.Errorf("a name that is gone gave %v, %v", addrs, err)
	}
}
