package node

import (
	"net/netip"
	"slices"

	"github.com/twinkad/twinkad/node/internal/state"
)

// maxIdentities leaves room for addresses that come and go.
const maxIdentities = 2 * maxListen

// restoreIdentities gives each endpoint the ID that its address had. At a new
// address it keeps its new ID, since other nodes do not let a known one move.
// A member of a keyed network has one ID wherever it is: its share depends on it.
func (n *Node) restoreIdentities() {
	file := &n.saved.Identities
	var known []state.Identity // the latest first
	n.warn(lostCache, file.Load(func(batch []state.Identity) {
		known = append(known, batch[:min(len(batch), maxIdentities-len(known))]...)
	}))
	n.step(func(c *core) {
		for _, e := range c.endpoints {
			if i := slices.IndexFunc(known, e.listensAs); i >= 0 {
				e.setID(known[i].ID, e.addr.Addr())
			}
			if c.keyed != nil && len(known) > 0 {
				e.id = known[0].ID
			}
		}
	})
	var changes uint64
	revision := func(c *core) uint64 {
		for _, e := range c.endpoints {
			if own := (state.Identity{ID: e.id, Addr: e.plainAddr()}); !slices.Contains(known, own) {
				known = slices.DeleteFunc(known, e.listensAs)
				known = slices.Insert(known[:min(len(known), maxIdentities-1)], 0, own)
				changes++
			}
		}
		return changes
	}
	save := func() error {
		return file.Save(func(add func(state.Identity)) bool {
			for _, identity := range known {
				add(identity)
			}
			return false
		})
	}
	n.saved.caches = append(n.saved.caches, &savedCache{revision: revision, save: save, size: file.Size})
}

func (e *endpoint) listensAs(identity state.Identity) bool { return identity.Addr == e.plainAddr() }

// plainAddr is the listen address without its zone, which is not saved.
func (e *endpoint) plainAddr() netip.AddrPort {
	return netip.AddrPortFrom(e.addr.Addr().WithZone(""), e.addr.Port())
}
