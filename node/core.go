package node

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/contacts"
	"github.com/twinkad/twinkad/node/internal/pace"
)

// The core is the node as a state machine. It has no lock, goroutine, clock or
// socket: [Node.step] tells it the time and takes away what it sends.
type core struct {
	cfg      Config
	boundary boundary
	rng      *rand.Rand
	started  time.Time
	closed   bool

	now    time.Time // of this step
	out    *outbox   // of this step
	alarms alarm.Queue

	endpoints []*endpoint
	keyed     *keyed            // nil on an open network
	caches    [2]contacts.Cache // by family

	// Answering.
	store    *bloomstore.Store
	sweeping *alarm.Alarm
	secrets  secrets
	limiter  *pace.Limiter
	custody  custody

	// Asking.
	pacer     *pace.Pacer
	exchanges exchanges
	suspects  suspects
	scheduler scheduler
	keeper    keeper
	seeds     seeds
	intervals intervals
	ready     chan struct{} // closed while the node is joined, and at Close
	lastAsked time.Time     // when a caller last wanted something of the network

	traffic Traffic
	journal journal
	scratch scratch
}

func newCore(cfg Config, sockets []netip.AddrPort, seed [32]byte, now time.Time) *core {
	random := rand.NewChaCha8(seed)
	c := &core{cfg: cfg, boundary: cfg.boundary(), rng: rand.New(random), started: now, now: now, ready: make(chan struct{})}
	c.scratch = newScratch()
	_, _ = random.Read(seed[:]) // it never fails
	c.store = bloomstore.New(bloomstore.Config{MemoryLimit: cfg.MemoryLimit, Seed: seed})
	c.sweeping = c.alarms.New(c.sweep)
	c.secrets = secrets{c.rng.Uint64(), c.rng.Uint64()}
	c.limiter = pace.NewLimiter([2]uint64{c.rng.Uint64(), c.rng.Uint64()})
	c.pacer = pace.NewPacer(cfg.Rate)
	c.exchanges = exchanges{open: map[transaction]*exchange{}, expiry: c.alarms.New(c.expireExchanges)}
	c.suspects, c.intervals = suspects{}, intervals{}
	c.scheduler.admission = c.alarms.New(c.admit)
	c.keeper = c.newKeeper()
	c.seeds = newSeeds(cfg)
	for i, addr := range sockets {
		c.endpoints = append(c.endpoints, c.newEndpoint(i, addr))
	}
	if cfg.isKeyed() {
		c.keyed = c.newKeyed()
	}
	if cfg.ReadOnly {
		c.lastAsked = now // it exists to be asked
	}
	return c
}

func (c *core) start() {
	if c.keyed != nil {
		c.keyed.start()
		return
	}
	for _, e := range c.endpoints {
		e.start()
	}
}

func (c *core) close() {
	if !c.joined() {
		close(c.ready)
	}
	c.closed = true
	c.scheduler.abort(ErrClosed)
	c.keeper.abort()
}

// uptime is a clock that never goes back.
func (c *core) uptime() time.Duration { return c.now.Sub(c.started) }

// jitter is d, give or take a tenth, so that nodes started together drift apart.
func (c *core) jitter(d time.Duration) time.Duration {
	return d - d/10 + time.Duration(c.rng.Int64N(int64(d/5)+1))
}

// hold stores a record, and sees to its expiry.
func (c *core) hold(r bloomstore.Record) error {
	_, err := c.store.Add(r, c.now)
	c.sweepSoon()
	return err
}

func (c *core) sweepSoon() {
	if !c.sweeping.IsSet() {
		c.sweeping.Set(c.now)
	}
}

func (c *core) sweep() {
	// The pause lets datagrams in between slices of a long sweep.
	const pause = time.Millisecond
	if next := c.store.Maintain(c.now); !next.IsZero() {
		c.sweeping.Set(c.now.Add(max(next.Sub(c.now), pause)))
	}
}
