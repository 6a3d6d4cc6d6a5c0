package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/node/internal/cluster"
	"github.com/twinkad/twinkad/node/internal/seal"
)

const (
	// DefaultVNodes keeps the fullest of 64 hosts within a tenth of the mean,
	// and leaves room to give a small host fewer.
	DefaultVNodes = 64
	// maxPeerTTL is within what the store can keep.
	maxPeerTTL = 30 * 24 * time.Hour
)

// A NetworkKey is the secret that the hosts of a keyed network share. It prints
// as a fingerprint; its Line method gives the secret, as a key file has it.
type NetworkKey = seal.Key

// NewNetworkKey returns a random key.
func NewNetworkKey() NetworkKey { return seal.NewKey() }

// ReadNetworkKeys reads a key file, which has a key on each line and comments
// after "#". A file with no key is an error, as is any line that is not one.
func ReadNetworkKeys(path string) ([]NetworkKey, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w: network key file: %w", ErrConfig, err)
	}
	defer file.Close()
	keys, err := seal.ReadKeys(file)
	if err != nil {
		return nil, fmt.Errorf("%w: network key file %q: %w", ErrConfig, path, err)
	}
	return keys, nil
}

// SetNetworkKeys replaces a keyed node's keys. After an error the old ones still
// stand. To rotate without downtime, take every host through each of these in
// turn: the new key added last, the new key first, the old key removed.
func (n *Node) SetNetworkKeys(keys []NetworkKey) (err error) {
	n.step(func(c *core) {
		if err = c.needKeyed("changing keys"); err != nil {
			return
		}
		if err = c.keyed.sealer.SetKeys(keys); err != nil {
			err = fmt.Errorf("%w: network keys: %w", ErrConfig, err)
			return
		}
		c.keyed.keys = slices.Clone(keys)
		n.saveSoon(c)
		c.log(slog.LevelInfo, "network keys changed; the first seals", slog.Any("keys", c.keyed.fingerprints()))
	})
	return err
}

func (k *keyed) fingerprints() (list []string) {
	for _, key := range k.keys {
		list = append(list, key.Fingerprint())
	}
	return list
}

// needKeyed refuses something that rests on one node's word about another.
func (c *core) needKeyed(what string) error {
	if c.keyed == nil {
		return fmt.Errorf("%w: %s is only possible on a keyed network", ErrConfig, what)
	}
	return nil
}

// isKeyed is also true of an empty list, which is then refused: a key that
// failed to load must not put a node on the public network.
func (cfg Config) isKeyed() bool { return cfg.NetworkKeys != nil }

func (cfg Config) isPublic() bool { return !cfg.Private && !cfg.isKeyed() }

func (cfg Config) memberTTL() time.Duration { return cmp.Or(cfg.PeerTTL, bloomstore.DefaultTTL) }

func (cfg Config) checkKeyed() error {
	switch {
	case !cfg.isKeyed() && cfg.VNodes != 0:
		return errors.New("virtual nodes need a keyed network: other clients take many IDs at one address for an attack, and ban it")
	case !cfg.isKeyed() && cfg.PeerTTL != 0:
		return errors.New("a peer TTL needs a keyed network: on an open one, each node decides for itself how long it keeps a peer")
	case !cfg.isKeyed():
		return nil
	case cfg.VNodes < 0 || cfg.VNodes > cluster.MaxVNodes:
		return fmt.Errorf("virtual nodes is %d, and must be from 1 to %d", cfg.VNodes, cluster.MaxVNodes)
	case cfg.memberTTL() < time.Second || cfg.PeerTTL > maxPeerTTL:
		return fmt.Errorf("peer TTL is %v, and must be from a second to 30 days", cfg.PeerTTL)
	}
	if err := seal.CheckKeys(cfg.NetworkKeys); err != nil {
		return fmt.Errorf("network keys: %w", err)
	}
	return nil
}
