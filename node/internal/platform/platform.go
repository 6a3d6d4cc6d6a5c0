// Package platform is the seam between a node and the world. A node is handed
// its clock, randomness and wire through a [Platform], so the code that runs
// in simnet is the code that runs on a socket.
package platform

import (
	"context"
	"net/netip"
	"time"
)

// A Datagram is one UDP packet, received or to be sent.
type Datagram struct {
	// Socket is an index into [Platform.Sockets].
	Socket int
	// Remote is the other end. It is never an IPv4-mapped IPv6 address.
	Remote netip.AddrPort
	// Local is the address of ours that a received datagram was sent to, if
	// known. A reply repeats it, so that a wildcard socket answers from the
	// address that was asked. The zero value lets the system choose.
	Local netip.Addr
	Data  []byte
	// Tag is the sender's own, by which it knows a datagram that is refused.
	Tag uint32
}

// A Machine is the node as its platform sees it. Its methods may be called
// from several goroutines, and call back into the platform.
type Machine interface {
	// Receive handles a batch. The buffers are the machine's until it
	// returns, and it may overwrite them.
	Receive(batch []Datagram)
	// Wake is called when the time given to [Platform.WakeAt] has come.
	Wake()
}

// A Platform is what a node runs on: the operating system, or simnet.
type Platform interface {
	// Sockets lists the bound addresses, each of one family and with its real
	// port. It does not change.
	Sockets() []netip.AddrPort
	// Run starts delivering to m, and returns at once.
	Run(m Machine)
	// Send transmits a batch and keeps none of its buffers. For each datagram
	// that the system refuses it calls failed, and goes on with the rest. It
	// is safe for concurrent use.
	Send(batch []Datagram, failed func(d Datagram, err error))
	// Multicast sends data to the [Group] on each link that a socket listens
	// on, loopback apart. From then on the machine receives what others send to
	// the group there, as datagrams of that socket whose Local is the group. It
	// may block, so it is called from a function given to Go.
	Multicast(socket int, data []byte) error

	Now() time.Time
	// WakeAt replaces the one pending alarm. It never calls the machine
	// itself, so it may be called under the machine's lock.
	WakeAt(t time.Time)
	// Seed is the root of all of the node's randomness.
	Seed() [32]byte

	// Resolve returns a host name's addresses. It may block, so it is called
	// from a function given to Go.
	Resolve(ctx context.Context, host string) ([]netip.Addr, error)
	// Go runs f apart from the packet path, later than the call. Close waits
	// for it. After Close it does nothing.
	Go(f func())
	// Await blocks until it receives from signal or ctx ends, and in the
	// second case returns the context's error.
	Await(ctx context.Context, signal <-chan struct{}) error

	// Close stops delivery, and returns once nothing of the platform's runs.
	Close() error
}
