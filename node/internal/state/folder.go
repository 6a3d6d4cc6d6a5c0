// Package state is a node's state folder: caches, which may be lost, and the
// ledger, which may not. docs/state.md describes the files.
package state

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/node/internal/contacts"
)

const (
	lockName   = "serve.lock"
	ledgerName = "kept.db"
	// lockPatience outlasts a predecessor that has been killed but is not yet gone.
	lockPatience = 250 * time.Millisecond
	// maxVisited is how many networks that no node has served keep their contacts.
	maxVisited = 64
)

// Why a file cannot be used.
var (
	errInUse   = errors.New("is in use by another serving node")
	errDamaged = errors.New("is damaged")
	errNewer   = errors.New("was written by a newer release")
)

// A Folder is one network's part of a state folder. All but Contacts belong to
// the node that serves.
type Folder struct {
	Contacts   Cache[contacts.Entry]
	Identities Cache[Identity]
	Peers      Cache[bloomstore.Record]
	Items      Cache[bloomstore.Item]
	Ledger     *Ledger

	home    home
	current Network
	lock    io.Closer
	others  []home
}

// Visit finds what a read-only node may use. It takes no lock and writes nothing.
func Visit(root string, network Network) (*Folder, error) { return find(root, network, false) }

// Serve takes the state folder for a serving node, until Close.
func Serve(root string, network Network) (*Folder, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	lock, err := acquire(root)
	if err != nil {
		return nil, err
	}
	f, err := find(root, network, true)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	f.lock = lock
	if f.Ledger, err = openLedger(f.home.ledgerPath()); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if err = f.Claim(); err == nil {
		err = f.reunite()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func acquire(root string) (io.Closer, error) {
	for began := time.Now(); ; time.Sleep(lockPatience / 10) {
		lock, err := tryLock(filepath.Join(root, lockName))
		if !errors.Is(err, errInUse) {
			return lock, err
		}
		if time.Since(began) > lockPatience {
			return nil, fmt.Errorf("%s %w; stop that node, or give this one a state folder of its own", root, err)
		}
	}
}

func find(root string, network Network, serving bool) (*Folder, error) {
	homes, err := listHomes(root)
	if err != nil {
		return nil, err
	}
	f := &Folder{current: network.canonical()}
	if f.home = chooseHome(root, homes, f.current, serving); errors.Is(f.home.err, errNewer) {
		return nil, f.home.tooNew()
	}
	f.others = slices.DeleteFunc(homes, func(h home) bool { return h.path == f.home.path })
	f.Contacts = newCache(f.home.path, contactFormat())
	f.Identities = newCache(f.home.path, identityFormat())
	f.Peers = newCache(f.home.path, peerFormat())
	f.Items = newCache(f.home.path, itemFormat())
	return f, nil
}

// Claim makes the folder, and notes the hosts and keys by which the network
// now goes. A visitor does not change what a serving node has noted, or a
// stray command could steer that node's announcements to another network.
func (f *Folder) Claim() error {
	if err := os.MkdirAll(f.home.path, 0o700); err != nil {
		return err
	}
	saved, err := readDescription(f.home.path)
	serving := f.lock != nil
	if err == nil && saved.Served && !serving {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		f.prune()
	}
	next := description{Version: descriptionVersion, Served: serving, Network: saved.extended(f.current)}
	return writeDescription(f.home.path, next)
}

// Follow is Claim for a network whose marks have changed while the node ran.
func (f *Folder) Follow(network Network) error {
	f.current = network.canonical()
	return f.Claim()
}

// prune removes the caches of the networks visited longest ago.
func (f *Folder) prune() {
	idle := slices.DeleteFunc(slices.Clone(f.others), func(h home) bool { return h.err != nil || h.Served })
	slices.SortFunc(idle, func(a, b home) int { return b.changed.Compare(a.changed) })
	for _, h := range idle[min(len(idle), maxVisited-1):] {
		// File by file, so that nothing goes but what a visitor wrote.
		os.Remove(filepath.Join(h.path, contactFormat().name))
		if left, err := os.ReadDir(h.path); err == nil && len(left) == 1 {
			os.Remove(filepath.Join(h.path, descriptionName))
			os.Remove(h.path)
		}
	}
}

// Close waits for the ledger's writes, and lets another node serve.
func (f *Folder) Close() error {
	if f.lock == nil {
		return nil
	}
	return errors.Join(f.Ledger.close(), f.lock.Close())
}
