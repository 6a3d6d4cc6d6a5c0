package node

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/cluster"
	"github.com/twinkad/twinkad/node/internal/platform"
)

// A keyed node looks for members for as long as it runs, which is what merges
// halves that formed apart. The waits double from the first.
const (
	firstSeekWait = 125 * time.Millisecond
	// hopefulSeeks is how often a node calls for members on its LAN, or from its
	// last run, before it founds a network. That takes under a second, and one
	// lost datagram does not leave it answering lookups from an empty store.
	hopefulSeeks = 3
	// lonelySeekWait caps the wait of a node that knows no other.
	lonelySeekWait = 5 * time.Second
	// settledSeekWait caps it otherwise, and grows by itself for every
	// seekersPerWait members, so that name servers see the same load at any size.
	settledSeekWait = 20 * time.Second
	seekersPerWait  = 64

	// joinPatience is how long an operation waits for the node to join, while no
	// member list is arriving. It covers every try of a request.
	joinPatience = 3500 * time.Millisecond
)

type seeking struct {
	next *alarm.Alarm
	wait time.Duration
	// hopeful is set during the first waits, if somebody may answer.
	hopeful      bool
	warned       bool
	multicastErr error // of the last beacon
}

// seek greets the bootstrap addresses, or else the LAN, and those members of an
// earlier run that the node remembers.
func (k *keyed) seek() {
	s := &k.seeking
	k.resolveSeeds()
	k.greetSeeds()
	asked := k.recall()
	if len(k.seeds.hosts) == 0 {
		asked = k.beacon() || asked
	}
	if !k.joined() && k.uptime() > joinPatience {
		k.warnUnjoined()
	}

	limit := lonelySeekWait
	if k.cluster.Joined() && (k.cfg.ReadOnly || k.cluster.Size() > 1) {
		limit = settledSeekWait * time.Duration(1+k.cluster.Size()/seekersPerWait)
	}
	s.wait = min(max(2*s.wait, firstSeekWait), limit)
	s.hopeful = asked && s.wait < firstSeekWait<<hopefulSeeks
	s.next.Set(k.now.Add(k.jitter(s.wait)))
	k.after()
}

func (k *keyed) warnUnjoined() {
	if !k.seeking.warned {
		k.seeking.warned = true
		k.log(slog.LevelWarn, "not joined; still trying", slog.Any("error", k.unreachable()))
	}
}

func (k *keyed) greetSeeds() {
	for _, h := range k.seeds.hosts {
		for _, addr := range h.addrs {
			if !k.isOwn(addr) {
				k.cluster.Greet(addr, k.now)
			}
		}
	}
	k.tick.SetBy(k.now)
}

// recall greets a few remembered contacts while the node has not joined, and
// reports whether there were any. Once it has, it remembers the members.
func (k *keyed) recall() (asked bool) {
	if k.cluster.Joined() {
		k.remember()
		return false
	}
	for family := range k.caches {
		for range 2 * recalled {
			if known, ok := k.caches[family].Any(k.rng); ok && !k.isOwn(known.Addr) {
				k.cluster.Greet(known.Addr, k.now)
				asked = true
			}
		}
	}
	return asked
}

// remember puts the members in the cache of contacts, which outlives a restart.
func (k *keyed) remember() {
	for _, m := range k.cluster.Members() {
		contact, cache := kbucket.Contact{ID: m.ID, Addr: m.Addr}, &k.caches[kbucket.FamilyOf(m.Addr.Addr())]
		if m.State == cluster.Alive && m.ID != k.cluster.Self() {
			cache.Answered(contact, time.Millisecond, k.now) // no walk will go by its round trip
		}
	}
}

// beacon multicasts from each socket that reaches beyond this host, and
// reports whether there is one.
func (k *keyed) beacon() bool {
	var beacons []platform.Datagram
	for _, e := range k.endpoints {
		if e.reach() > kbucket.Loopback {
			beacons = append(beacons, platform.Datagram{Socket: e.socket, Data: k.sealer.Seal(nil, k.cluster.Beacon(e.addr), k.now)})
		}
	}
	if len(beacons) > 0 {
		k.out.errands = append(k.out.errands, func(n *Node) { n.multicast(beacons) })
	}
	return len(beacons) > 0
}

