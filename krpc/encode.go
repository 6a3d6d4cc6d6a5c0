package krpc

import (
	"net/netip"
	"strconv"

	"github.com/twinkad/twinkad/kbucket"
)

// Append appends the canonical encoding of m to dst, and allocates only if dst
// must grow. It writes the keys that are present and checks none: Value and
// Values must already be canonical bencode.
func (m *Message) Append(dst []byte) []byte {
	dst = append(dst, 'd')
	if m.Kind == Query {
		dst = m.appendBody(append(dst, "1:a"...))
	}
	dst = appendPresent(dst, "1:c", m.Cookie)
	if m.Kind == Failure {
		dst = appendInteger(append(dst, "1:el"...), int64(m.Error.Code))
		dst = append(appendString(dst, m.Error.Text), 'e')
	}
	if m.Seen.IsValid() {
		dst = appendAddr(append(dst, "2:ip"...), m.Seen)
	}
	if m.Kind == Query {
		name := m.Method.String()
		dst = append(appendSize(append(dst, "1:q"...), len(name)), name...)
	}
	if m.Kind == Reply {
		dst = m.appendBody(append(dst, "1:r"...))
	}
	dst = appendFlag(dst, "2:ro", m.ReadOnly)
	dst = appendString(append(dst, "1:t"...), m.Transaction)
	dst = appendPresent(dst, "1:v", m.Version)
	return append(append(dst, "1:y1:"...), byte(m.Kind), 'e')
}

// appendBody writes the keys in ascending order of their bytes.
func (m *Message) appendBody(dst []byte) []byte {
	dst = append(dst, 'd')
	dst = appendPresent(dst, "4:BFpe", m.PeerFilter)
	dst = appendPresent(dst, "4:BFsd", m.SeedFilter)
	dst = appendOptional(dst, "3:cas", m.CAS)
	dst = append(append(dst, "2:id20:"...), m.ID[:]...)
	dst = appendFlag(dst, "12:implied_port", m.ImpliedPort)
	dst = appendID(dst, "9:info_hash20:", &m.InfoHash)
	dst = appendOptional(dst, "8:interval", m.Interval)
	dst = appendPresent(dst, "1:k", m.Key)
	dst = appendPresent(dst, "5:nodes", m.Nodes[kbucket.IPv4])
	dst = appendPresent(dst, "6:nodes6", m.Nodes[kbucket.IPv6])
	dst = appendFlag(dst, "6:noseed", m.NoSeed)
	dst = appendOptional(dst, "3:num", m.Num)
	// BEP 5 gives an announce a port even if it is implied.
	if m.Port != 0 || m.Kind == Query && m.Method == AnnouncePeer {
		dst = appendInteger(append(dst, "4:port"...), int64(m.Port))
	}
	dst = appendPresent(dst, "4:salt", m.Salt)
	dst = appendPresent(dst, "7:samples", m.Samples)
	dst = appendFlag(dst, "6:scrape", m.Scrape)
	dst = appendFlag(dst, "4:seed", m.Seed)
	dst = appendOptional(dst, "3:seq", m.Seq)
	dst = appendPresent(dst, "3:sig", m.Signature)
	dst = appendID(dst, "6:target20:", &m.Target)
	dst = appendPresent(dst, "5:token", m.Token)
	if len(m.Value) > 0 {
		dst = append(append(dst, "1:v"...), m.Value...)
	}
	if m.Values != nil {
		dst = append(append(append(dst, "6:valuesl"...), m.Values...), 'e')
	}
	if m.Want != 0 {
		dst = appendWant(dst, m.Want)
	}
	return append(dst, 'e')
}

// The helpers that take a key take it already encoded. They are small enough
// to be inlined, so an absent key costs one comparison.

func appendPresent(dst []byte, key string, s []byte) []byte {
	if s == nil {
		return dst
	}
	return appendString(append(dst, key...), s)
}

func appendOptional(dst []byte, key string, n Optional[int64]) []byte {
	if !n.Set {
		return dst
	}
	return appendInteger(append(dst, key...), n.Value)
}

func appendFlag(dst []byte, key string, set bool) []byte {
	if !set {
		return dst
	}
	return append(append(dst, key...), "i1e"...)
}

func appendID(dst []byte, keyAndSize string, id *Optional[kbucket.ID]) []byte {
	if !id.Set {
		return dst
	}
	return append(append(dst, keyAndSize...), id.Value[:]...)
}

func appendWant(dst []byte, want Want) []byte {
	dst = append(dst, "4:wantl"...)
	if want.Has(kbucket.IPv4) {
		dst = append(dst, "2:n4"...)
	}
	if want.Has(kbucket.IPv6) {
		dst = append(dst, "2:n6"...)
	}
	return append(dst, 'e')
}

func appendAddr(dst []byte, addr netip.AddrPort) []byte {
	return kbucket.AppendAddr(appendSize(dst, kbucket.FamilyOf(addr.Addr()).AddrSize()), addr)
}

func appendInteger(dst []byte, n int64) []byte {
	return append(strconv.AppendInt(append(dst, 'i'), n, 10), 'e')
}

func appendString(dst, s []byte) []byte { return append(appendSize(dst, len(s)), s...) }

// appendSize writes what precedes a string. A reply has five or more, and
// nearly all are short enough to do without a call to strconv.
func appendSize(dst []byte, size int) []byte {
	switch n := uint(size); {
	case n < 10:
		return append(dst, '0'+byte(n), ':')
	case n < 100:
		return append(dst, '0'+byte(n/10), '0'+byte(n%10), ':')
	case n < 1000:
		return append(dst, '0'+byte(n/100), '0'+byte(n/10%10), '0'+byte(n%10), ':')
	}
	return append(strconv.AppendInt(dst, int64(size), 10), ':')
}
