package system

import (
	"testing"
	"time"
)

func TestDatagramsGatherOnlyUnderHeavyLoad(t *testing.T) {
	var m moderator
	now := time.Unix(0, 0)
	for _, c := range []struct {
		name  string
		batch int
		every time.Duration
		want  bool
	}{
		{"one at a time, back to back", 1, 20 * time.Microsecond, false},
		{"small batches, 200,000 a second", 10, 50 * time.Microsecond, true},
		{"full batches", batchSize, 300 * time.Microsecond, false},
		{"quiet again", 1, time.Second, false},
	} {
		var got bool
		for end := now.Add(3 * busySpan); now.Before(end); {
			now = now.Add(c.every)
			got = m.due(c.batch, now)
		}
		if got != c.want {
			t.Errorf("%s: gathering is %t", c.name, got)
		}
	}
}
