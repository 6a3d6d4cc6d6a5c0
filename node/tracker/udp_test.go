package tracker

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/internal/platform"
)

// A udpSite is a site's UDP front, on a platform that keeps what is sent.
type udpSite struct {
	platform.Platform
	front *udpFront
	sent  chan []byte
}

func (s site) overUDP() *udpSite {
	u := &udpSite{sent: make(chan []byte, 1)}
	u.front = newUDPFront(s.registry, u)
	return u
}

func (u *udpSite) Seed() [32]byte { return [32]byte{1, 16: 2, 24: 3} }
func (u *udpSite) Go(f func())    { go f() }

func (u *udpSite) Send(batch []platform.Datagram, _ func(platform.Datagram, error)) {
	for _, d := range batch {
		u.sent <- d.Data
	}
}

// ask returns the reply to a request, or nil if there is none.
func (u *udpSite) ask(from string, request []byte) []byte {
	remote := netip.AddrPortFrom(netip.MustParseAddr(from), 40000)
	u.front.Receive([]platform.Datagram{{Remote: remote, Data: append([]byte(nil), request...)}})
	select {
	case reply := <-u.sent:
		return reply
	case <-time.After(patience + time.Second):
		return nil
	}
}

func (u *udpSite) connect(from string) uint64 {
	return binary.BigEndian.Uint64(u.ask(from, request(protocolID, actionConnect, ""))[8:])
}

const transaction = "\xfeTXN"

func request(connection uint64, a action, body string) []byte {
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, connection), uint32(a)), transaction+body...)
}

// announceBody is for the movie, from port 7000, naming another host's IP.
func announceBody(left, event byte, want int32) string {
	body := append([]byte(movie), make([]byte, 56)...)
	body[55], body[67] = left, event
	copy(body[68:], []byte{172, 29, 9, 9})
	return string(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(body, uint32(want)), 7000))
}

func wantReply(t *testing.T, got []byte, a action, body string) {
	t.Helper()
	if want := fmt.Sprintf("\x00\x00\x00%c%s%s", rune(a), transaction, body); string(got) != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestUDPAnnounceAndScrape(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, b site) {
		u, seeder, leech := a.overUDP(), clientIP(0), clientIP(1)
		one, two := u.connect(seeder), u.connect(leech)
		wantReply(t, u.ask(seeder, request(one, actionAnnounce, announceBody(0, 2, -1))), actionAnnounce,
			"\x00\x00\x00\x3c"+"\x00\x00\x00\x00"+"\x00\x00\x00\x01")
		wantReply(t, u.ask(leech, request(two, actionAnnounce, announceBody(9, 2, -1)+"\x02\x09/announce")), actionAnnounce,
			"\x00\x00\x00\x3c"+"\x00\x00\x00\x01"+"\x00\x00\x00\x01"+"\xac\x1d\xfc\x01\x1b\x58")
		wantPeers(t, b.listed(), seeder+":7000", leech+":7000")
		wantReply(t, u.ask(leech, request(two, actionScrape, strings.Repeat("x", 20)+movie)), actionScrape,
			strings.Repeat("\x00", 12)+"\x00\x00\x00\x01"+"\x00\x00\x00\x00"+"\x00\x00\x00\x01")
		if got := u.ask(leech, request(two, actionScrape, strings.Repeat(movie, 90))); len(got) != 8+12*maxScrape {
			t.Errorf("a long scrape got %d bytes", len(got))
		}

		u.ask(seeder, request(one, actionAnnounce, announceBody(0, eventStopped, 0)))
		time.Sleep(time.Second)
		wantPeers(t, b.listed(), leech+":7000")

		wantReply(t, u.ask(leech, request(two, actionAnnounce, movie)), actionError, "an announce has 98 bytes, and this has 36")
		wantReply(t, u.ask(leech, request(two, actionAnnounce, announceBody(0, 0, 0)[:80]+"\x00\x00")), actionError, errNoPort.Error())
		wantReply(t, u.ask(leech, request(two, actionScrape, "")), actionError, errNothingToScrape.Error())
		wantReply(t, u.ask(leech, request(two, 7, "")), actionError, "unknown action 7")
	})
}

func TestUDPGivesPeersOfItsOwnFamilyInOneDatagram(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, _ site) {
		for n := range 100 {
			a.join(fmt.Sprintf("fd29::1:%d", n), 7000, "")
		}
		a.join(clientIP(0), 7000, "")
		u := a.overUDP()
		for from, size := range map[string]int{"fd29::7": 20 + 67*18, clientIP(1): 20 + 6} {
			if got := u.ask(from, request(u.connect(from), actionAnnounce, announceBody(9, 0, 1000))); len(got) != size {
				t.Errorf("%s got %d bytes, want %d", from, len(got), size)
			}
		}
	})
}

