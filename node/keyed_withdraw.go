package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twinkad/twinkad/node/internal/cluster"
	"github.com/twinkad/twinkad/node/internal/pace"
)

// maxFormer bounds the replaced listings of one infohash that wait to be taken
// back. Only a node that is cut off gathers any, so the first is the real one.
const maxFormer = 8

// withdrawals is what a keyed node is taking back, by infohash.
type withdrawals struct {
	// calls counts those of Withdraw. While there are any, no round may list the peer again.
	calls map[ID]int
	// former has what a new port or host has replaced, until the holders have been told.
	former map[ID][]*leftover
}

// A leftover is what a kept announcement may have left with its holders.
type leftover struct {
	Announcement
	storedUntil time.Duration // as in kept
}

// takenBack judges the outcome of retracting l. A holder that has no room for
// the tombstone does not have the listing, but if all say so of one that was
// stored, it is on a host that is out of reach.
func (l *leftover) takenBack(err error, uptime time.Duration) bool {
	return err == nil || errors.Is(err, cluster.ErrFull) && !errors.Is(err, cluster.ErrPartly) && uptime >= l.storedUntil
}

// Retract takes back an announcement on a keyed network, whichever member made
// it, so that no host lists it any more. It is for those made by [Node.Announce];
// a kept one comes back at its next round unless [Node.Withdraw] ends it.
func (n *Node) Retract(ctx context.Context, a Announcement) error {
	if err := cmp.Or(n.core.needKeyed("retracting an announcement"), n.core.checkAnnouncement(a)); err != nil {
		return err
	}
	_, err := call(ctx, n, func(j *job, out *feed[Receipt]) task { return j.newSpread(a, withdrawn, out.push) })
	return err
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
		if err := n.Retract(ctx, l.Announcement); !l.takenBack(err, uptime) {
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

// endWithdrawal lists the peer again if it is still kept, since a withdrawal
// that failed may have reached some holders.
func (k *keyed) endWithdrawal(infohash ID) {
	w := &k.withdrawals
	if w.calls[infohash]--; w.calls[infohash] > 0 {
		return
	}
	delete(w.calls, infohash)
	if current := k.keeper.announcements.byKey[infohash]; current != nil {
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
		j.run(&spread{job: j, deliver: func(Receipt) {}, entries: func() []cluster.Entry {
			if !slices.Contains(w.former[infohash], l) {
				return nil // it was kept again while the node was joining
			}
			return k.peerEntries(l.Announcement, withdrawn)
		}})
	}
}

func (w *withdrawals) setFormer(infohash ID, former []*leftover) {
	if len(former) == 0 {
		delete(w.former, infohash)
	} else {
		w.former[infohash] = former
	}
}
