package krpc

import (
	"crypto/ed25519"
	"math"

	"github.com/twinkad/twinkad/kbucket"
)

// filterSize is the length of a scrape's Bloom filter (BEP 33).
const filterSize = 256

// Decode overwrites m with the message in datagram, and leaves its slices
// pointing there. It never allocates.
//
// Keys may come in any order; of a repeated key the last counts; unknown keys
// and trailing bytes are ignored. So is an ill-typed optional key, unless it is
// an ID or would change what a put means.
//
// A query that decodes has all that its method requires. One of an [Unknown]
// method is not checked, and may lack even an ID. The error is an
// [ArgumentError] or [ErrMalformed].
func (m *Message) Decode(datagram []byte) error {
	*m = Message{}
	d := decoder{reader: reader{data: datagram}}
	if !d.accept('d') {
		return ErrMalformed
	}
	d.envelope(m)
	if d.broken || m.Transaction == nil {
		return ErrMalformed
	}
	switch m.Kind {
	case Query:
		return d.query(m)
	case Reply:
		return d.reply(m)
	case Failure:
		return d.failure(m)
	}
	return ErrMalformed
}

// A decoder reads one message in one pass.
//
// "y" sorts last, so the body goes by before the kind is known. The decoder
// takes the first "a" or "r" for the body, and goes back in the rare case that
// the kind calls for another.
type decoder struct {
	reader
	method []byte

	// Where the values of "a", "r" and "e" start, and which of them is in the
	// message's Body. 0 is none.
	argumentsAt, resultsAt, errorAt, bodyAt int

	// What the body's fields cannot show: that the ID is valid, and that a key
	// was there even if its value was not valid.
	validID bool
	has     presence
}

type presence struct{ target, infoHash, key, signature, salt, seq, cas bool }

func (d *decoder) envelope(m *Message) {
	for d.more() {
		switch string(d.key()) {
		case "a":
			d.argumentsAt = d.pos
			d.firstBody(&m.Body)
		case "c":
			m.Cookie = d.bytes()
		case "e":
			d.errorAt = d.pos
			d.raw()
		case "ip":
			m.Seen, _ = kbucket.ParseAddr(d.bytes())
		case "q":
			d.method = d.bytes()
		case "r":
			d.resultsAt = d.pos
			d.firstBody(&m.Body)
		case "ro":
			m.ReadOnly = d.integer().Value != 0
		case "t":
			m.Transaction = d.bytes()
		case "v":
			m.Version = d.bytes()
		case "y":
			m.Kind = 0
			if letter := d.sized(1); letter != nil {
				m.Kind = Kind(letter[0])
			}
		default:
			d.raw()
		}
	}
}

func (d *decoder) firstBody(b *Body) {
	if d.bodyAt != 0 {
		d.raw()
		return
	}
	d.bodyAt = d.pos
	d.body(b)
}

// settleBody makes b the body that starts at pos, or empty if pos is 0.
func (d *decoder) settleBody(b *Body, pos int) {
	if pos == d.bodyAt {
		return
	}
	*b, d.validID, d.has = Body{}, false, presence{}
	if pos != 0 {
		d.pos = pos
		d.body(b)
	}
}

func (d *decoder) body(b *Body) {
	if !d.open('d') {
		return
	}
	for d.more() {
		switch key := d.key(); string(key) {
		case "id":
			d.validID = d.id(&b.ID)
		case "implied_port":
			b.ImpliedPort = d.integer().Value != 0
		case "info_hash":
			b.InfoHash.Set, d.has.infoHash = d.id(&b.InfoHash.Value), true
		case "nodes":
			b.Nodes[kbucket.IPv4] = d.bytes()
		case "nodes6":
			b.Nodes[kbucket.IPv6] = d.bytes()
		case "port":
			b.Port = d.port()
		case "target":
			b.Target.Set, d.has.target = d.id(&b.Target.Value), true
		case "token":
			b.Token = d.bytes()
		case "values":
			b.Values = d.list()
		case "want":
			b.Want = d.want()
		default:
			d.extension(b, key)
		}
	}
}

// extension reads the value of a key that scrapes, items or sampling may use.
func (d *decoder) extension(b *Body, key []byte) {
	switch string(key) {
	case "BFpe":
		b.PeerFilter = d.sized(filterSize)
	case "BFsd":
		b.SeedFilter = d.sized(filterSize)
	case "cas":
		b.CAS, d.has.cas = d.integer(), true
	case "interval":
		b.Interval = d.integer()
	case "k":
		b.Key, d.has.key = d.sized(ed25519.PublicKeySize), true
	case "noseed":
		b.NoSeed = d.integer().Value != 0
	case "num":
		b.Num = d.integer()
	case "salt":
		b.Salt, d.has.salt = d.bytes(), true
	case "samples":
		b.Samples = d.bytes()
	case "scrape":
		b.Scrape = d.integer().Value != 0
	case "seed":
		b.Seed = d.integer().Value == 1
	case "seq":
		b.Seq, d.has.seq = d.integer(), true
	case "sig":
		b.Signature, d.has.signature = d.sized(ed25519.SignatureSize), true
	case "v":
		b.Value = d.raw()
	default:
		d.raw()
	}
}

func (d *decoder) port() uint16 {
	if port := d.integer().Value; 0 < port && port <= math.MaxUint16 {
		return uint16(port)
	}
	return 0
}

func (d *decoder) want() (want Want) {
	if !d.open('l') {
		return 0
	}
	for d.more() {
		switch string(d.bytes()) {
		case "n4":
			want |= WantOf(kbucket.IPv4)
		case "n6":
			want |= WantOf(kbucket.IPv6)
		}
	}
	return want
}

func (d *decoder) query(m *Message) error {
	d.settleBody(&m.Body, d.argumentsAt)
	m.Method = methodNamed(d.method)
	switch {
	case d.broken:
		return ErrMalformed
	case d.method == nil:
		return ArgumentError("q must name a method")
	case m.Method == Unknown:
		return nil
	case d.argumentsAt == 0 || d.data[d.argumentsAt] != 'd':
		return ArgumentError("a must be a dictionary of arguments")
	}
	return d.checkArguments(m.Method, &m.Body)
}

func (d *decoder) reply(m *Message) error {
	d.settleBody(&m.Body, d.resultsAt)
	if d.broken || d.checkIDs(&m.Body) != nil {
		return ErrMalformed
	}
	return nil
}

// failure reads the code and text, and drops the "r" that libtorrent adds.
func (d *decoder) failure(m *Message) error {
	d.settleBody(&m.Body, 0)
	d.pos = d.errorAt
	if d.errorAt == 0 || !d.accept('l') {
		return ErrMalformed
	}
	code := d.integer()
	if !code.Set || code.Value != int64(int32(code.Value)) {
		return ErrMalformed
	}
	m.Error.Code = Code(code.Value)
	if d.more() {
		m.Error.Text = d.bytes()
	}
	return nil
}
