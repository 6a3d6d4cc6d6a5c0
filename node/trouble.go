package node

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
)

// Sends fail for one destination when it has no route, and for all when a
// firewall or a full queue refuses them.
const (
	// failuresBeforePause, with no reply between, mean that the fault is ours.
	failuresBeforePause = 32
	sendPause           = time.Second
	// warnInterval makes one warning of trouble that comes and goes.
	warnInterval = 10 * time.Minute
)

// sendTrouble is what is known of sends that the system refused.
type sendTrouble struct {
	err      error
	failures int // since the last reply
	paused   time.Time
	warned   time.Time
}

// sendFailed takes a refused datagram, with its transaction if it was a query.
func (e *endpoint) sendFailed(query transaction, err error) {
	t := &e.trouble
	e.traffic.SendErrors++
	if x := e.exchanges.open[query]; x != nil {
		x.unsent = true
	} else if e.keyed == nil {
		return // a stranger chose where this reply went, and must not be able to pause us
	}
	t.err = err
	if t.failures++; t.failures < failuresBeforePause {
		return
	}
	t.paused = e.now.Add(sendPause)
	// A family that has never worked here is not news: many hosts lack IPv6.
	if e.lastReply.After(t.warned) && e.now.Sub(t.warned) >= warnInterval {
		t.warned = e.now
		e.log(slog.LevelWarn, "the system refuses to send; backing off", e.attr(), slog.Any("error", err))
	}
}

// unreachable says what to check when nobody answers.
func (c *core) unreachable() error {
	if c.keyed != nil {
		if err := c.keyed.noMembers(); err != nil {
			return err
		}
	}
	var names []string
	var cause error
	for _, h := range c.seeds.hosts {
		if len(h.addrs) > 0 {
			names = append(names, h.String())
		} else if h.err != nil {
			cause = h.err
		}
	}
	if len(names) == 0 && cause != nil {
		// Not wrapped: whatever the cause, what the caller has is an unreachable network.
		return fmt.Errorf("%w: no bootstrap address can be used (%s); check the name, and this host's DNS", ErrUnreachable, cause.Error())
	}
	if len(c.seeds.hosts) == 0 {
		return fmt.Errorf("%w: no known node answers; give a bootstrap address of this private network", ErrUnreachable)
	}
	for _, e := range c.endpoints {
		if e.trouble.failures > 0 && !slices.ContainsFunc(c.endpoints, (*endpoint).sendsWork) {
			return fmt.Errorf("%w: sending fails (%w); check this host's network connection and firewall", ErrUnreachable, e.trouble.err)
		}
	}
	if c.now.Sub(c.seeds.routerReplied) < lonelyJoinWait+2*patience {
		return fmt.Errorf("%w: the routers answer, but the nodes that they name lead nowhere; check that no firewall drops UDP", ErrUnreachable)
	}
	if len(names) > 4 {
		names = append(names[:3], fmt.Sprintf("%d more", len(names)-3))
	}
	advice := "that a node of this network runs there"
	if c.seeds.routers {
		advice = "the internet connection"
	} else if c.keyed != nil {
		advice = keyedAdvice
	}
	return fmt.Errorf("%w: no reply from %s; check %s, and that no firewall drops UDP", ErrUnreachable, strings.Join(names, ", "), advice)
}

// sendsWork reports whether e has somebody to ask, and the system lets it.
func (e *endpoint) sendsWork() bool { return e.trouble.failures == 0 && len(e.pickSeeds()) > 0 }
