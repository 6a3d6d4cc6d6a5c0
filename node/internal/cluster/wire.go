package cluster

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/seal"
)

const (
	// version is the first byte of every message. KRPC's is 'd'.
	version = 1

	headerSize = 1 + 1 + 4 + 8
	maxBody    = seal.MaxPayload - headerSize
)

// Speaks reports whether a payload is a cluster message of our version.
func Speaks(payload []byte) bool { return len(payload) > 0 && payload[0] == version }

type kind uint8

const (
	kindBeacon kind = iota
	kindGossip
	kindList
	kindStore
	kindCompare
	kindSummary
	kindInquire

	kindReply kind = 0x80
	kindRetry kind = 0x81 // the request lacked the pass that this carries
)

type header struct {
	kind        kind
	transaction uint32
	pass        uint64
}

func (h header) append(dst []byte) []byte {
	dst = append(dst, version, byte(h.kind))
	dst = binary.BigEndian.AppendUint32(dst, h.transaction)
	return binary.BigEndian.AppendUint64(dst, h.pass)
}

// appendAddr writes a length and a compact address; the zero address is empty.
func appendAddr(dst []byte, addr netip.AddrPort) []byte {
	if !addr.IsValid() {
		return append(dst, 0)
	}
	return kbucket.AppendAddr(append(dst, byte(kbucket.FamilyOf(addr.Addr()).AddrSize())), addr)
}

func appendSeconds(dst []byte, d time.Duration) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(d/time.Second))
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// A reader takes a message apart. Past the end it yields zeros and sets failed,
// so that a caller reads a whole structure and checks once.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) more() bool { return len(r.rest) > 0 }

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) bytes(n int) []byte {
	if n > len(r.rest) {
		r.fail()
		return make([]byte, n)
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) uint8() uint8           { return r.bytes(1)[0] }
func (r *reader) uint16() uint16         { return binary.BigEndian.Uint16(r.bytes(2)) }
func (r *reader) uint32() uint32         { return binary.BigEndian.Uint32(r.bytes(4)) }
func (r *reader) uint64() uint64         { return binary.BigEndian.Uint64(r.bytes(8)) }
func (r *reader) bool() bool             { return r.uint8()&1 != 0 }
func (r *reader) id() kbucket.ID         { return kbucket.ID(r.bytes(len(kbucket.ID{}))) }
func (r *reader) seconds() time.Duration { return time.Duration(r.uint32()) * time.Second }

func (r *reader) addr() netip.AddrPort {
	addr, _ := kbucket.ParseAddr(r.bytes(int(r.uint8())))
	return addr
}

func (r *reader) header() header {
	if r.uint8() != version {
		r.fail()
	}
	return header{kind: kind(r.uint8()), transaction: r.uint32(), pass: r.uint64()}
}
