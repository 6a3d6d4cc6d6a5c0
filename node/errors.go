package node

import "errors"

// The errors of a node wrap these, and add the cause.
var (
	// ErrConfig is a [Config] or an argument that cannot be used.
	ErrConfig = errors.New("bad configuration")
	// ErrUnreachable means that no node answered. It is not the same as a
	// lookup that ends without peers, which is no error.
	ErrUnreachable = errors.New("reached nobody")
	// ErrNotStored means that nodes answered, but none took what it was given.
	ErrNotStored = errors.New("no node stored it")
	// ErrNotFound means that nodes answered, but none has the item.
	ErrNotFound = errors.New("not found")
	// ErrTooLarge is a value or a salt above its limit, which the error names.
	ErrTooLarge = errors.New("too large")
	// ErrConflict means that another write of a mutable item came first.
	ErrConflict = errors.New("conflict")
	// ErrNotKept names something that the node is not keeping announced.
	ErrNotKept = errors.New("not announced by this node")
	// ErrForbidden is an address outside the node's network.
	ErrForbidden = errors.New("address is outside this network")
	// ErrLimit means that the node has as much to do as it takes on.
	ErrLimit = errors.New("limit reached")
	// ErrState means that the state folder is in use, damaged, or cannot be written.
	ErrState = errors.New("state folder")
	// ErrClosed ends every call that [Node.Close] interrupts or precedes.
	ErrClosed = errors.New("node is closed")
)
