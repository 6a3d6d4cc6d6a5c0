package alarm

import (
	"testing"
	"time"
)

func TestAlarmsFireByTimeThenAge(t *testing.T) {
	var q Queue
	fired, start := "", time.Unix(1000, 0)
	at := func(s int) time.Time { return start.Add(time.Duration(s) * time.Second) }
	alarms := map[rune]*Alarm{}
	for _, name := range "abcde" {
		alarms[name] = q.New(func() {
			if fired += string(name); name == 'c' {
				alarms['e'].Set(at(0))
			}
		})
	}
	alarms['b'].Set(at(2))
	alarms['a'].Set(at(9))
	alarms['a'].SetBy(at(2))
	alarms['c'].Set(at(1))
	alarms['c'].SetBy(at(5))
	alarms['c'].SetBy(time.Time{})
	alarms['d'].Set(at(1))
	alarms['d'].Stop()

	if q.Fire(at(0)); fired != "" || !q.Next().Equal(at(1)) {
		t.Fatalf("fired %q early; next at %v", fired, q.Next())
	}
	if q.Fire(at(2)); fired != "ceab" || !q.Next().IsZero() || alarms['a'].IsSet() {
		t.Errorf("fired %q, want ceab; next at %v", fired, q.Next())
	}
}

func TestAnAlarmThatKeepsSettingItselfLetsFireReturn(t *testing.T) {
	var q Queue
	var a *Alarm
	now := time.Unix(1000, 0)
	a = q.New(func() { a.Set(now) })
	a.Set(now)
	if q.Fire(now); !q.Next().Equal(now) {
		t.Errorf("next at %v, and it should still be due", q.Next())
	}
}
