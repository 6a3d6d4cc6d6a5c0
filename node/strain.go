package node

import (
	"log/slog"
	"math"
	"time"
)

// strain is what the keeper knows of whether it can keep up, and has said.
type strain struct {
	cost       float64 // queries in a round, smoothed
	warnedOf   int     // the rate last named as needed
	warnedLate bool
}

// checkRate warns, after a round of so many queries, if the rate cannot renew
// everything in time. It does so again only when the need has doubled.
func (c *core) checkRate(queries int) {
	const headroom = 1.1 // for upkeep and lookups
	kp, s := &c.keeper, &c.keeper.strain
	if s.cost == 0 {
		s.cost = float64(queries)
	}
	s.cost += (float64(queries) - s.cost) / 16
	rounds := float64(kp.announcements.len())/kp.period.Seconds() + float64(kp.items.len())/republishPeriod.Seconds()
	needed := int(math.Ceil(headroom * s.cost * rounds))
	if c.cfg.Rate > 0 && needed > c.cfg.Rate && needed >= 2*s.warnedOf {
		s.warnedOf = needed
		c.log(slog.LevelWarn, "the query rate cannot keep every key announced; raise it to the rate needed",
			slog.Int("keys", kp.len()), slog.Int("rate", c.cfg.Rate), slog.Int("needed", needed))
	}
}

// checkDelay warns, once, of rounds that are late enough to lapse although the
// rate would do: what stock nodes tolerate, or callers, may hold them up too.
func (c *core) checkDelay() {
	kp, s := &c.keeper, &c.keeper.strain
	if !s.warnedLate && s.warnedOf == 0 && kp.late(c.now, kp.period) {
		s.warnedLate = true
		c.log(slog.LevelWarn, "announcements are renewed too late to stay listed; keep fewer, or give the network more nodes or this one less to do",
			slog.Int("keys", kp.len()), slog.Duration("late", c.now.Sub(kp.agenda.Next()).Round(time.Second)))
	}
}

func (kp *keeper) len() int { return kp.announcements.len() + kp.items.len() }
