package main

import (
	"net/netip"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

func TestOthersTextIsEscaped(t *testing.T) {
	const hostile, want = "é \x1b]0;x\a\r\n\u009b\u202e\xff", `é \x1b]0;x\a\r\n\u009b\u202e\xff`
	if got := printable(hostile); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for v, want := range map[string]string{"LT\x02\x00": "LT/2.0", "\x1b[2J": "1b5b324a", "L\x1b\x00\x00": "4c1b0000", "": ""} {
		if got := clientName(v); got != want {
			t.Errorf("client %q: got %q, want %q", v, got, want)
		}
	}
}

func TestWaterfall(t *testing.T) {
	w := waterfall{}
	add := func(ms int, kind node.EventKind, placement node.Placement, host byte, peers int) {
		w.add(node.Event{
			At: time.Duration(ms) * time.Millisecond, Kind: kind, Placement: placement, SharedBits: int(host), Nodes: 8, Peers: peers,
			Contact: kbucket.Contact{Addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, host}), 1)},
		})
	}
	add(0, node.Asked, node.Primary, 1, 0)
	add(0, node.Asked, node.Secondary, 1, 0)
	add(0, node.Asked, node.Primary, 2, 0)
	add(35, node.Answered, node.Primary, 1, 0)
	add(45, node.Asked, node.Primary, 20, 0)
	add(55, node.Refused, node.Secondary, 1, 0)
	add(65, node.Asked, node.Primary, 2, 0)
	add(85, node.Asked, node.Secondary, 3, 0)
	add(95, node.GaveUp, node.Primary, 2, 0)
	add(120, node.GaveUp, node.Primary, 20, 0)
	add(160, node.Answered, node.Primary, 20, 1)
	add(160, node.Found, node.Primary, 20, 0)

	const want = `
key  0000000000000000000000000000000000000000
  node         bits  0         160 ms    took  reply
  192.0.2.1:1     1  ────               35 ms  8 nodes
  192.0.2.2:1     2  ··········         95 ms  no answer (×2)
  192.0.2.20:1   20      ━━━━━━━━━━━━  115 ms  8 nodes, 1 peer

twin e316b9991bd66b96598d7f5bd5b838fdd02b00fe
  node         bits  0         160 ms    took  reply
  192.0.2.1:1     1  ××××××             55 ms  refused
  192.0.2.3:1     3          ········   75 ms  no answer

6 queries in 160 ms, 2 answered; 1 peer, the first after 160 ms
`
	if got := w.draw(false, 0); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}