func TestAConnectionIsForOneHostAndAFewMinutes(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, b site) {
		u := a.overUDP()
		time.Sleep(connectionEpoch - time.Second)
		announce := request(u.connect(clientIP(0)), actionAnnounce, announceBody(9, 0, -1))
		wantReply(t, u.ask(clientIP(1), announce), actionError, "bad connection ID")
		wantPeers(t, b.listed())
		time.Sleep(2 * time.Minute)
		if got := u.ask(clientIP(0), announce); len(got) != answerHead {
			t.Errorf("after two minutes, got %q", got)
		}
		for range 3 {
			time.Sleep(connectionEpoch)
			wantReply(t, u.ask(clientIP(0), announce), actionError, "bad connection ID")
		}
	})
}

func datagram(from string, data []byte) platform.Datagram {
	return platform.Datagram{Remote: netip.AddrPortFrom(netip.MustParseAddr(from), 40000), Data: append(make([]byte, 0, 2048), data...)}
}

func TestAForgedFloodDrawsLittle(t *testing.T) {
	onLAN(t, keyed(), func(t *testing.T, _ *lan, a, _ site) {
		u, sent, drawn := a.overUDP(), 0, 0
		for n := range 10_000 {
			d := datagram(fmt.Sprint("192.0.2.", n%250), request(protocolID, action(n%4), strings.Repeat("x", n%2*82)))
			sent += len(d.Data)
			drawn += len(u.front.handle(&d, time.Now()))
		}
		if drawn == 0 || drawn > sent/100 {
			t.Errorf("%d bytes drew %d", sent, drawn)
		}
		u.connect(clientIP(0))
	})
}

func TestARepeatAnnounceAllocatesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newLAN(t, keyed()).site(1)
		time.Sleep(time.Minute)
		for n := range 100 {
			s.join(clientIP(n), 7000, "")
		}
		s.join(loopback, 7000, "")
		u := s.overUDP()
		announce := request(u.connect(clientIP(0)), actionAnnounce, announceBody(9, 0, -1))
		d := datagram(clientIP(0), nil)
		synctest.Wait()
		allocations := testing.AllocsPerRun(100, func() {
			d.Data = append(d.Data[:0], announce...)
			if got := u.front.handle(&d, time.Now()); len(got) != answerHead+defaultWant*6 {
				t.Fatalf("got %q", got)
			}
		})
		if allocations > 0 {
			t.Errorf("it made %v allocations", allocations)
		}
	})
}

// FuzzUDPRequest gives the parsers a request, and the front the same from a
// source that has proved nothing.
func FuzzUDPRequest(f *testing.F) {
	f.Add(request(protocolID, actionConnect, ""))
	f.Add(request(1, actionAnnounce, announceBody(0, 2, -1)))
	f.Add(request(1, actionAnnounce, announceBody(1, 3, 1<<31-1)+"\x02\xff"))
	f.Add(request(1, actionAnnounce, movie))
	f.Add(request(1, actionScrape, movie))
	f.Add(request(1, actionScrape, strings.Repeat(movie, 80)+"rest"))
	f.Add(request(0, actionError, ""))
	f.Add([]byte("d1:y1:qe"))
	f.Fuzz(func(t *testing.T, data []byte) {
		d := datagram("fd29::7", data)
		if reply := newUDPFront(&registry{started: time.Now()}, new(udpSite)).handle(&d, time.Now()); len(reply) > len(data) {
			t.Errorf("a stranger got %q", reply)
		}
		if _, ok := parseHeader(data); !ok {
			return
		}
		from := origin{ip: d.Remote.Addr()}
		if q, err := parseUDPAnnounce(data, from); err == nil {
			if checkAnnounce(t, q, from); answerHead+18*q.want[1] > maxDatagram || q.want[0] > 0 {
				t.Errorf("it wants %v peers", q.want)
			}
		}
		if hashes, err := parseUDPScrape(data); err == nil && (len(hashes) > maxScrape || hashes[0] != node.ID(data[headerSize:])) {
			t.Errorf("it scrapes %v", hashes)
		}
	})
}

func checkAnnounce(t *testing.T, q announce, from origin) {
	t.Helper()
	if q.origin != from || q.port == 0 || min(q.want[0], q.want[1]) < 0 || max(q.want[0], q.want[1]) > maxWant {
		t.Errorf("took %+v", q)
	}
}
