package node

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math"
)

// A Draft is an item that is yet to be numbered and signed.
type Draft struct {
	Value Value
	// Key makes the item mutable. The fields below need it.
	Key  ed25519.PrivateKey
	Salt string
	// Seq is by default one above CAS. If both are nil, the current seq is
	// fetched and becomes the CAS, so that a lost race is reported.
	Seq, CAS *int64
}

// Publish completes a draft and puts it, as [Node.Put] does.
func (n *Node) Publish(ctx context.Context, d Draft) (Item, Receipt, error) {
	item, cas, err := d.Complete(ctx, n.Get)
	if err != nil {
		return Item{}, Receipt{}, err
	}
	receipt, err := n.Put(ctx, item, cas)
	return item, receipt, err
}

// Complete returns the arguments for [Node.Put], calling get if it needs the
// current seq. It lets a node do the work without being given the key.
func (d Draft) Complete(ctx context.Context, get func(context.Context, ItemRef) (Copy, error)) (item Item, cas *int64, err error) {
	if err := d.Check(); err != nil || d.Key == nil {
		return Item{Value: d.Value}, nil, err
	}
	if d.Seq != nil {
		return Sign(d.Key, d.Salt, *d.Seq, d.Value), d.CAS, nil
	}
	if d.CAS == nil {
		current, err := get(ctx, ItemRef{Key: PublicKeyOf(d.Key), Salt: d.Salt})
		if err != nil && !errors.Is(err, ErrNotFound) {
			return Item{}, nil, err
		}
		d.CAS = &current.Seq
	}
	if *d.CAS == math.MaxInt64 {
		return Item{}, nil, fmt.Errorf("%w: no seq comes after %d; use another salt", ErrConflict, *d.CAS)
	}
	return Sign(d.Key, d.Salt, *d.CAS+1, d.Value), d.CAS, nil
}

// Check finds what is wrong with a draft without asking the network.
func (d Draft) Check() error {
	switch {
	case d.Key == nil && (d.Salt != "" || d.Seq != nil || d.CAS != nil):
		return fmt.Errorf("%w: a salt, a seq or a cas needs a signing key", ErrConfig)
	case d.Key != nil && len(d.Key) != ed25519.PrivateKeySize:
		return fmt.Errorf("%w: the signing key has %d bytes, not %d", ErrConfig, len(d.Key), ed25519.PrivateKeySize)
	}
	if err := checkSalt(d.Salt); err != nil {
		return err
	}
	return d.Value.check()
}
