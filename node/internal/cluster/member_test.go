package cluster

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

func TestLossRemovesNobody(t *testing.T) {
	l := newLAN(t)
	l.form(30, settings(2, 4))
	l.lose = func(packet) bool { return l.random.IntN(10) == 0 }
	for range 300 {
		l.run(time.Second)
		for _, h := range l.hosts {
			if h.Size() != 30 {
				t.Fatalf("a host is left with %d members", h.Size())
			}
		}
	}
}

func TestOneBrokenLinkMovesNothing(t *testing.T) {
	l := newLAN(t)
	l.form(12, settings(2, 4))
	records := l.fill(200)
	l.lose = func(p packet) bool { return p.from == l.hosts[0].addr && p.to == l.hosts[1].addr }
	l.run(3 * time.Minute)
	l.lose = func(packet) bool { return false }
	if l.settle(records, 10*time.Second); l.traffic() != (Traffic{}) {
		t.Errorf("it moved %+v", l.traffic())
	}
}

func TestHealingAPartitionBuriesNobody(t *testing.T) {
	l := newLAN(t)
	l.form(20, settings(2, 4))
	side := func(addr netip.AddrPort) bool { return addr.Addr().As4()[3] <= 10 }
	l.lose = func(p packet) bool { return side(p.from) != side(p.to) }
	l.run(time.Hour / 4)
	if size := l.hosts[0].Size(); size != 10 {
		t.Fatalf("a half has %d members", size)
	}
	l.lose = func(packet) bool {
		for _, h := range l.hosts {
			if h.count(func(m *member) bool { return m.live() && side(m.Addr) == side(h.addr) }) != 10 {
				t.Fatal("a host gave up one of its own half")
			}
		}
		return false
	}
	l.until("the halves are one", 20*time.Second, l.agreed)
}

func TestANewHostAtAnOldAddressReplacesTheOld(t *testing.T) {
	l := newLAN(t)
	l.form(5, settings(2, 4))
	config := settings(2, 4)
	config.Self.Addr = l.hosts[4].addr
	l.kill(l.hosts[4])
	l.start(config)
	l.until("the old is gone", time.Second, l.agreed)
}

func TestARestartMayMoveAndSetItsClockBack(t *testing.T) {
	l := newLAN(t)
	l.form(5, settings(2, 4))
	config := settings(2, 9)
	config.Self.ID = l.hosts[4].Self()
	l.kill(l.hosts[4])
	l.now = l.now.Add(-time.Minute)
	h := l.start(config)
	l.now = l.now.Add(time.Minute)
	l.until("its new settings are known", 10*time.Second, l.agreed)
	if m := l.hosts[0].find(h.Self()); m.Addr != h.addr || m.VNodes != 9 {
		t.Errorf("it is known as %+v", m.Member)
	}
}

func TestClonesOfOneStateFolderBothServe(t *testing.T) {
	l := newLAN(t)
	l.form(4, settings(2, 4))
	config := settings(2, 4)
	config.Self.ID = l.hosts[3].Self()
	l.start(config)
	l.until("there are five members", 20*time.Second, l.agreed)
}

func TestAnObserverFollowsAndIsNoMember(t *testing.T) {
	l := newLAN(t)
	l.form(40, settings(3, 4))
	config := settings(8, 4)
	config.Observer = true
	observer := l.start(config)
	l.until("it has the list", time.Second, l.agreed)
	l.kill(l.hosts[7])
	l.start(settings(3, 4))
	l.until("it has the changes", 30*time.Second, l.agreed)

	key := kbucket.RandomID(l.random)
	contacts := func(h *testHost) (list []kbucket.Contact) {
		for _, holder := range h.holders(key, false) {
			list = append(list, holder.Contact)
		}
		return list
	}
	if got := contacts(observer); len(got) != 6 || !slices.Equal(got, contacts(l.hosts[0])) {
		t.Errorf("it takes the holders to be %v", got)
	}
}

func TestMembersGoByTheGreatestSettings(t *testing.T) {
	l := newLAN(t)
	l.form(8, settings(1, 4))
	records := l.fill(200)
	config := settings(3, 4)
	config.Self.PeerTTL = 48 * time.Hour
	l.start(config)
	l.settle(records, 30*time.Second)
	if h := l.hosts[0]; len(h.holders(records[0].Key, false)) != 6 || h.PeerTTL() != 48*time.Hour {
		t.Errorf("holders %v, TTL %v", h.holders(records[0].Key, false), h.PeerTTL())
	}
}

func TestALoopbackAddressMeansTheTellersMachine(t *testing.T) {
	m := Member{VNodes: 1, Replicas: 1}
	wire := m.append(nil, netip.MustParseAddrPort("127.0.0.1:7"))
	for teller, want := range map[string]string{"10.0.0.1:1": "10.0.0.1:7", "127.0.0.2:1": "127.0.0.1:7"} {
		if got := (&reader{rest: wire}).member(netip.MustParseAddrPort(teller)).Addr; got.String() != want {
			t.Errorf("told by %s: %v", teller, got)
		}
	}
}

