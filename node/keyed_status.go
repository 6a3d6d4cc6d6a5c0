package node

import "github.com/twinkad/twinkad/node/internal/cluster"

// A Member is a host of a keyed network.
type Member = cluster.Member

// A MemberState is what a node believes of a member.
type MemberState = cluster.State

// A member holds its share of the keys while it is alive or suspect.
const (
	MemberAlive   = cluster.Alive
	MemberSuspect = cluster.Suspect
	MemberDead    = cluster.Dead
	MemberLeft    = cluster.Left
)

// KeyedStatus is the state of a node on a keyed network.
type KeyedStatus struct {
	// Keys are the fingerprints of its keys. The first seals.
	Keys []string
	// Members are in order of ID. They include the node unless it is read-only,
	// and those that died or left in the last ten minutes.
	Members []Member
	// HandedOn counts the records that it has sent because their holders
	// changed, and Repaired those that it has sent because a holder lacked them.
	HandedOn, Repaired int64
	Refusals           Refusals
}

// Refusals count the datagrams that a keyed node would not open.
type Refusals struct {
	// Foreign ones were sealed with none of its keys, Stale ones were stamped
	// too far from its clock, and Replayed ones it had already had.
	Foreign, Stale, Replayed uint64
}

func (k *keyed) status() *KeyedStatus {
	moved := k.cluster.Traffic()
	return &KeyedStatus{
		Keys: k.fingerprints(), Members: k.cluster.Members(),
		HandedOn: moved.HandedOn, Repaired: moved.Repaired, Refusals: k.refusals,
	}
}
