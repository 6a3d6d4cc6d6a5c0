package simnet

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQueueAgreesWithASortedList(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var q queue
	var list []entry
	events := make([]event, 200)
	for range 20_000 {
		e, at := &events[rng.IntN(len(events))], time.Duration(rng.IntN(50))
		switch action := rng.IntN(5); {
		case action == 0 && len(list) > 0:
			if e, at = q.pop(); e != list[0].event || at != list[0].at {
				t.Fatalf("popped %p at %v, want %p at %v", e, at, list[0].event, list[0].at)
			}
			list = list[1:]
		case action == 1:
			q.remove(e)
			list = slices.DeleteFunc(list, func(x entry) bool { return x.event == e })
		default:
			q.set(e, at)
			list = append(slices.DeleteFunc(list, func(x entry) bool { return x.event == e }), entry{at: at, event: e})
			slices.SortStableFunc(list, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
		}
	}
}
