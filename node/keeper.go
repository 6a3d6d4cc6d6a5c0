package node

import (
	"container/heap"
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/pace"
)

const (
	// renewalPeriod is half of the shortest time for which clients keep a peer.
	renewalPeriod = 15 * time.Minute
	// batchSpan is how close together new announcements must come to be
	// sorted as one batch.
	batchSpan = 10 * time.Second
	// A failed round is tried again after firstRetry, then twice that, up to lastRetry.
	firstRetry, lastRetry = 5 * time.Second, 2 * time.Minute
)

// The keeper renews announcements and items. It sweeps the key space once a period, so
// the work is spread evenly, and each walk starts from the contacts that its
// neighbour's has just put in the cache.
type keeper struct {
	kept   map[ID]*kept
	items  map[ID]*kept
	queue  byDue // all that are not running
	period time.Duration
	// So many announcements and new items are on their way to the disk.
	promised, promisedItems int

	step  time.Time // of the latest try at a round
	tries int       // in that step

	cost       float64 // queries in a round, smoothed
	warnedOf   int     // the rate last named as needed
	warnedLate bool
}

// kept is an announcement, or else an item, whose hash then stands as the InfoHash.
type kept struct {
	Announcement
	item  *Item
	last  Round
	retry time.Duration

	due   time.Time
	index int  // in the queue
	job   *job // while a round runs
	first chan struct{}
}

// watch returns a channel that is closed when there is news of k.
func (k *kept) watch() chan struct{} {
	if k.first == nil {
		k.first = make(chan struct{})
	}
	return k.first
}

func (k *kept) notify() {
	if k.first != nil {
		close(k.first)
		k.first = nil
	}
}

func (c *core) keep(a Announcement) {
	if old := c.keeper.kept[a.InfoHash]; old != nil {
		if old.Announcement == a {
			return
		}
		c.drop(old)
		if c.keyed != nil {
			c.keyed.replaced(old.Announcement, a)
		}
	}
	c.adopt(&kept{Announcement: a})
}

// index is the map that k belongs in.
func (kp *keeper) index(k *kept) map[ID]*kept {
	if k.item != nil {
		return kp.items
	}
	return kp.kept
}

func (c *core) adopt(k *kept) {
	c.keeper.index(k)[k.InfoHash] = k
	c.noteDemand()
	c.schedule(k, c.batchStart())
}

// batchStart is a time just past that is the same for all that come together.
func (c *core) batchStart() time.Time { return c.started.Add(c.uptime().Truncate(batchSpan)) }

// release stops renewing k.
func (c *core) release(k *kept) {
	delete(c.keeper.index(k), k.InfoHash)
	if k.job != nil {
		k.job.finish(context.Canceled)
	} else {
		heap.Remove(&c.keeper.queue, k.index)
	}
	k.notify()
}

// drop releases an announcement, and takes it out of this node's own store.
func (c *core) drop(k *kept) {
	c.release(k)
	for _, e := range c.endpoints {
		for _, target := range c.placements(k.InfoHash) {
			c.store.Remove(target, thisHost(e.family, k.Port))
		}
	}
}

func (c *core) schedule(k *kept, due time.Time) {
	k.due = due
	heap.Push(&c.keeper.queue, k)
	c.scheduler.admission.SetBy(due)
}

func (kp *keeper) nextDue() time.Time {
	if len(kp.queue) == 0 {
		return time.Time{}
	}
	return kp.queue[0].due
}

// late reports whether a round has been due for longer than by.
func (kp *keeper) late(now time.Time, by time.Duration) bool {
	return len(kp.queue) > 0 && now.Sub(kp.nextDue()) > by
}

func (kp *keeper) pop() *kept {
	k, _ := heap.Pop(&kp.queue).(*kept)
	k.due = time.Time{}
	return k
}

// mustPause counts a try at a round, and reports whether one step has had
// enough. A node that is alone ends each round at once, and would otherwise
// hold its lock for seconds.
func (kp *keeper) mustPause(now time.Time) bool {
	const perStep = 256 // about a millisecond
	if !now.Equal(kp.step) {
		kp.step, kp.tries = now, 0
	}
	kp.tries++
	return kp.tries > perStep
}

