package state

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

// A node whose marks are all replaced at once cannot tell a network that has
// been renamed from another, so it leaves its ledger behind. The operator says
// that they are one by starting it with a mark of each.

// Stranded has a warning for each ledger that may have been left behind: those of
// this kind of network, or of any kind while this network has none.
func (f *Folder) Stranded() (warnings []string) {
	for _, h := range f.others {
		if h.hasLedger() && (kindOf(h.path) == f.current.Kind || !f.home.hasLedger()) {
			warnings = append(warnings, fmt.Sprintf("what %s keeps is not published, %s", h.ledgerPath(), f.wayBack(h)))
		}
	}
	return warnings
}

// wayBack says why h is not this network's folder, and what to do if it should be.
func (f *Folder) wayBack(h home) string {
	if len(h.Marks) == 0 && kindOf(h.path) == f.current.Kind && !errors.Is(h.err, errNewer) {
		return fmt.Sprintf("as the %s beside it is damaged or missing; if it is for this network, copy %s there, and restart",
			descriptionName, filepath.Join(f.home.path, descriptionName))
	}
	advice := fmt.Sprintf("stop the node, and move the file to %s, unless that has one", f.home.path)
	if len(h.Marks) > 0 && h.alike(f.current) && !slices.Contains(f.current.Marks, founded) {
		if mark := h.Marks[len(h.Marks)-1]; h.Kind == Keyed {
			advice = fmt.Sprintf("start once with the key %s as well", mark)
		} else if mark != founded {
			advice = fmt.Sprintf("start once with the bootstrap host %s as well", mark)
		}
	}
	return "as it is for another network; if the two are one, " + advice
}

// reunite takes in the other ledgers that the configuration means. Two networks
// that their ranges keep apart stay so, even if this run may talk to both.
func (f *Folder) reunite() error {
	for i, h := range f.others {
		if h.claim(f.current, true) != keeping || !h.overlaps(f.home.Network) {
			continue
		}
		if errors.Is(h.err, errNewer) {
			return h.tooNew()
		}
		if err := f.Follow(h.extended(f.current)); err != nil {
			return err
		}
		if err := f.Ledger.absorb(h.ledgerPath()); err != nil {
			return err
		}
		f.others[i].kept = time.Time{}
	}
	return nil
}

// absorb moves in the records of the ledger at path. Where both have one, that
// of l stands. A crash leaves the file, and the next start does it again.
func (l *Ledger) absorb(path string) error {
	other, err := openLedger(path)
	if err != nil {
		return err
	}
	var changes []Change // of which the last for each key counts
	for _, ledger := range []*Ledger{other, l} {
		for _, table := range tables() {
			err = errors.Join(err, ledger.Each(table, func(key kbucket.ID, value []byte) bool {
				changes = append(changes, Change{table, key, bytes.Clone(value)})
				return true
			}))
		}
	}
	if err := errors.Join(err, other.close()); err != nil {
		return err
	}
	if err := l.Write(changes, func() {}); err != nil {
		return err
	}
	// A power cut must not bring the file back, and with it what is withdrawn from now on.
	return errors.Join(os.Remove(path), syncDir(filepath.Dir(path)))
}
