package krpc_test

import (
	"bytes"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/anacrolix/torrent/bencode"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

const anID = "abcdefghij0123456789"

// arguments returns just what each method requires. The put is a mutable one.
func arguments() map[string]dict {
	return map[string]dict{
		"ping":              {"id": anID},
		"find_node":         {"id": anID, "target": anID},
		"get_peers":         {"id": anID, "info_hash": anID},
		"announce_peer":     {"id": anID, "info_hash": anID, "token": "ok", "port": 6881},
		"get":               {"id": anID, "target": anID},
		"put":               {"id": anID, "token": "ok", "v": "x", "k": strings.Repeat("k", 32), "sig": strings.Repeat("s", 64), "seq": 0},
		"sample_infohashes": {"id": anID, "target": anID},
	}
}

// with returns a copy of keys with one of them set or, for nil, removed.
func with(keys dict, key string, value any) dict {
	keys = maps.Clone(keys)
	if keys[key] = value; value == nil {
		delete(keys, key)
	}
	return keys
}

func query(method string, a any) []byte {
	return bencode.MustMarshal(with(dict{"t": "tx", "y": "q", "q": method}, "a", a))
}

func reply(r any) []byte { return bencode.MustMarshal(with(dict{"t": "tx", "y": "r"}, "r", r)) }

// decode also checks that decoding allocates nothing, whatever the outcome.
func decode(t *testing.T, datagram []byte) (m *krpc.Message, err error) {
	t.Helper()
	m = new(krpc.Message)
	if n := testing.AllocsPerRun(10, func() { err = m.Decode(datagram) }); n != 0 {
		t.Errorf("Decode(%q) makes %v allocations", datagram, n)
	}
	return m, err
}

func accepted(t *testing.T, datagram []byte) *krpc.Message {
	t.Helper()
	m, err := decode(t, datagram)
	if err != nil {
		t.Fatalf("Decode(%q): %v", datagram, err)
	}
	return m
}

func refused(t *testing.T, datagram []byte, key string) {
	t.Helper()
	m, err := decode(t, datagram)
	cause, ok := errors.AsType[krpc.ArgumentError](err)
	if !ok || !strings.HasPrefix(cause.Error(), key+" ") {
		t.Errorf("Decode(%q) = %v, want an ArgumentError about %s", datagram, err, key)
	}
	if m.Kind != krpc.Query || string(m.Transaction) != "tx" {
		t.Errorf("Decode(%q) leaves kind %q and transaction %q", datagram, m.Kind, m.Transaction)
	}
}

func malformed(t *testing.T, datagram []byte) {
	t.Helper()
	if _, err := decode(t, datagram); !errors.Is(err, krpc.ErrMalformed) {
		t.Errorf("Decode(%q) = %v, want ErrMalformed", datagram, err)
	}
}

func TestPublishedMessagesRoundTrip(t *testing.T) {
	for _, datagram := range []string{
		"d1:ad2:id20:abcdefghij0123456789e1:q4:ping1:t2:aa1:y1:qe",
		"d1:rd2:id20:mnopqrstuvwxyz123456e1:t2:aa1:y1:re",
		"d1:eli201e23:A Generic Error Ocurrede1:t2:aa1:y1:ee",
	} {
		if got := accepted(t, []byte(datagram)).Append(nil); string(got) != datagram {
			t.Errorf("%q came back as %q", datagram, got)
		}
	}
}

func TestEveryMethodNeedsItsArguments(t *testing.T) {
	for method, a := range arguments() {
		if m := accepted(t, query(method, a)); m.Method.String() != method {
			t.Errorf("%s decodes as %v", method, m.Method)
		}
		for _, wrong := range []any{nil, "", 1, []any{a}} {
			refused(t, query(method, wrong), "a")
		}
		refused(t, query(method, dict{}), "id")
		for key := range a {
			refused(t, query(method, with(a, key, nil)), key)
			if key != "v" {
				refused(t, query(method, with(a, key, dict{})), key)
			}
		}
	}
	refused(t, []byte("d1:t2:tx1:y1:qe"), "q")
	refused(t, []byte("d1:qi1e1:t2:tx1:y1:qe"), "q")
}

func TestBadIDsAreRefusedEverywhere(t *testing.T) {
	for _, key := range []string{"id", "target", "info_hash"} {
		for _, wrong := range []any{"", anID[1:], anID + "x", 20, []any{anID}} {
			for method, a := range arguments() {
				refused(t, query(method, with(a, key, wrong)), key)
			}
			malformed(t, reply(with(dict{"id": anID}, key, wrong)))
		}
	}
}

func TestAnnouncedPort(t *testing.T) {
	a := arguments()["announce_peer"]
	for _, port := range []any{nil, 0, -1, 65536, 65537, "6881", bencode.Bytes("i18446744073709551617e")} {
		refused(t, query("announce_peer", with(a, "port", port)), "port")
		refused(t, query("announce_peer", with(with(a, "port", port), "implied_port", 0)), "port")
		m := accepted(t, query("announce_peer", with(with(a, "port", port), "implied_port", 1)))
		if !m.ImpliedPort || !bytes.Contains(m.Append(nil), []byte("4:porti0e")) {
			t.Errorf("implied port %v came back as %q", port, m.Append(nil))
		}
	}
}

func TestItemArguments(t *testing.T) {
	mutable := arguments()["put"]
	for key, wrongs := range map[string][]any{
		"k":    {"", strings.Repeat("k", 31), strings.Repeat("k", 33)},
		"sig":  {"", strings.Repeat("s", 63), strings.Repeat("s", 65)},
		"seq":  {-1, "1", uint64(1 << 63)},
		"cas":  {"1", uint64(1 << 63)},
		"salt": {1},
	} {
		for _, wrong := range wrongs {
			refused(t, query("put", with(mutable, key, wrong)), key)
		}
	}
	refused(t, query("get", with(arguments()["get"], "seq", "1")), "seq")

	// A value comes through untouched, so that the node can name its fault.
	immutable := dict{"id": anID, "token": "ok"}
	for _, value := range []string{"0:", "i03e", "d1:bi1e1:ai1ee", nested(500), nested(30000)} {
		for _, seq := range []any{nil, 0} {
			m := accepted(t, query("put", with(with(immutable, "seq", seq), "v", bencode.Bytes(value))))
			if string(m.Value) != value || m.Key != nil {
				t.Errorf("value %q decodes as %q with key %q", value, m.Value, m.Key)
			}
		}
	}
}

func nested(depth int) string { return strings.Repeat("l", depth) + strings.Repeat("e", depth) }

func TestCanonical(t *testing.T) {
	for _, value := range []string{"0:", "i0e", "i-1e", "i99999999999999999999e", "le", "de", "d0:0:1:a0:e", nested(500)} {
		if !krpc.Canonical([]byte(value)) {
			t.Errorf("Canonical(%q) = false", value)
		}
	}
	for _, value := range []string{
		"", "e", "l", "ie", "i-e", "i-0e", "i-01e", "i00e", "i+1e", "00:", "01:a", "2:a", "0:0:",
		"d1:ae", "di1ei1ee", "d0:0:0:0:e", "d1:b0:1:a0:e", "ld1:b0:1:a0:ee", nested(501),
	} {
		if krpc.Canonical([]byte(value)) {
			t.Errorf("Canonical(%q) = true", value)
		}
	}
}

func TestUnknownMethodIsLeftToTheCaller(t *testing.T) {
	for _, a := range []any{nil, 1, dict{"id": "short"}} {
		if m := accepted(t, query("vote", a)); m.Method != krpc.Unknown {
			t.Errorf("vote decodes as %v", m.Method)
		}
	}
	if m := accepted(t, query("vote", arguments()["find_node"])); string(m.Target.Value[:]) != anID {
		t.Errorf("the target of an unknown method is %v", m.Target)
	}
}

func junk() []string {
	return []string{
		"", "le", "de", "i1e", "d1:y1:qe", "d1:t2:txe", "d1:ti1e1:y1:qe", "d1:t2:tx1:y1:xe", "d1:t2:tx1:y2:qqe",
		"d1:t134217727:", "d1:t18446744073709551618:tx1:y1:qe", "d1:t-1:1:y1:qe", "di1ei1e1:t2:tx1:y1:qe",
		"d1:t2:tx1:y1:re", "d1:rde1:t2:tx1:y1:re", "d1:rle1:t2:tx1:y1:re", "d1:ad2:id20:" + anID + "e1:t2:tx1:y1:re",
		"d1:t2:tx1:y1:ee", "d1:ele1:t2:tx1:y1:ee", "d1:el2:noe1:t2:tx1:y1:ee", "d1:eli4294967497ee1:t2:tx1:y1:ee",
		"d1:rd2:id20:" + anID + "e1:adi1ei1ee1:q4:ping1:t2:tx1:y1:qe", "d1:x" + strings.Repeat("l", 1400),
	}
}

func TestJunkIsMalformed(t *testing.T) {
	for _, datagram := range junk() {
		malformed(t, []byte(datagram))
	}
	whole := query("put", with(arguments()["put"], "values", []any{"sixsix"}))
	for size := range whole {
		malformed(t, whole[:size])
	}
}

func TestRepliesSurviveIllTypedExtras(t *testing.T) {
	want := reply(dict{"id": anID})
	for _, key := range []string{"nodes", "nodes6", "token", "values", "BFsd", "BFpe", "k", "sig", "seq", "interval", "num", "samples", "want"} {
		if got := accepted(t, reply(dict{"id": anID, key: dict{"a": 1}})).Append(nil); !bytes.Equal(got, want) {
			t.Errorf("an ill-typed %s came back as %q", key, got)
		}
	}
	short := reply(dict{"id": anID, "BFsd": "x", "BFpe": "x", "k": "x", "sig": "x"})
	if got := accepted(t, short).Append(nil); !bytes.Equal(got, want) {
		t.Errorf("strings of the wrong size came back as %q", got)
	}
}

func TestTheKindChoosesTheBody(t *testing.T) {
	const other = "mnopqrstuvwxyz123456"
	both := dict{"t": "", "q": "ping", "a": dict{"id": anID, "token": "x"}, "r": dict{"id": other}, "e": []any{203}}
	for kind, want := range map[string]string{
		"q": "d1:ad2:id20:" + anID + "5:token1:xe1:q4:ping1:t0:1:y1:qe",
		"r": "d1:rd2:id20:" + other + "e1:t0:1:y1:re",
		"e": "d1:eli203e0:e1:t0:1:y1:ee",
	} {
		if got := accepted(t, bencode.MustMarshal(with(both, "y", kind))).Append(nil); string(got) != want {
			t.Errorf("as %s: got %q, want %q", kind, got, want)
		}
	}
}

func TestOneOddEntryDoesNotSpoilAList(t *testing.T) {
	v4, v6 := netip.MustParseAddrPort("192.0.2.1:6881"), netip.MustParseAddrPort("[2001:db8::1]:1")
	contacts := []kbucket.Contact{{Addr: v4}, {Addr: netip.AddrPortFrom(v4.Addr(), 0)}, {ID: kbucket.ID{1}, Addr: v4}}
	var nodes []byte
	for _, c := range contacts {
		nodes = c.AppendCompact(nodes)
	}
	m := accepted(t, reply(dict{
		"id":     anID,
		"nodes":  append(nodes, "partial"...),
		"values": []any{"short", kbucket.AppendAddr(nil, v4), 6, []any{"nested"}, kbucket.AppendAddr(nil, v6)},
	}))
	if got := slices.Collect(m.Nodes[kbucket.IPv4].All(kbucket.IPv4)); !slices.Equal(got, contacts) {
		t.Errorf("nodes = %v, want %v", got, contacts)
	}
	if got := slices.Collect(m.Values.All()); !slices.Equal(got, []netip.AddrPort{v4, v6}) {
		t.Errorf("values = %v, want %v and %v", got, v4, v6)
	}
}

func TestAppendingToAFieldSparesTheDatagram(t *testing.T) {
	datagram := reply(dict{"id": anID, "token": "ok", "values": []any{}})
	original := bytes.Clone(datagram)
	m := accepted(t, datagram)
	m.Token, m.Values = append(m.Token, '!'), append(m.Values, '!')
	if !bytes.Equal(datagram, original) {
		t.Errorf("the datagram became %q", datagram)
	}
}

func TestErrorTextIsQuoted(t *testing.T) {
	got := krpc.Error{Code: krpc.ServerError, Text: []byte("\x1b[2J\n")}.Error()
	if want := `KRPC error 202: "\x1b[2J\n"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Whatever decodes must encode to something that means the same.
func FuzzDecode(f *testing.F) {
	for method, a := range arguments() {
		f.Add(query(method, with(a, "want", []any{"n4", "n6"})))
	}
	f.Add(reply(dict{"id": anID, "nodes": anID + "sixsix", "token": "", "values": []any{"sixsix", 1}, "num": -1, "v": dict{"a": []any{0}}}))
	f.Add([]byte("d1:eli203e3:bade2:ip6:sixsix1:rd2:id20:" + anID + "e1:t2:tx1:v4:LT211:y1:ee"))
	for _, datagram := range junk() {
		f.Add([]byte(datagram))
	}
	f.Fuzz(func(t *testing.T, datagram []byte) {
		canonical := krpc.Canonical(datagram)
		var m, again krpc.Message
		if m.Decode(datagram) != nil {
			return
		}
		encoded := m.Append(nil)
		if err := again.Decode(encoded); err != nil || !bytes.Equal(again.Append(nil), encoded) {
			t.Fatalf("%q encodes as %q, and that as %q: %v", datagram, encoded, again.Append(nil), err)
		}
		if (canonical || m.Value == nil && m.Values == nil) && !krpc.Canonical(encoded) {
			t.Fatalf("%q encodes as %q, which is not canonical", datagram, encoded)
		}
		for peer := range m.Values.All() {
			if !peer.IsValid() {
				t.Fatalf("%q lists an invalid peer", datagram)
			}
		}
	})
}