// renewNext starts the round that is due first.
func (c *core) renewNext(priority pace.Priority) {
	c.checkDelay()
	k, copies := c.keeper.pop(), 0
	k.job = c.newJob(priority, func(err error) {
		sent := k.job.sent
		if k.job = nil; c.keeper.index(k)[k.InfoHash] == k && !c.closed {
			c.endRound(k, Round{c.now, copies, err})
			if err == nil {
				c.checkRate(sent)
			} else if k.item != nil {
				c.followUpdate(err)
			}
		}
	})
	count := func(r Receipt) { copies = len(r.Holders) }
	if k.item != nil {
		k.job.run(k.job.newPut(*k.item, krpc.Optional[int64]{}, count))
	} else {
		k.job.run(k.job.newAnnounce(k.Announcement, count))
	}
}

func (c *core) endRound(k *kept, r Round) {
	k.last = r
	k.notify()
	if r.Err != nil && !errors.Is(r.Err, ErrConflict) {
		k.retry = min(max(2*k.retry, firstRetry), lastRetry, c.keeper.period)
		c.schedule(k, c.now.Add(k.retry))
		return
	}
	// Wait for the sweep to come round to this key, at least a third of a period on.
	period := c.keeper.period
	if k.item != nil {
		period = republishPeriod
	}
	phase := time.Duration(float64(k.InfoHash.Prefix()) / (1 << 64) * float64(period))
	soonest := c.uptime() + period/3
	k.retry = 0
	c.schedule(k, c.started.Add(soonest+((phase-soonest)%period+period)%period))
}

// failDue fails the rounds that are waiting, when the network is known to be out of reach.
func (c *core) failDue(err error) {
	for len(c.keeper.queue) > 0 && !c.keeper.nextDue().After(c.now) {
		c.endRound(c.keeper.pop(), Round{At: c.now, Err: err})
	}
}

// hasten makes the announcements that match due now.
func (c *core) hasten(match func(*kept) bool) {
	due := c.batchStart()
	for _, k := range c.keeper.queue {
		if k.due.After(due) && match(k) {
			k.due = due
		}
	}
	heap.Init(&c.keeper.queue)
	c.scheduler.admission.SetBy(c.keeper.nextDue())
}

// checkRate warns, after a round of so many queries, if the rate cannot renew
// everything in time. It does so again only when the need has doubled.
func (c *core) checkRate(queries int) {
	const headroom = 1.1 // for upkeep and lookups
	kp := &c.keeper
	if kp.cost == 0 {
		kp.cost = float64(queries)
	}
	kp.cost += (float64(queries) - kp.cost) / 16
	needed := int(math.Ceil(headroom * kp.cost * (float64(len(kp.kept))/kp.period.Seconds() + float64(len(kp.items))/republishPeriod.Seconds())))
	if c.cfg.Rate > 0 && needed > c.cfg.Rate && needed >= 2*kp.warnedOf {
		kp.warnedOf = needed
		c.log(slog.LevelWarn, "the query rate cannot keep every key announced; raise it to the rate needed",
			slog.Int("keys", len(kp.kept)), slog.Int("rate", c.cfg.Rate), slog.Int("needed", needed))
	}
}

// checkDelay warns, once, of rounds that are late enough to lapse although the
// rate would do: what stock nodes tolerate, or callers, may hold them up too.
func (c *core) checkDelay() {
	if kp := &c.keeper; !kp.warnedLate && kp.warnedOf == 0 && kp.late(c.now, kp.period) {
		kp.warnedLate = true
		c.log(slog.LevelWarn, "announcements are renewed too late to stay listed; keep fewer, or give the network more nodes or this one less to do",
			slog.Int("keys", len(kp.kept)), slog.Duration("late", c.now.Sub(kp.nextDue()).Round(time.Second)))
	}
}

func (kp *keeper) abort() {
	for _, k := range kp.kept {
		k.notify()
	}
}

// byDue is a heap, earliest first and then in key order.
type byDue []*kept

func (h byDue) Len() int { return len(h) }

func (h byDue) Less(i, j int) bool {
	if c := h[i].due.Compare(h[j].due); c != 0 {
		return c < 0
	}
	return h[i].InfoHash.Compare(h[j].InfoHash) < 0
}

func (h byDue) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byDue) Push(x any) {
	k, _ := x.(*kept)
	k.index = len(*h)
	*h = append(*h, k)
}

func (h *byDue) Pop() any {
	last := len(*h) - 1
	k := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return k
}
