package node

import (
	"testing"

	"github.com/twinkad/twinkad/node/internal/state"
)

// What the ledger's parsers take must be saved again as the same thing.
func FuzzKeptRecords(f *testing.F) {
	f.Add([]byte("\x1a\xe1\x01"))
	f.Add([]byte("\x1a\xe1\x00\xc0\x00\x02\x01"))
	f.Add([]byte("\x00\x005:plain"))
	for c := range keepingItem(&Item{Value: BytesValue(nil), Key: PublicKey{1}, Salt: "salt", Seq: 7}) {
		f.Add(c.Value)
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if a, ok := parseAnnouncement(ID{1}, value); ok {
			for c := range keeping([]Announcement{a}) {
				if again, ok := parseAnnouncement(c.Key, c.Value); !ok || again != a || c.Table != state.Announcements {
					t.Errorf("%+v came back as %+v", a, again)
				}
			}
		}
		if item, ok := parseKeptItem(value); ok && item.checkForm() == nil {
			for c := range keepingItem(&item) {
				if again, ok := parseKeptItem(c.Value); !ok || again != item || c.Table != state.Items {
					t.Errorf("%+v came back as %+v", item, again)
				}
			}
		}
	})
}