func (n *Node) multicast(beacons []platform.Datagram) {
	var failures []error
	for _, b := range beacons {
		if err := n.platform.Multicast(b.Socket, b.Data); err != nil {
			failures = append(failures, err)
		}
	}
	var err error
	if len(failures) == len(beacons) { // many hosts lack one family
		err = failures[0]
	}
	n.step(func(c *core) {
		if s := &c.keyed.seeking; (err != nil) != (s.multicastErr != nil) {
			if s.multicastErr = err; err != nil {
				c.log(slog.LevelWarn, "cannot look for members by multicast; give a bootstrap address", slog.Any("error", err))
			}
		}
	})
}

// heardOwn takes one of our own datagrams, which shows that the address it was
// sent to is ours: all hosts of a cluster are often given the same list.
func (k *keyed) heardOwn(e *endpoint, d *platform.Datagram) {
	own := d.Remote
	if d.Local.IsValid() {
		own = netip.AddrPortFrom(d.Local, e.addr.Port())
	}
	if !k.isOwn(own) && slices.ContainsFunc(k.seeds.hosts, func(h seedHost) bool { return slices.Contains(h.addrs, own) }) && len(k.seeds.own) < maxListen {
		k.seeds.own = append(k.seeds.own, own)
		k.after()
	}
}

func (k *keyed) updateJoined() {
	was := k.joined()
	// A member that has had the list stays joined: alone, it is the network.
	joined := k.cluster.Joined() || !k.cfg.ReadOnly && (was || !k.seeking.hopeful && k.cluster.Size() == 1 && k.founder())
	if k.cluster.TurnedAway() {
		joined = false
		k.warnUnjoined()
		k.wakeJobs()
	}
	if joined == was {
		return
	}
	for _, e := range k.endpoints {
		e.setJoined(joined)
	}
	if joined {
		k.seeking.warned = false
		k.log(slog.LevelInfo, "joined", slog.String("id", k.cluster.Self().String()), slog.Int("members", k.cluster.Size()), slog.Any("keys", k.fingerprints()))
		k.wakeJobs()
	} else {
		k.seeking.wait = 0
		k.seeking.next.Set(k.now)
	}
}

func (k *keyed) wakeJobs() {
	for _, j := range k.scheduler.running {
		j.wake()
	}
}

// awaitMembers holds a keyed task until the node knows the members. It returns
// when to advance the task again, and gives the job up if that takes too long.
func (j *job) awaitMembers() (wake time.Time, known bool) {
	if j.joined() {
		return time.Time{}, true
	}
	since := j.began
	if progress := j.keyed.cluster.PulledAt(); progress.After(since) {
		since = progress
	}
	if wake = since.Add(joinPatience); !wake.After(j.now) || j.keyed.cluster.TurnedAway() {
		j.giveUp()
	}
	return wake, false
}

// keyedAdvice is for when nobody answers. A member is silent to a wrong key or
// a wrong clock.
const keyedAdvice = "that a member runs there, with the same key and a clock within 5 minutes of this host's"

// noMembers says why the node reaches nobody, or is nil if the bootstrap
// addresses are the thing to check.
func (k *keyed) noMembers() error {
	advice := fmt.Errorf("no member answered on this LAN; check %s, or give a bootstrap address", keyedAdvice)
	switch {
	case k.cluster.TurnedAway():
		advice = fmt.Errorf("the network is full, at %d members; stop one, or use this host read-only", cluster.MaxMembers)
	case k.joined():
		advice = errors.New("none of the key's holders answered; check this host's network connection")
	case len(k.seeds.hosts) > 0:
		return nil
	case k.seeking.multicastErr != nil:
		advice = fmt.Errorf("multicast fails (%w); give a bootstrap address", k.seeking.multicastErr)
	case !slices.ContainsFunc(k.endpoints, func(e *endpoint) bool { return e.reach() > kbucket.Loopback }):
		advice = errors.New("a node on loopback cannot find members by multicast; give a bootstrap address")
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, advice)
}
