package node

import (
	"context"
	"errors"
	"time"

	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/alarm"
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
	// Rounds end at once on a node that is alone or cut off, and a million would
	// hold its lock for seconds. So after roundsPerStep, about a millisecond's
	// worth, it takes a breather.
	roundsPerStep, breather = 256, time.Microsecond
)

// The keeper renews announcements and items. It sweeps the key space once a
// period, so the work is spread evenly, and each walk starts from the contacts
// that its neighbour's has just put in the cache.
type keeper struct {
	announcements, items roll
	agenda               alarm.Agenda[*kept] // all that are not running
	period               time.Duration       // of announcements

	step  time.Time // of the latest try at a round
	tries int       // in that step

	outage  Round        // the outcome of all that were due when the network was last out of reach
	failing *alarm.Alarm // set until they have it

	strain strain
}

func (c *core) newKeeper() keeper {
	return keeper{
		announcements: roll{byKey: map[ID]*kept{}, limit: MaxKept, noun: "announcements"},
		items:         roll{byKey: map[ID]*kept{}, limit: MaxKeptItems, noun: "items"},
		period:        renewalPeriod, failing: c.alarms.New(c.failSome),
	}
}

// kept is an announcement, or else an item, whose hash then stands as the InfoHash.
type kept struct {
	Announcement
	item  *Item
	last  Round
	retry time.Duration
	// storedUntil is the uptime by which the last good round's copies have expired.
	storedUntil time.Duration

	turn alarm.Entry[*kept]
	job  *job          // while a round runs
	news chan struct{} // while somebody waits
}

// watch returns a channel that is closed when there is news of k.
func (k *kept) watch() chan struct{} {
	if k.news == nil {
		k.news = make(chan struct{})
	}
	return k.news
}

func (k *kept) notify() {
	if k.news != nil {
		close(k.news)
		k.news = nil
	}
}

func (kp *keeper) rollOf(k *kept) *roll {
	if k.item != nil {
		return &kp.items
	}
	return &kp.announcements
}

// adopt starts renewing k.
func (c *core) adopt(k *kept) {
	c.keeper.rollOf(k).byKey[k.InfoHash] = k
	k.turn.Value, k.turn.Rank = k, k.InfoHash.Prefix()
	c.noteDemand()
	c.schedule(k, c.batchStart())
}

// release stops renewing k.
func (c *core) release(k *kept) {
	delete(c.keeper.rollOf(k).byKey, k.InfoHash)
	c.suspend(k)
	k.notify()
}

// suspend leaves k without a round, running or due.
func (c *core) suspend(k *kept) {
	c.keeper.agenda.Set(&k.turn, time.Time{})
	if k.job != nil {
		k.job.finish(context.Canceled)
	}
}

func (kp *keeper) abort() {
	for _, k := range kp.announcements.byKey {
		k.notify()
	}
}

// batchStart is a time just past that is the same for all that come together.
func (c *core) batchStart() time.Time { return c.started.Add(c.uptime().Truncate(batchSpan)) }

func (c *core) schedule(k *kept, due time.Time) {
	c.keeper.agenda.Set(&k.turn, due)
	c.scheduler.admission.SetBy(due)
}

// hasten makes the rounds that match due now.
func (c *core) hasten(match func(*kept) bool) {
	c.keeper.agenda.Hasten(c.batchStart(), match)
	c.scheduler.admission.SetBy(c.keeper.agenda.Next())
}

// late reports whether a round has been due for by or longer.
func (kp *keeper) late(now time.Time, by time.Duration) bool { return kp.agenda.HasDue(now.Add(-by)) }

// mustPause counts a try at a round, and reports whether one step has had enough.
func (kp *keeper) mustPause(now time.Time) bool {
	if !now.Equal(kp.step) {
		kp.step, kp.tries = now, 0
	}
	kp.tries++
	return kp.tries > roundsPerStep
}

// renewNext starts the round that is due first.
func (c *core) renewNext(priority pace.Priority) {
	c.checkDelay()
	k, copies := c.keeper.agenda.Pop(), 0
	k.job = c.newJob(priority, func(err error) {
		sent := k.job.sent
		if k.job = nil; c.closed || errors.Is(err, context.Canceled) {
			return
		}
		c.endRound(k, Round{c.now, copies, err})
		if err == nil {
			c.checkRate(sent)
		} else if k.item != nil {
			c.followUpdate(err)
		}
	})
	count := func(r Receipt) { copies = len(r.Holders) }
	if k.item != nil {
		k.job.run(k.job.newPut(*k.item, krpc.Optional[int64]{}, count))
		return
	}
	if c.keyed != nil {
		c.keyed.retractFormer(k.InfoHash, priority)
	}
	k.job.run(k.job.newAnnounce(k.Announcement, count))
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
	k.retry, k.storedUntil = 0, c.uptime()+2*period
	c.schedule(k, c.started.Add(soonest+((phase-soonest)%period+period)%period))
}

// failDue fails the rounds that are waiting, when the network is known to be out of reach.
func (c *core) failDue(err error) {
	c.keeper.outage = Round{At: c.now, Err: err}
	c.failSome()
}

func (c *core) failSome() {
	kp := &c.keeper
	for kp.agenda.HasDue(kp.outage.At) && !c.heardSince(kp.outage.At) {
		if kp.mustPause(c.now) {
			kp.failing.Set(c.now.Add(breather))
			return
		}
		c.endRound(kp.agenda.Pop(), kp.outage)
	}
}
