package node

import (
	"errors"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/contacts"
	"github.com/twinkad/twinkad/node/internal/state"
)

const (
	// maxContactAge outlasts a holiday, after which a private network's hosts
	// are still where they were.
	maxContactAge = 14 * 24 * time.Hour
	// contactsRest is long, since contacts a few minutes old are as good as new.
	contactsRest = 5 * time.Minute
	// mergeTries bounds the chase after other commands that are saving too.
	mergeTries = 4
)

func (n *Node) restoreContacts() {
	n.warn(lostCache, n.loadContacts())
	n.saved.caches = append(n.saved.caches, &savedCache{
		save: n.saveContacts, size: n.saved.Contacts.Size, rest: contactsRest,
		// A run that reaches nobody has learnt nothing but that it is cut off.
		revision: func(c *core) (revision uint64) {
			for _, e := range c.endpoints {
				if !e.lastReply.IsZero() {
					revision += 1 + uint64(e.lastReply.Sub(c.started))
				}
			}
			return revision
		},
	})
}

// loadContacts merges the file into the caches. It reads it twice, since a
// cache must know how many are coming, or it would turn most of them away.
func (n *Node) loadContacts() error {
	file, bounds, now := &n.saved.Contacts, n.core.boundary, n.platform.Now()
	oldest := now.Add(-maxContactAge)
	usable := func(e *contacts.Entry) bool { return e.Seen.After(oldest) && bounds.scope(e.Addr) != kbucket.Unusable }
	var counts [2]int
	err := file.Load(func(batch []contacts.Entry) {
		for i := range batch {
			if e := &batch[i]; usable(e) {
				counts[kbucket.FamilyOf(e.Addr.Addr())]++
			}
		}
	})
	if err != nil {
		return err
	}
	n.locked(func(c *core, _ time.Time) {
		for family, count := range counts {
			c.caches[family].Reserve(count)
		}
	})
	return file.Load(func(batch []contacts.Entry) {
		n.locked(func(c *core, _ time.Time) {
			for i := range batch {
				if e := &batch[i]; usable(e) {
					if e.Seen.After(now) { // the clock was wrong
						e.Seen = now
					}
					c.caches[kbucket.FamilyOf(e.Addr.Addr())].Merge(*e)
				}
			}
		})
	})
}

// saveContacts first takes in what other commands have saved meanwhile, so the
// file never gets poorer.
func (n *Node) saveContacts() error {
	file := &n.saved.Contacts
	if err := n.saved.Claim(); err != nil {
		return err
	}
	n.step(func(c *core) {
		if c.keyed != nil {
			c.keyed.remember()
		}
	})
	for range mergeTries {
		if file.Overtaken() {
			_ = n.loadContacts() // what cannot be read is about to be replaced
		}
		part := 0
		err := file.Save(func(add func(contacts.Entry)) bool {
			n.locked(func(c *core, _ time.Time) {
				for family := range c.caches {
					for e := range c.caches[family].Part(byte(part)) {
						add(e)
					}
				}
			})
			part++
			return part < contacts.Parts
		})
		if !errors.Is(err, state.ErrOvertaken) {
			return err
		}
	}
	return nil // the others' file is as fresh as ours would be
}
