package main

import (
	"testing"

	"github.com/twinkad/twinkad/node"
)

func TestValuesCannotDriveATerminal(t *testing.T) {
	const text = "é\x1b[2J\r\nsecond\xff"
	value := node.BytesValue([]byte(text))
	if got := shown(value, true); got != `é\x1b[2J\r`+"\n"+`second\xff`+"\n" {
		t.Errorf("on a terminal: %q", got)
	}
	if got := shown(value, false); got != text {
		t.Errorf("elsewhere: %q", got)
	}
	if got := shown(node.BencodedValue([]byte("li1ee")), false); got != "li1ee" {
		t.Errorf("a list: %q", got)
	}
}
