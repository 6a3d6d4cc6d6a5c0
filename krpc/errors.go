package krpc

import (
	"errors"
	"fmt"
)

// ErrMalformed reports a datagram that is not a KRPC message, or a reply that
// is unusable. It deserves silence: an answer could be aimed at a victim.
var ErrMalformed = errors.New("malformed KRPC message")

// An ArgumentError reports a query whose arguments are missing or ill-typed.
// The message's Transaction and Kind are set, so that the caller can send the
// text back as a [ProtocolError]. The text never quotes the query.
type ArgumentError string

// Error returns the cause.
func (e ArgumentError) Error() string { return string(e) }

// A Code says why a node refused a query.
type Code int

// The codes of BEP 5 and BEP 44.
const (
	GenericError  Code = 201
	ServerError   Code = 202
	ProtocolError Code = 203 // a malformed argument or a bad token
	MethodUnknown Code = 204
	ValueTooBig   Code = 205
	BadSignature  Code = 206
	SaltTooBig    Code = 207
	CASMismatch   Code = 301
	SeqTooLow     Code = 302
)

// An Error is a node's refusal of a query.
type Error struct {
	Code Code
	Text []byte
}

// Error quotes the text, which is a stranger's and may hold any bytes.
func (e Error) Error() string { return fmt.Sprintf("KRPC error %d: %q", e.Code, e.Text) }
