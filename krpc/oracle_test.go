package krpc_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/anacrolix/torrent/bencode"
	"pgregory.net/rapid"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

// TestMain fixes the seed of the property tests. -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A dict is a bencoded dictionary as the general library sees one.
type dict = map[string]any

// A drawer draws each key once, for a Message and for its dict alike.
type drawer struct {
	*rapid.T
	dict dict
}

func (d drawer) has(key string) bool { return rapid.Bool().Draw(d.T, "has "+key) }

func (d drawer) raw(least, most int) []byte {
	return append([]byte{}, rapid.SliceOfN(rapid.Byte(), least, most).Draw(d.T, "bytes")...)
}

func (d drawer) bytes(key string, required bool, least, most int) []byte {
	if !required && !d.has(key) {
		return nil
	}
	s := d.raw(least, most)
	d.dict[key] = string(s)
	return s
}

func (d drawer) id(key string, required bool) (id krpc.Optional[kbucket.ID]) {
	if s := d.bytes(key, required, 20, 20); s != nil {
		id = krpc.Some(kbucket.ID(s))
	}
	return id
}

func (d drawer) integer(key string, required bool, least, most int64) (n krpc.Optional[int64]) {
	if required || d.has(key) {
		n = krpc.Some(rapid.Int64Range(least, most).Draw(d.T, key))
		d.dict[key] = n.Value
	}
	return n
}

func (d drawer) flag(key string) bool { return d.integer(key, false, 1, 1).Set }

func (d drawer) addr() (netip.AddrPort, string) {
	size := rapid.SampledFrom([]int{4, 16}).Draw(d.T, "size")
	s := d.raw(size+2, size+2)
	ip, _ := netip.AddrFromSlice(s[:size])
	return netip.AddrPortFrom(ip, uint16(s[size])<<8|uint16(s[size+1])), string(s)
}

// value draws any bencodable value.
func (d drawer) value(depth int) any {
	kind := rapid.IntRange(0, min(3, 1+2*depth)).Draw(d.T, "kind")
	switch kind {
	case 0:
		return rapid.Int64().Draw(d.T, "integer")
	case 1:
		return string(d.raw(0, 12))
	}
	list, keyed := []any{}, dict{}
	for range rapid.IntRange(0, 3).Draw(d.T, "length") {
		list = append(list, d.value(depth-1))
		keyed[string(d.raw(0, 2))] = list[len(list)-1]
	}
	if kind == 2 {
		return list
	}
	return keyed
}

func (d drawer) body(method krpc.Method) (b krpc.Body) {
	is := func(methods ...krpc.Method) bool { return slices.Contains(methods, method) }
	b.ID = d.id("id", true).Value
	b.Target = d.id("target", is(krpc.FindNode, krpc.Get, krpc.SampleInfohashes))
	b.InfoHash = d.id("info_hash", is(krpc.GetPeers, krpc.AnnouncePeer))
	b.Token = d.bytes("token", is(krpc.AnnouncePeer, krpc.Put), 0, 20)
	b.Port = uint16(d.integer("port", is(krpc.AnnouncePeer), 1, math.MaxUint16).Value)
	b.ImpliedPort, b.Seed, b.NoSeed, b.Scrape = d.flag("implied_port"), d.flag("seed"), d.flag("noseed"), d.flag("scrape")
	b.Nodes = [2]krpc.Nodes{d.bytes("nodes", false, 0, 208), d.bytes("nodes6", false, 0, 304)}
	b.SeedFilter, b.PeerFilter = d.bytes("BFsd", false, 256, 256), d.bytes("BFpe", false, 256, 256)
	b.Interval, b.Num = d.integer("interval", false, 0, 21600), d.integer("num", false, math.MinInt64, math.MaxInt64)
	if size := rapid.SampledFrom([]int{0, 20, 100, 1000}).Draw(d.T, "samples"); d.has("samples") {
		b.Samples = bytes.Repeat([]byte{'s'}, size)
		d.dict["samples"] = string(b.Samples)
	}
	if is(krpc.Put) || d.has("v") {
		d.item(&b)
	}
	d.lists(&b)
	return b
}

func (d drawer) item(b *krpc.Body) {
	d.dict["v"] = d.value(3)
	b.Value = bencode.MustMarshal(d.dict["v"])
	if b.Key = d.bytes("k", false, 32, 32); b.Key != nil {
		b.Signature, b.Salt = d.bytes("sig", true, 64, 64), d.bytes("salt", false, 0, 64)
		b.Seq, b.CAS = d.integer("seq", true, 0, math.MaxInt64), d.integer("cas", false, 0, math.MaxInt64)
	}
}

func (d drawer) lists(b *krpc.Body) {
	if d.has("values") {
		peers := []any{}
		b.Values = krpc.Values{}
		for range rapid.IntRange(0, 5).Draw(d.T, "peers") {
			peer, compact := d.addr()
			b.Values, peers = b.Values.Append(peer), append(peers, compact)
		}
		d.dict["values"] = peers
	}
	var wanted []any
	for f, name := range []string{kbucket.IPv4: "n4", kbucket.IPv6: "n6"} {
		if d.has(name) {
			b.Want |= krpc.WantOf(kbucket.Family(f))
			wanted = append(wanted, name)
			d.dict["want"] = wanted
		}
	}
}

