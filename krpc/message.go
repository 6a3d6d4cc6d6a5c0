// Package krpc reads and writes the messages of the Mainline DHT: BEP 5, with
// the keys that BEPs 32, 33, 42, 43, 44 and 51 add.
//
// It is liberal in what it reads and canonical in what it writes, and neither
// direction allocates. It knows this one schema only: it is not a general
// bencode library.
package krpc

import (
	"bytes"
	"net/netip"

	"github.com/twinkad/twinkad/kbucket"
)

// A Message is one datagram.
//
// Throughout it, a nil slice is an absent key, and an empty slice that is not
// nil is a key whose value is empty. After [Message.Decode] the slices are
// views of the datagram, valid for as long as its buffer is left alone.
type Message struct {
	Transaction []byte         // "t": chosen by the asker, and echoed exactly
	Kind        Kind           // "y"
	Method      Method         // "q" of a Query; replies do not name theirs
	Version     []byte         // "v": the sender's client and version
	ReadOnly    bool           // "ro": the sender answers no queries (BEP 43)
	Seen        netip.AddrPort // "ip": the recipient, as the sender sees it (BEP 42)
	Cookie      []byte         // "c": twinkad's own extension
	Error       Error          // "e" of a Failure
	Body                       // "a" of a Query, "r" of a Reply
}

// A Body holds the arguments of a query or the results of a reply.
type Body struct {
	ID          kbucket.ID           // "id": the sender
	Target      Optional[kbucket.ID] // "target"
	InfoHash    Optional[kbucket.ID] // "info_hash"
	Want        Want                 // "want"
	Token       Token                // "token"
	Port        uint16               // "port"; 0 if absent or out of range
	ImpliedPort bool                 // "implied_port": use the UDP source port
	Nodes       [2]Nodes             // "nodes" and "nodes6", by kbucket.Family
	Values      Values               // "values"

	// Scrapes (BEP 33). A decoded filter is nil or 256 bytes long.
	Seed       bool   // "seed"
	NoSeed     bool   // "noseed"
	Scrape     bool   // "scrape"
	SeedFilter []byte // "BFsd"
	PeerFilter []byte // "BFpe"

	// Items (BEP 44). A decoded put is mutable exactly if its Key is not nil.
	Value     []byte          // "v": raw bencode, as it came; see Canonical
	Key       []byte          // "k": once decoded, nil or 32 bytes
	Signature []byte          // "sig": once decoded, nil or 64 bytes
	Salt      []byte          // "salt"
	Seq       Optional[int64] // "seq"
	CAS       Optional[int64] // "cas"

	// Sampling (BEP 51).
	Interval Optional[int64] // "interval", in seconds
	Num      Optional[int64] // "num"
	Samples  []byte          // "samples": infohashes, end to end
}

// MarshalBencode lets a general bencode library embed the message.
func (m *Message) MarshalBencode() ([]byte, error) { return m.Append(nil), nil }

// UnmarshalBencode decodes a copy of data, since such libraries reuse it.
func (m *Message) UnmarshalBencode(data []byte) error { return m.Decode(bytes.Clone(data)) }

// A Kind is the type of a message, as the letter that stands for it on the wire.
type Kind uint8

// The kinds of message.
const (
	Query   Kind = 'q'
	Reply   Kind = 'r'
	Failure Kind = 'e'
)

// A Method is what a query asks for.
type Method uint8

// The methods. Any other name decodes as Unknown.
const (
	Unknown Method = iota
	Ping
	FindNode
	GetPeers
	AnnouncePeer
	Get
	Put
	SampleInfohashes

	// MethodCount is the length of an array that is indexed by Method.
	MethodCount = iota
)

var methodNames = [MethodCount]string{
	Unknown:          "unknown",
	Ping:             "ping",
	FindNode:         "find_node",
	GetPeers:         "get_peers",
	AnnouncePeer:     "announce_peer",
	Get:              "get",
	Put:              "put",
	SampleInfohashes: "sample_infohashes",
}

// String returns the method's name on the wire.
func (m Method) String() string {
	if m >= MethodCount {
		m = Unknown
	}
	return methodNames[m]
}

func methodNamed(name []byte) Method {
	for m := Ping; m < MethodCount; m++ {
		if string(name) == methodNames[m] {
			return m
		}
	}
	return Unknown
}

// An Optional is a value whose zero differs from its absence.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns an Optional that holds value.
func Some[T any](value T) Optional[T] { return Optional[T]{Value: value, Set: true} }

// A Token is a node's opaque permission to write to it.
type Token []byte

// Want is the set of families whose contacts a query asks for. The empty set
// means the family that the query arrived on (BEP 32).
type Want uint8

// WantOf returns the set that holds only f. Join sets with |.
func WantOf(f kbucket.Family) Want { return 1 << f }

// Has reports whether f is in the set.
func (w Want) Has(f kbucket.Family) bool { return w&WantOf(f) != 0 }
