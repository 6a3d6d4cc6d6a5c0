package httpapi

import (
	"net/netip"

	"github.com/twinkad/twinkad/node"
)

// A Cluster is a [node.KeyedStatus] in JSON.
type Cluster struct {
	Keys     []string `json:"keys"`
	Members  []Member `json:"members"`
	HandedOn int64    `json:"handed_on"`
	Repaired int64    `json:"repaired"`
	Foreign  uint64   `json:"foreign"`
	Stale    uint64   `json:"stale"`
	Replayed uint64   `json:"replayed"`
}

// A Member is a [node.Member] in JSON.
type Member struct {
	Addr   netip.AddrPort `json:"addr"`
	ID     node.ID        `json:"node_id"`
	State  string         `json:"state"`
	VNodes int            `json:"vnodes"`
}

func newCluster(k *node.KeyedStatus) *Cluster {
	members := make([]Member, len(k.Members))
	for i, m := range k.Members {
		members[i] = Member{m.Addr, m.ID, m.State.String(), m.VNodes}
	}
	return &Cluster{k.Keys, members, k.HandedOn, k.Repaired, k.Refusals.Foreign, k.Refusals.Stale, k.Refusals.Replayed}
}
