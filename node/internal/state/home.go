package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twinkad/twinkad/node/internal/contacts"
)

// A home is the folder of one network.
type home struct {
	path    string
	changed time.Time
	kept    time.Time // when its ledger was last written; zero if it has none
	description
	err error // why there is no description
}

func (h home) ledgerPath() string { return filepath.Join(h.path, ledgerName) }
func (h home) hasLedger() bool    { return !h.kept.IsZero() }

func (h home) tooNew() error {
	return fmt.Errorf("%w; run that release, or use another state folder", h.err)
}

// hasMet reports whether a node at one of hosts has answered on h's network.
func (h home) hasMet(hosts []string) (met bool) {
	format := contactFormat()
	file, err := os.Open(filepath.Join(h.path, format.name))
	if err != nil {
		return false
	}
	defer file.Close()
	// Damage is reported by the node that uses the folder.
	_ = format.decode(file, func(batch []contacts.Entry) {
		met = met || slices.ContainsFunc(batch, func(e contacts.Entry) bool {
			return e.RTT > 0 && slices.Contains(hosts, e.Addr.String())
		})
	})
	return met
}

// kindOf goes by a folder's name, which outlasts its description.
func kindOf(folder string) Kind {
	kind, _, _ := strings.Cut(filepath.Base(folder), "-")
	return Kind(kind)
}

// listHomes puts the one with the latest ledger first.
func listHomes(root string) (homes []home, err error) {
	entries, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && slices.Contains([]Kind{Public, Private, Keyed}, kindOf(entry.Name())) {
			h := home{path: filepath.Join(root, entry.Name()), changed: info.ModTime()}
			h.description, h.err = readDescription(h.path)
			if ledger, err := os.Stat(h.ledgerPath()); err == nil {
				h.kept = ledger.ModTime()
			}
			homes = append(homes, h)
		}
	}
	slices.SortStableFunc(homes, func(a, b home) int { return b.kept.Compare(a.kept) })
	return homes, nil
}

// A claim is how surely a folder is the one that a configuration means.
type claim int

const (
	unrelated  claim = iota
	visited          // they share a mark
	founder          // a network's first host is often told of the others only later
	acquainted       // a bootstrap host is one of the contacts of a node that has served from it
	served           // they share a mark, and a node has served from it
	keeping          // and that node has a ledger
)

func (h home) claim(current Network, serving bool) claim {
	alike := h.alike(current)
	shared := alike && slices.ContainsFunc(current.Marks, func(m string) bool { return slices.Contains(h.Marks, m) }) ||
		filepath.Base(h.path) == current.name() // even if its description is lost
	switch {
	case shared && h.hasLedger():
		return keeping
	case shared && h.Served:
		return served
	case alike && serving && h.Served && h.hasMet(current.Marks):
		return acquainted
	case alike && serving && h.Served && slices.Equal(h.Marks, []string{founded}):
		return founder
	case shared:
		return visited
	}
	return unrelated
}

// chooseHome picks the folder that current means, or names a new one.
func chooseHome(root string, homes []home, current Network, serving bool) home {
	best, bestClaim := home{path: filepath.Join(root, current.name())}, unrelated
	for _, h := range homes {
		if c := h.claim(current, serving); c > bestClaim {
			best, bestClaim = h, c
		}
	}
	return best
}