func drawMessage(t *rapid.T) (krpc.Message, dict) {
	top, body := drawer{t, dict{}}, drawer{t, dict{}}
	m := krpc.Message{
		Kind:        rapid.SampledFrom([]krpc.Kind{krpc.Query, krpc.Reply, krpc.Failure}).Draw(t, "y"),
		Transaction: top.bytes("t", true, 0, 16),
		Version:     top.bytes("v", false, 0, 4),
		Cookie:      top.bytes("c", false, 0, 16),
		ReadOnly:    top.flag("ro"),
	}
	top.dict["y"] = string(rune(m.Kind))
	if top.has("ip") {
		m.Seen, top.dict["ip"] = top.addr()
	}
	switch m.Kind {
	case krpc.Query:
		m.Method = krpc.Method(rapid.IntRange(1, krpc.MethodCount-1).Draw(t, "q"))
		m.Body, top.dict["a"], top.dict["q"] = body.body(m.Method), body.dict, m.Method.String()
	case krpc.Reply:
		m.Body, top.dict["r"] = body.body(krpc.Unknown), body.dict
	case krpc.Failure:
		m.Error = krpc.Error{Code: krpc.Code(rapid.Int32().Draw(t, "code")), Text: top.raw(0, 30)}
		top.dict["e"] = []any{int64(m.Error.Code), string(m.Error.Text)}
	}
	return m, top.dict
}

func checkDecodes(t *rapid.T, datagram []byte, want *krpc.Message) {
	var got krpc.Message
	if err := got.Decode(datagram); err != nil || !reflect.DeepEqual(&got, want) {
		t.Fatalf("Decode(%q) = %v\n got %+v\nwant %+v", datagram, err, got, *want)
	}
}

func TestTheLibraryReadsWhatWeWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, want := drawMessage(t)
		datagram := m.Append(nil)
		var got any
		if err := bencode.Unmarshal(datagram, &got); err != nil || !reflect.DeepEqual(got, any(want)) {
			t.Fatalf("the library reads %q as %q, %v; want %q", datagram, got, err, want)
		}
		if theirs := bencode.MustMarshal(want); !bytes.Equal(datagram, theirs) {
			t.Fatalf("we write %q, and the library %q", datagram, theirs)
		}
	})
}

func TestWeReadWhatTheLibraryWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, theirs := drawMessage(t)
		checkDecodes(t, bencode.MustMarshal(theirs), &m)
	})
}

// scramble encodes a dictionary with its keys shuffled, some of them repeated
// after a decoy, and unknown ones among them. It does the same to the body.
func (d drawer) scramble(keys dict, top bool) []byte {
	out := []byte("d")
	for _, key := range rapid.Permutation(slices.Sorted(maps.Keys(keys))).Draw(d.T, "order") {
		if d.has("decoy") {
			decoy := rapid.SampledFrom([]string{key, "unknown", ""}).Draw(d.T, "decoy")
			out = fmt.Appendf(out, "%d:%s%s", len(decoy), decoy, bencode.MustMarshal(d.value(2)))
		}
		value := bencode.MustMarshal(keys[key])
		if body, ok := keys[key].(dict); ok && top {
			value = d.scramble(body, false)
		}
		out = fmt.Appendf(out, "%d:%s%s", len(key), key, value)
	}
	return append(out, 'e')
}

func TestOrderRepeatsAndExtrasMakeNoDifference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, keys := drawMessage(t)
		d := drawer{T: t}
		checkDecodes(t, append(d.scramble(keys, true), d.raw(0, 4)...), &m)
	})
}

func TestTheLibraryEmbedsAMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, _ := drawMessage(t)
		second, _ := drawMessage(t)
		want := []*krpc.Message{&first, &second}
		var got []*krpc.Message
		if err := bencode.Unmarshal(bencode.MustMarshal(want), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

// A value is canonical exactly if the library writes back what it read.
func TestCanonicalAgreesWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := bencode.MustMarshal(drawer{T: t}.value(3))
		if !krpc.Canonical(original) {
			t.Fatalf("Canonical(%q) = false", original)
		}
		letter := rapid.SampledFrom([]byte("01-:deil")).Draw(t, "letter")
		for i := range original {
			for _, damaged := range [][]byte{
				slices.Concat(original[:i], []byte{letter}, original[i:]),
				slices.Concat(original[:i], []byte{letter}, original[i+1:]),
				slices.Concat(original[:i], original[i+1:]),
			} {
				var value any
				want := bencode.Unmarshal(damaged, &value) == nil && bytes.Equal(bencode.MustMarshal(value), damaged)
				if krpc.Canonical(damaged) != want {
					t.Fatalf("Canonical(%q) = %v", damaged, !want)
				}
			}
		}
	})
}
