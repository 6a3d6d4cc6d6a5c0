package node

import (
	"encoding/binary"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/alarm"
	"github.com/twinkad/twinkad/node/internal/cluster"
	"github.com/twinkad/twinkad/node/internal/platform"
	"github.com/twinkad/twinkad/node/internal/seal"
)

const (
	// notableSkew is more than a datagram is likely to be delayed by, and enough
	// to cut a short-lived record's life noticeably.
	notableSkew = 5 * time.Second
	// warnEvery keeps a lasting trouble, such as a wrong clock, from filling the log.
	warnEvery = 10 * time.Minute
)

// keyed is the part of a core that is on a keyed network. There a cluster takes
// the place of the routing table and of walks, and every datagram is sealed.
type keyed struct {
	*core
	keys        []NetworkKey
	sealer      *seal.Sealer
	cluster     *cluster.Cluster
	tick        *alarm.Alarm
	seeking     seeking
	stamps      stamps
	withdrawals withdrawals
	ownIPs      [2]netip.Addr // this host's, by family

	refusals            Refusals
	skewedAt, crowdedAt time.Time // when we last warned of each

	leaving *alarm.Alarm  // set while the node hands its records on
	left    chan struct{} // closed when it has
}

// newKeyed is given a complete Config. The cluster comes with start, by when
// the node has its saved ID.
func (c *core) newKeyed() *keyed {
	k := &keyed{core: c, keys: c.cfg.NetworkKeys, left: make(chan struct{})}
	k.withdrawals = withdrawals{calls: map[ID]int{}, former: map[ID][]*leftover{}}
	k.sealer, _ = seal.New(c.cfg.NetworkKeys, c.secretSeed()) // Config.check has passed the keys
	k.tick = c.alarms.New(func() {
		k.cluster.Tick(k.now)
		k.after()
	})
	k.seeking.next = c.alarms.New(k.seek)
	k.leaving = c.alarms.New(func() { k.finishLeaving(false) })
	c.pacer.TrustAll()
	return k
}

func (k *keyed) start() {
	first := k.endpoints[0]
	self := cluster.Member{ID: first.id, Addr: first.addr, VNodes: k.cfg.VNodes, Replicas: k.cfg.Replicas, PeerTTL: k.cfg.memberTTL()}
	if k.cfg.ReadOnly {
		self.ID = kbucket.RandomID(k.rng) // it may share a state folder with a member
	}
	k.cluster = cluster.New(cluster.Config{
		Self: self, Observer: k.cfg.ReadOnly, Twin: Twin, Seed: k.secretSeed(),
		Shelves: []cluster.Shelf{cluster.Peers{Store: k.store, OwnIP: func(f kbucket.Family) netip.Addr { return k.ownIPs[f] }}, itemShelf{k.core}},
		Send:    k.sendTo, Log: k.log,
	}, k.now)
	k.seek()
}

// secretSeed draws on the core's generator, which is a cipher.
func (c *core) secretSeed() (seed [32]byte) {
	for word := range slices.Chunk(seed[:], 8) {
		binary.BigEndian.PutUint64(word, c.rng.Uint64())
	}
	return seed
}

// after follows every call into the cluster, and acts on what it changed.
func (k *keyed) after() {
	k.tick.Set(k.cluster.Next())
	if held := k.store.Stats(); held.Keys+held.Items > 0 {
		k.sweepSoon()
	}
	for _, e := range k.endpoints {
		e.id = k.cluster.Self()
		k.followOwnIP(e.family)
	}
	if k.leaving.IsSet() {
		if gone, complete := k.cluster.Gone(); gone {
			k.finishLeaving(complete)
		}
		return
	}
	k.updateJoined()
}

func (k *keyed) followOwnIP(family kbucket.Family) {
	was, is := k.ownIPs[family], k.cluster.OwnIP(family)
	if was == is {
		return
	}
	if k.ownIPs[family] = is; was.IsValid() {
		k.withdrawals.formerIPs[family] = formerIP{was, k.now.Add(k.listingTTL())}
		k.hasten(func(*kept) bool { return true }) // they are listed under the old address
	}
}

