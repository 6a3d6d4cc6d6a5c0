package node

import (
	"net/netip"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node/internal/contacts"
	"github.com/twinkad/twinkad/node/internal/pace"
	"github.com/twinkad/twinkad/node/internal/platform"
	"github.com/twinkad/twinkad/node/internal/walk"
)

// clientVersion is the top-level "v": a client code, and a version.
const clientVersion = "TW\x00\x01"

// scratch is memory that the packet path reuses.
type scratch struct {
	in, draft   krpc.Message // the one received; the one being written
	version     []byte
	text        []byte
	nodes       [2][]byte
	values      krpc.Values
	peers       []netip.AddrPort
	filters     [2]filter
	keys        []ID
	samples     []byte
	token       [tokenSize]byte
	transaction [4]byte
	cookie      pace.Cookie
	contacts    []kbucket.Contact
	entries     []contacts.Entry
	leads       []walk.Lead
}

func newScratch() scratch {
	// An empty list is still written, which nil is not.
	return scratch{version: []byte(clientVersion), nodes: [2][]byte{{}, {}}, samples: []byte{}}
}

// receive handles one datagram. Junk and strangers get silence.
func (c *core) receive(d *platform.Datagram) {
	c.traffic.DatagramsIn++
	c.traffic.BytesIn += uint64(len(d.Data))
	e, scope := c.endpoints[d.Socket], c.boundary.scope(d.Remote)
	if c.closed || scope == kbucket.Unusable || kbucket.FamilyOf(d.Remote.Addr()) != e.family {
		c.traffic.Ignored++
		return
	}
	if c.keyed != nil && !c.keyed.open(e, d) {
		return
	}
	m := &c.scratch.in
	err := m.Decode(d.Data)
	flaw, flawed := err.(krpc.ArgumentError) //nolint:errorlint // Decode does not wrap, and errors.As is slow
	switch {
	case err == nil && m.Kind != krpc.Query:
		e.settle(d.Remote, m)
	case err != nil && !flawed || c.cfg.ReadOnly:
		c.traffic.Ignored++
	case err == nil && c.isSelf(m.ID):
		c.heardSelf(m)
	default:
		e.answer(request{Message: m, from: d.Remote, local: d.Local, scope: scope}, flaw)
	}
}

// transmit puts m in the outbox.
func (e *endpoint) transmit(to netip.AddrPort, local netip.Addr, m *krpc.Message) {
	m.ID, m.Version = e.id, e.scratch.version
	from := len(e.out.bytes)
	e.out.bytes = m.Append(e.out.bytes)
	e.post(to, local, from)
}

// post makes a datagram of the outbox's bytes from an offset on.
func (e *endpoint) post(to netip.AddrPort, local netip.Addr, from int) {
	out := e.out
	if e.keyed != nil {
		out.bytes = e.keyed.sealer.Seal(out.bytes[:from], out.bytes[from:], e.now)
	}
	out.datagrams = append(out.datagrams, platform.Datagram{Socket: e.socket, Remote: to, Local: local, Data: out.bytes[from:]})
	e.traffic.DatagramsOut++
	e.traffic.BytesOut += uint64(len(out.bytes) - from)
}
