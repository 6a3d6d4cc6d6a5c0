package target

import (
	"strings"
	"testing"
)

func TestLinksOfUpdatableTorrents(t *testing.T) {
	const key = "8543d3e6115f0f98c944077a4493dcd543e49c739fd998550a1f614ab36ed63e"
	const link = "magnet:?xs=urn:btpk:" + key
	for text, want := range map[string]string{
		link:                          link,
		link + "&s=6e":                link + "&s=6e",
		strings.ToUpper(link + "&s="): link,
		"urn:btpk:" + key:             link,
		"magnet:?s=6E&dn=100%&xs=http://example.org/%zz&xs=urn%3Abtpk%3A" + key: link + "&s=6e",
	} {
		if got, err := Parse(text); err != nil || got.Link == nil || got.Link.String() != want || got.InfoHashes != nil {
			t.Errorf("%s: %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		link + "00":            "64 hex digits",
		link + "&s=salt":       "not in hex",
		link + "&xs=urn:btpk:": "more than one key",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
	if got, err := Parse(link + "&xt=urn:btih:" + key[:40]); err != nil || got.Link != nil || len(got.InfoHashes) != 1 {
		t.Errorf("with an infohash too: %+v, %v", got, err)
	}
}