// open unseals a datagram in place, and reports whether it is KRPC for the core
// to go on with. It deals with anything else.
func (k *keyed) open(e *endpoint, d *platform.Datagram) bool {
	payload, ahead, err := k.sealer.Open(d.Data, k.now)
	if ahead.Abs() > notableSkew {
		k.warnOfSkew(d.Remote, ahead, err != nil)
	}
	switch {
	case err != nil:
		k.refused(e, d, err)
		return false
	case !cluster.Speaks(payload):
		d.Data = payload
		return !d.Local.IsMulticast()
	}
	e.lastReply, e.trouble.failures = k.now, 0
	if reply := k.cluster.Receive(d.Remote, payload, k.now); reply != nil && !d.Local.IsMulticast() {
		e.lastQuery = k.now
		k.send(e, d.Remote, d.Local, reply)
	}
	k.after()
	return false
}

func (k *keyed) refused(e *endpoint, d *platform.Datagram, err error) {
	k.traffic.Ignored++
	switch {
	case errors.Is(err, seal.ErrForeign):
		k.refusals.Foreign++
	case errors.Is(err, seal.ErrStale):
		k.refusals.Stale++
	case errors.Is(err, seal.ErrReplayed):
		k.refusals.Replayed++
	case errors.Is(err, seal.ErrCrowded):
		if k.traffic.Limited++; k.now.Sub(k.crowdedAt) >= warnEvery {
			k.crowdedAt = k.now
			k.log(slog.LevelWarn, "ignoring new hosts and commands, after too many in 5 minutes; send commands through a running node", slog.Int("limit", seal.MaxSenders))
		}
	case errors.Is(err, seal.ErrOwn) && !d.Local.IsMulticast():
		k.heardOwn(e, d)
	}
}

func (k *keyed) warnOfSkew(from netip.AddrPort, ahead time.Duration, refused bool) {
	if k.now.Sub(k.skewedAt) < warnEvery {
		return
	}
	message := "another host's clock differs from ours, so records expire early or late; synchronise the clocks"
	if refused {
		message = "ignoring a host whose clock is over 5 minutes from ours, or a replay of its datagrams; synchronise the clocks"
	}
	k.skewedAt = k.now
	k.log(slog.LevelWarn, message, slog.Any("host", from), slog.Duration("ahead", ahead.Round(time.Second)))
}

func (k *keyed) sendTo(to netip.AddrPort, payload []byte) {
	if e := k.endpointFor(to); e != nil && k.boundary.scope(to) != kbucket.Unusable {
		k.send(e, to, netip.Addr{}, payload)
	}
}

func (k *keyed) send(e *endpoint, to netip.AddrPort, local netip.Addr, payload []byte) {
	from := len(k.out.bytes)
	k.out.bytes = append(k.out.bytes, payload...)
	e.post(to, local, from)
}

// leave starts to hand this host's records on, and returns a channel that is
// closed when that has ended, within [cluster.MaxLeave].
func (k *keyed) leave() <-chan struct{} {
	k.seeking.next.Stop()
	k.leaving.Set(k.now.Add(cluster.MaxLeave))
	k.cluster.Leave(k.now)
	k.after()
	return k.left
}

func (k *keyed) finishLeaving(complete bool) {
	k.leaving.Stop()
	close(k.left)
	if !complete {
		k.log(slog.LevelWarn, "stopping with some records not handed on; the other hosts will repair what they have copies of")
	}
}

// handOn is the first step of Close.
func (n *Node) handOn() {
	var left <-chan struct{}
	n.step(func(c *core) {
		if c.keyed != nil {
			left = c.keyed.leave()
		}
	})
	if left != nil {
		_ = n.platform.Await(n.life, left) // it fails only on a host that simnet has killed
	}
}
