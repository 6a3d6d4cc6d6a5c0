package state

import (
	"encoding/binary"
	"math"
	"net/netip"
	"time"

	"github.com/twinkad/twinkad/bloomstore"
	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node/internal/contacts"
)

// An Identity is the ID that a node has at one listen address.
type Identity = kbucket.Contact

func identityFormat() format[Identity] {
	return format[Identity]{name: "identities", append: appendContact, read: (*reader).contact}
}

func contactFormat() format[contacts.Entry] {
	return format[contacts.Entry]{
		name: "contacts", shared: true,
		append: func(b []byte, e contacts.Entry) []byte {
			b = appendContact(b, e.Contact)
			b = binary.BigEndian.AppendUint32(b, uint32(min(e.RTT.Microseconds(), math.MaxUint32)))
			b = binary.BigEndian.AppendUint32(b, uint32(e.Seen.Unix()))
			return append(b, byte(min(e.Silences, math.MaxUint8)))
		},
		read: func(r *reader) contacts.Entry {
			return contacts.Entry{
				Contact:  r.contact(),
				RTT:      time.Duration(r.uint32()) * time.Microsecond,
				Seen:     time.Unix(int64(r.uint32()), 0),
				Silences: int(r.byte()),
			}
		},
	}
}

// The flags of a peer.
const (
	seedFlag = 1 << iota
	withdrawnFlag
	singleFlag
)

func peerFormat() format[bloomstore.Record] {
	return format[bloomstore.Record]{
		name: "peers",
		append: func(b []byte, p bloomstore.Record) []byte {
			b = appendAddr(append(b, p.Key[:]...), p.Peer)
			b = appendLease(b, p.Stamp, p.TTL)
			return append(b, flag(p.Seed, seedFlag)|flag(p.Withdrawn, withdrawnFlag)|flag(p.Single, singleFlag))
		},
		read: func(r *reader) bloomstore.Record {
			p := bloomstore.Record{Key: r.id(), Peer: r.addr()}
			p.Stamp, p.TTL = r.lease()
			flags := r.byte()
			p.Seed, p.Withdrawn, p.Single = flags&seedFlag != 0, flags&withdrawnFlag != 0, flags&singleFlag != 0
			return p
		},
	}
}

func itemFormat() format[bloomstore.Item] {
	return format[bloomstore.Item]{name: "items", append: appendItem, read: (*reader).item}
}

func appendItem(b []byte, it bloomstore.Item) []byte {
	b = appendIP(append(b, it.Target[:]...), it.Source)
	b = appendLease(b, it.Stamp, it.TTL)
	b = append(appendString(b, it.Value), flag(it.Mutable, 1))
	if it.Mutable {
		b = append(append(b, it.PublicKey[:]...), it.Signature[:]...)
		b = appendString(binary.BigEndian.AppendUint64(b, uint64(it.Seq)), it.Salt)
	}
	return b
}

func (r *reader) item() bloomstore.Item {
	it := bloomstore.Item{Target: r.id(), Source: r.ip()}
	it.Stamp, it.TTL = r.lease()
	if it.Value, it.Mutable = r.string(), r.byte() != 0; it.Mutable {
		it.PublicKey, it.Signature = [32]byte(r.bytes(32)), [64]byte(r.bytes(64))
		it.Seq, it.Salt = int64(r.uint64()), r.string()
	}
	return it
}

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

func appendIP(b []byte, ip netip.Addr) []byte {
	size, full := ip.BitLen()/8, ip.As16()
	return append(append(b, byte(size)), full[16-size:]...)
}

func appendAddr(b []byte, addr netip.AddrPort) []byte {
	return binary.BigEndian.AppendUint16(appendIP(b, addr.Addr()), addr.Port())
}

func appendContact(b []byte, c kbucket.Contact) []byte {
	return appendAddr(append(b, c.ID[:]...), c.Addr)
}

func appendLease(b []byte, stamp time.Time, ttl time.Duration) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(stamp.UnixMilli()))
	return binary.BigEndian.AppendUint32(b, uint32(ttl/time.Second))
}

func appendString(b, s []byte) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(s))), s...)
}

// A reader takes fields off the front of a frame. Past the end it has failed,
// and gives zeros.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) bytes(n int) []byte {
	if n > len(r.rest) {
		r.failed = true
		return make([]byte, n)
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) byte() byte     { return r.bytes(1)[0] }
func (r *reader) uint16() uint16 { return binary.BigEndian.Uint16(r.bytes(2)) }
func (r *reader) uint32() uint32 { return binary.BigEndian.Uint32(r.bytes(4)) }
func (r *reader) uint64() uint64 { return binary.BigEndian.Uint64(r.bytes(8)) }
func (r *reader) string() []byte { return r.bytes(int(r.uint16())) }
func (r *reader) id() kbucket.ID { return kbucket.ID(r.bytes(len(kbucket.ID{}))) }

func (r *reader) ip() netip.Addr {
	b := r.bytes(int(r.byte()))
	ip, ok := netip.AddrFromSlice(b)
	r.failed = r.failed || !ok && len(b) > 0
	return ip
}

func (r *reader) addr() netip.AddrPort     { return netip.AddrPortFrom(r.ip(), r.uint16()) }
func (r *reader) contact() kbucket.Contact { return kbucket.Contact{ID: r.id(), Addr: r.addr()} }

func (r *reader) lease() (time.Time, time.Duration) {
	return time.UnixMilli(int64(r.uint64())), time.Duration(r.uint32()) * time.Second
}
