package alarm

import (
	"slices"
	"testing"
	"time"
)

func TestAnAgendaGoesByTimeAndThenByRank(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	var agenda Agenda[string]
	entries := map[string]*Entry[string]{}
	for rank, name := range []string{"hastened", "tied", "first", "removed", "postponed", "early"} {
		entries[name] = &Entry[string]{Value: name, Rank: uint64(rank)}
		agenda.Set(entries[name], at(5))
	}
	agenda.Set(entries["hastened"], at(9))
	agenda.Set(entries["postponed"], at(7))
	agenda.Set(entries["early"], at(2))
	agenda.Set(entries["first"], at(1))
	agenda.Set(entries["removed"], time.Time{})
	agenda.Hasten(at(5), func(name string) bool { return name == "hastened" || name == "early" })

	var order []string
	for agenda.HasDue(at(6)) {
		order = append(order, agenda.Pop())
	}
	if want := []string{"first", "early", "hastened", "tied"}; !slices.Equal(order, want) {
		t.Errorf("got %q, want %q", order, want)
	}
	if agenda.Next() != at(7) || !entries["removed"].Due().IsZero() || !entries["first"].Due().IsZero() {
		t.Errorf("next is %v, and two that are off it are due at %v and %v", agenda.Next(), entries["removed"].Due(), entries["first"].Due())
	}
}