func TestOurAddressIsTheOneThatMembersUse(t *testing.T) {
	l := newLAN(t)
	h := l.start(settings(1, 1))
	for _, step := range []struct {
		after    time.Duration
		seen     string
		byMember bool
		want     string
	}{
		{0, "127.0.0.1", true, "invalid IP"},
		{0, "172.17.0.1", false, "172.17.0.1"},
		{0, "10.0.0.1", true, "10.0.0.1"},
		{0, "192.0.2.1", false, "10.0.0.1"},
		{time.Minute, "10.0.0.2", true, "10.0.0.1"},
		{time.Minute, "10.0.0.2", true, "10.0.0.2"},
		{0, "192.0.2.1", true, "192.0.2.1"},
	} {
		h.now = h.now.Add(step.after)
		h.sighted(netip.MustParseAddr(step.seen), step.byMember)
		if got := h.OwnIP(kbucket.IPv4); got.String() != step.want {
			t.Fatalf("after %+v it is %v", step, got)
		}
	}
}

// imagine has h learn of so many more members.
func (l *lan) imagine(h *testHost, members int, firsthand bool) {
	for i := range uint16(members) {
		h.learn(Member{ID: kbucket.RandomID(l.random), Addr: netip.AddrPortFrom(h.addr.Addr(), i+1), VNodes: 1, Replicas: 1, version: 1}, firsthand)
	}
}

func TestMembersAreBounded(t *testing.T) {
	l := newLAN(t)
	for firsthand, want := range map[bool]int{true: MaxMembers, false: rosterLimit} {
		h := l.start(settings(1, 1))
		if l.imagine(h, rosterLimit+1, firsthand); h.Size() != want {
			t.Errorf("firsthand %v: %d members", firsthand, h.Size())
		}
	}
}

func TestAFullClusterTurnsOnlyStrangersAway(t *testing.T) {
	l := newLAN(t)
	l.form(2, settings(1, 1))
	full, former := l.hosts[0], l.hosts[1].config
	l.leave(l.hosts[1])
	l.imagine(full, MaxMembers-1, true)

	greeter, beaconer := l.start(settings(1, 1)), l.start(settings(1, 1))
	beaconer.abandon(beaconer.busy[0])
	full.Receive(beaconer.addr, beaconer.Beacon(beaconer.addr), l.now)
	greeter.Greet(beaconer.addr, l.now)
	l.run(10 * step)
	for _, h := range []*testHost{greeter, beaconer} {
		if !h.TurnedAway() || h.Joined() || full.find(h.Self()) != nil {
			t.Errorf("%v: turned away %v, joined %v", h.addr, h.TurnedAway(), h.Joined())
		}
	}

	observing := settings(1, 1)
	observing.Observer = true
	observer, back := l.start(observing), l.start(former)
	l.until("an observer and a former member get in", time.Second, func() bool { return observer.Joined() && back.Joined() })

	for _, m := range full.shuffled(func(m *member) bool { return m.version == 1 })[:2] {
		full.setState(m, Left)
	}
	greeter.Greet(full.addr, l.now)
	l.until("a stranger gets in when there is room", time.Second, greeter.Joined)
}

// The envelope stops a replay to the host that has had the datagram. The pass
// stops it everywhere else.
func TestRecordedRequestsHaveNoEffectElsewhere(t *testing.T) {
	l := newLAN(t)
	var recorded []packet
	l.lose = func(p packet) bool {
		recorded = append(recorded, p)
		return false
	}
	l.form(3, settings(2, 4))
	l.fill(10)
	config := l.hosts[0].config
	for len(l.hosts) > 0 {
		l.kill(l.hosts[0])
	}
	restarted := l.start(config)
	for _, p := range recorded {
		restarted.Receive(p.from, p.data, l.now)
	}
	if restarted.held() != 0 || len(restarted.Members()) != 1 {
		t.Errorf("it has %d entries and the members %v", restarted.held(), restarted.Members())
	}
}

func FuzzReceive(f *testing.F) {
	l := newLAN(f)
	seen := make(map[kind]int)
	l.lose = func(p packet) bool {
		if seen[kind(p.data[1])]++; seen[kind(p.data[1])] < 3 {
			f.Add(p.data[1], p.data[headerSize:])
		}
		return false
	}
	l.form(2, settings(1, 1))
	l.hosts[1].store.Remove(l.fill(2)[0].Key, l.record().Peer)
	l.run(3 * roundEvery)

	f.Fuzz(func(t *testing.T, k byte, body []byte) {
		l := newLAN(t)
		l.form(2, settings(1, 1))
		l.fill(2)
		target, from := l.hosts[0], l.hosts[1].addr
		h := header{kind: kind(k), pass: target.passFor(from)}
		if len(body) <= maxBody {
			target.Receive(from, append(h.append(nil), body...), l.now)
		}
		l.run(2 * roundEvery)
		if target.find(target.Self()).State != Alive {
			t.Error("the host gave itself up")
		}
	})
}
