package bloomstore

import (
	"encoding/binary"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

var epoch = time.UnixMilli(1_800_000_000_000)

// keyN returns keys that differ in few bits, which a weak hash would not spread.
func keyN(n int) (key kbucket.ID) {
	binary.BigEndian.PutUint32(key[16:], uint32(n))
	return key
}

// drain calls Maintain whenever it asks, until the store is empty.
func drain(s *Store, now time.Time) (calls int) {
	for ; !now.IsZero(); calls++ {
		now = s.Maintain(now)
	}
	return calls
}
