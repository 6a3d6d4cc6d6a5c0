package node

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/platform"
)

// These bounds are met only by what arrives within one step, or over hours, so
// the tests reach into the core.

func loneCore(t *testing.T) *core {
	cfg, err := Config{Private: true}.complete()
	if err != nil {
		t.Fatal(err)
	}
	c := newCore(cfg, []netip.AddrPort{netip.MustParseAddrPort("10.0.0.1:1")}, [32]byte{}, time.Unix(1e9, 0))
	c.out = new(outbox)
	return c
}

func numberedAddr(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 1, byte(i >> 8), byte(i)}), 1)
}

func TestOneOperationTooManyIsRefusedAndAPlaceComesFree(t *testing.T) {
	c := loneCore(t)
	var outcome error
	submit := func() *job {
		outcome = nil
		j := c.newJob(interactive, func(err error) { outcome = err })
		j.submit(&ping{job: j})
		return j
	}
	first := submit()
	for range MaxOperations - 1 {
		submit()
	}
	if outcome != nil {
		t.Fatalf("the last within the limit got %v", outcome)
	}
	if submit(); !errors.Is(outcome, ErrLimit) {
		t.Errorf("one more got %v", outcome)
	}
	first.finish(context.Canceled)
	if submit(); outcome != nil {
		t.Errorf("after one had left, the next got %v", outcome)
	}
}

func TestSignedPutsPastTheQueueAreDroppedAndPingsAnswered(t *testing.T) {
	c := loneCore(t)
	item := Sign(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "", 1, BytesValue(nil))
	send := func(from netip.AddrPort, method krpc.Method) {
		q := krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: method, ReadOnly: true}
		item.writeTo(&q.Body)
		q.Token = c.prove(new([tokenSize]byte), tokenClaim(from, item.Hash()))
		c.receive(&platform.Datagram{Remote: from, Data: q.Append(nil)})
	}
	for i := range maxUnverified + 10 {
		send(numberedAddr(i), krpc.Put)
	}
	send(numberedAddr(0), krpc.Ping)
	if len(c.custody.unverified) != maxUnverified || c.traffic.Limited != 10 || len(c.out.datagrams) != 1 || len(c.out.errands) != 1 {
		t.Errorf("%d wait, %d were dropped, %d answered, and %d errands check them",
			len(c.custody.unverified), c.traffic.Limited, len(c.out.datagrams), len(c.out.errands))
	}
}

func TestSuspectsAndUnreadLogRecordsAreBounded(t *testing.T) {
	c := loneCore(t)
	c.cfg.Logger = slog.New(slog.NewTextHandler(io.Discard, nil))
	for i := range 2 * maxSuspects {
		c.suspects.observe(numberedAddr(i), ID{}, false, c.now)
		c.log(slog.LevelInfo, "unread")
	}
	latest := numberedAddr(2*maxSuspects - 1)
	if !c.suspects.observe(latest, ID{1}, false, c.now) || len(c.suspects) > maxSuspects || len(c.journal.records) != maxUnlogged {
		t.Errorf("%d suspects, with the latest shunned: %t; %d records", len(c.suspects), c.suspects.shuns(latest, c.now), len(c.journal.records))
	}
}
