package node

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/twinkad/twinkad/node/internal/cluster"
	"github.com/twinkad/twinkad/node/internal/pace"
)

// maxFormer bounds the replaced listings of one infohash that wait to be taken
// back. Only a node that is cut off gathers any, so the first is the real one.
const maxFormer = 8

// withdrawals is what a keyed node is taking back.
type withdrawals struct {
	// calls counts those of Withdraw. While there are any, no round may list the peer again.
	calls map[ID]int
	// former has what a new port or host has replaced, until the holders have been told.
	former map[ID][]*leftover
	// formerIPs are what this host's addresses last changed from, by family.
	formerIPs [2]formerIP
}

// A formerIP may have this host's listings until they expire, and then another's.
type formerIP struct {
	ip    netip.Addr
	until time.Time
}

// A leftover is what a kept announcement may have left with its holders.
type leftover struct {
	Announcement
	storedUntil time.Duration // as in kept
}

// takenBack judges the outcome of retracting l. If it was stored, and yet no
// holder has it, it is on a host that is out of reach.
func (l *leftover) takenBack(err error, uptime time.Duration) bool {
	return err == nil || noRoom(err) && uptime >= l.storedUntil
}

// Retract takes back an announcement on a keyed network, whichever member made
// it, so that no host lists it any more. It is for those made by [Node.Announce].
// A kept one comes back: at once if this node keeps it, or else at its next round.
func (n *Node) Retract(ctx context.Context, a Announcement) error {
	if err := cmp.Or(n.core.needKeyed("retracting an announcement"), n.core.checkAnnouncement(a)); err != nil {
		return err
	}
	defer n.step(func(c *core) { c.keyed.retracted(a) })
	return n.retract(ctx, a)
}

func (n *Node) retract(ctx context.Context, a Announcement) error {
	_, err := call(ctx, n, func(j *job, out *feed[Receipt]) task { return j.newRetraction(a, false, out.push) })
	return err
}

// retracted lists a again if the node keeps it, under whatever name for its host.
func (k *keyed) retracted(a Announcement) {
	current := k.keeper.announcements.byKey[a.InfoHash]
	if current != nil && slices.ContainsFunc(k.addressesOf(a.Host), func(ip netip.Addr) bool { return k.lists(current.Announcement, ip, a.Port) }) {
		k.relist(a.InfoHash)
	}
}

// newRetraction takes a back wherever it may be listed. If a has been replaced,
// it spares the addresses that its successor lists.
func (j *job) newRetraction(a Announcement, replaced bool, deliver func(Receipt)) task {
	k := j.keyed
	return &spread{job: j, deliver: deliver, tombstones: true, entries: func() []cluster.Entry {
		addresses := k.addressesOf(a.Host)
		for _, former := range k.withdrawals.formerIPs {
			if former.until.After(k.now) && !slices.Contains(addresses, a.Host.Unmap()) {
				addresses = append(addresses, former.ip)
			}
		}
		if successor := k.keeper.announcements.byKey[a.InfoHash]; replaced && successor != nil {
			addresses = slices.DeleteFunc(addresses, func(ip netip.Addr) bool { return k.lists(successor.Announcement, ip, a.Port) })
		}
		return k.peerEntries(a, withdrawn, addresses)
	}}
}

// lists reports whether a round of a would list that peer.
func (k *keyed) lists(a Announcement, ip netip.Addr, port uint16) bool {
	return a.Port == port && slices.Contains(k.addressesOf(a.Host), ip)
}

// withdrawKeyed retracts first, so that a failure leaves something to withdraw.
func (n *Node) withdrawKeyed(ctx context.Context, infohash ID) error {
	var (
		leftovers []*leftover
		uptime    time.Duration
	)
	n.step(func(c *core) { leftovers, uptime = c.keyed.beginWithdrawal(infohash), c.uptime() })
	defer n.step(func(c *core) { c.keyed.endWithdrawal(infohash) })
	for _, l := range leftovers {
		if err := n.retract(ctx, l.Announcement); !l.takenBack(err, uptime) {
			return fmt.Errorf("it is still kept, so withdraw it again: %w", err)
		}
	}
	return n.stopKeeping(infohash)
}

// beginWithdrawal stops the rounds of infohash, and lists what they may have left.
func (k *keyed) beginWithdrawal(infohash ID) []*leftover {
	k.withdrawals.calls[infohash]++
	current := k.keeper.announcements.byKey[infohash]
	if current == nil {
		return nil
	}
	k.suspend(current)
	return append(slices.Clone(k.withdrawals.former[infohash]), &leftover{current.Announcement, current.storedUntil})
}

func (k *keyed) endWithdrawal(infohash ID) {
	if k.withdrawals.calls[infohash]--; k.withdrawals.calls[infohash] == 0 {
		delete(k.withdrawals.calls, infohash)
		k.relist(infohash) // one that failed may have reached some holders
	}
}

// relist starts a round afresh, if infohash is kept and is not being withdrawn.
func (k *keyed) relist(infohash ID) {
	if current := k.keeper.announcements.byKey[infohash]; current != nil && k.withdrawals.calls[infohash] == 0 {
		k.suspend(current)
		k.schedule(current, k.now)
	}
}

// adopted follows the adoption of an announcement, in place of old unless that is nil.
func (k *keyed) adopted(current, old *kept) {
	w, infohash := &k.withdrawals, current.InfoHash
	if w.calls[infohash] > 0 {
		k.suspend(current)
	}
	if old == nil {
		return
	}
	former := append(w.former[infohash], &leftover{old.Announcement, old.storedUntil})
	if i := slices.IndexFunc(former, func(l *leftover) bool { return l.Port == current.Port && l.Host == current.Host }); i >= 0 {
		current.storedUntil = former[i].storedUntil
		former = slices.Delete(former, i, i+1)
	}
	w.setFormer(infohash, former[:min(len(former), maxFormer)])
}

// retractFormer goes with each round of infohash.
func (k *keyed) retractFormer(infohash ID, priority pace.Priority) {
	w := &k.withdrawals
	for _, l := range slices.Clone(w.former[infohash]) {
		j := k.newJob(priority, func(err error) {
			if l.takenBack(err, k.uptime()) {
				w.setFormer(infohash, slices.DeleteFunc(w.former[infohash], func(o *leftover) bool { return o == l }))
			}
		})
		j.run(j.newRetraction(l.Announcement, true, func(Receipt) {}))
	}
}

func (w *withdrawals) setFormer(infohash ID, former []*leftover) {
	if len(former) == 0 {
		delete(w.former, infohash)
	} else {
		w.former[infohash] = former
	}
}
