package simnet_test

import (
	"cmp"
	"net/netip"
	"os"
	"strconv"
	"testing"

	"go.uber.org/goleak"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A world is a network whose set-up cannot fail without ending the test.
type world struct {
	*simnet.Network

	tb   testing.TB
	seed uint64
}

// seedOf returns SIMNET_SEED, or 1, and has it printed if the test fails.
func seedOf(tb testing.TB) uint64 {
	tb.Helper()
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SIMNET_SEED"), "1"), 10, 64)
	if err != nil {
		tb.Fatal("SIMNET_SEED:", err)
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("SIMNET_SEED=%d repeats this run", seed)
		}
	})
	return seed
}

// newWorld adds the test's seed to cfg's.
func newWorld(tb testing.TB, cfg simnet.Config) *world {
	tb.Helper()
	cfg.Seed += seedOf(tb)
	w := &world{simnet.New(cfg), tb, cfg.Seed}
	tb.Cleanup(w.Close)
	return w
}

func (w *world) start(cfg node.Config, options ...simnet.Option) *simnet.Host {
	w.tb.Helper()
	h, err := w.Start(cfg, options...)
	if err != nil {
		w.tb.Fatal(err)
	}
	return h
}

func (w *world) populate(count int, cfg node.Config, options ...simnet.Option) []*simnet.Host {
	w.tb.Helper()
	hosts, err := w.Populate(count, cfg, options...)
	if err != nil {
		w.tb.Fatal(err)
	}
	return hosts
}

// listen opens an endpoint, at any address if addr is empty.
func (w *world) listen(addr string) *simnet.Endpoint {
	w.tb.Helper()
	var at netip.AddrPort
	if addr != "" {
		at = netip.MustParseAddrPort(addr)
	}
	e, err := w.Listen(at)
	if err != nil {
		w.tb.Fatal(err)
	}
	return e
}
