package node_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func TestANodeRecoversFromAnHourOfSilenceWithoutItsSeed(t *testing.T) {
	for _, readOnly := range []bool{false, true} {
		s, a := newStage(t, 1, 15, node.Config{}), numbered(0)
		h := s.startFrom(node.Config{ReadOnly: readOnly}, s.hosts[0].Addr())
		s.must(h.Keep(a))
		s.Sleep(5 * time.Minute)
		s.Partition(h)
		s.hosts[0].Kill()
		if s.Sleep(time.Hour); h.Status().Joined {
			t.Error("it claims to be joined after an hour of silence")
		}
		s.Heal()
		s.wantReady(h, time.Minute)
		s.Sleep(20 * time.Second)
		h.Kill() // so that the peer can only come from a new announce
		s.wantPeer(s.hosts[1], h, a)
	}
}

func TestRefusedSendsCostOneWarningAndNoContact(t *testing.T) {
	for _, refusal := range []error{syscall.EPERM, syscall.ENOBUFS} {
		s, log := newStage(t, 1, 20, node.Config{}), new(warnings)
		h := s.startFrom(node.Config{Logger: log.logger()}, s.hosts[0].Addr())
		s.Sleep(5 * time.Minute)
		before, sent := h.Status().Endpoints[0].Contacts, h.Status().Traffic.Queries
		for i := range 100 {
			if i == 5 { // with replies still on their way
				h.FailSends(refusal)
			}
			s.Go(func() { _ = lookupError(context.Background(), h.Node, numbered(i).InfoHash) })
			s.Sleep(100 * time.Millisecond)
		}
		if got := h.Status().Traffic; got.SendErrors == 0 || 2*got.SendErrors > got.Queries-sent {
			t.Errorf("%d of %d queries went to the system that refuses them", got.SendErrors, got.Queries-sent)
		}
		h.FailSends(nil)
		for range 20 {
			s.Sleep(time.Second)
			_, _ = h.Ping(t.Context(), s.hosts[0].Addr()) // a reply ends the pause
			if now := h.Status().Endpoints[0].Contacts; len(now) < len(before) || slices.ContainsFunc(now, func(e kbucket.Entry) bool { return e.Health != kbucket.Good }) {
				t.Fatalf("its %d contacts have become %v", len(before), now)
			}
		}
		s.wantReady(h, time.Minute)
		s.announceFrom(h, numbered(0))
		if len(log.lines) != 1 {
			t.Errorf("warnings: %q", log.lines)
		}
	}
}

func TestAPingSaysThatItCouldNotBeSent(t *testing.T) {
	s := emptyStage(t)
	h := s.launch(node.Config{})
	h.FailSends(syscall.EPERM)
	if _, err := h.Ping(t.Context(), s.puppet("").Addr); !errors.Is(err, node.ErrUnreachable) || !errors.Is(err, syscall.EPERM) {
		t.Errorf("got %v", err)
	}
}

// firewalled is a connection that may not send to one address.
type firewalled struct {
	net.PacketConn
	blocked netip.AddrPort
}

func (f firewalled) WriteTo(p []byte, to net.Addr) (int, error) {
	if to.String() == f.blocked.String() {
		return 0, syscall.EPERM
	}
	return f.PacketConn.WriteTo(p, to)
}

func TestRepliesThatCannotBeSentDoNotPauseQueries(t *testing.T) {
	listen := func() *net.UDPConn {
		conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		mustSucceed(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	stranger, friend := listen(), startSaved(t, onLoopback(""))
	n := startSaved(t, node.Config{Private: true, Conn: firewalled{listen(), netip.MustParseAddrPort(stranger.LocalAddr().String())}})
	q := krpc.Message{Transaction: []byte("t"), Kind: krpc.Query, Method: krpc.Ping, ReadOnly: true}
	for deadline := time.Now().Add(time.Minute); n.Status().Traffic.SendErrors < 64; time.Sleep(time.Millisecond) {
		_, err := stranger.WriteToUDPAddrPort(q.Append(nil), n.Addrs()[0])
		if mustSucceed(t, err); time.Now().After(deadline) {
			t.Fatal("no reply was refused")
		}
	}
	_, err := n.Ping(t.Context(), friend.Addrs()[0])
	if got := n.Status().Traffic; err != nil || got.DatagramsOut < got.Queries+got.Answered[krpc.Ping] {
		t.Errorf("a query was held back (%v): %+v", err, got)
	}
}

func TestEveryKeptKeyLearnsOfAnOutageAndOfItsEnd(t *testing.T) {
	s := newStage(t, 1, 3, node.Config{Private: true})
	h, all := s.visitor(), announcements(3000)
	failed := func() (count int) {
		for _, k := range h.Announcements() {
			if errors.Is(k.Last.Err, node.ErrUnreachable) {
				count++
			}
		}
		return count
	}
	s.wantReady(h, time.Second)
	s.Partition(h)
	s.must(h.Keep(all...))
	if s.Sleep(6 * time.Second); failed() != len(all) {
		t.Errorf("cut off, %d of %d have failed", failed(), len(all))
	}
	s.Heal()
	if s.Sleep(time.Minute); failed() != 0 {
		t.Errorf("a minute after the outage, %d have still failed", failed())
	}
}

// BenchmarkOutageWithAMillionKept reports the longest that a node keeps a
// caller waiting while all of its announcements fail.
func BenchmarkOutageWithAMillionKept(b *testing.B) {
	silent, err := net.ListenPacket("udp4", "127.0.0.1:0")
	mustSucceed(b, err)
	defer silent.Close()
	cfg := onLoopback("")
	cfg.Bootstrap = []string{silent.LocalAddr().String()}
	for b.Loop() {
		n := startSaved(b, cfg)
		mustSucceed(b, n.Keep(announcements(node.MaxKept)...))
		if err := n.Keep(numbered(node.MaxKept)); !errors.Is(err, node.ErrLimit) {
			b.Errorf("one more than the limit: %v", err)
		}
		var longest time.Duration
		for end := time.Now().Add(15 * time.Second); time.Now().Before(end); time.Sleep(time.Millisecond) {
			asked := time.Now()
			n.Status()
			longest = max(longest, time.Since(asked))
		}
		b.ReportMetric(float64(longest.Milliseconds()), "longest-wait-ms")
		mustSucceed(b, n.Close())
	}
}

// The host has IPv6 contacts, but its IPv6 has stopped working.
func TestWritesAndSweepsOutlastASilentFamily(t *testing.T) {
	s := newStage(t, 1, 30, node.Config{}, simnet.DualStack())
	h := s.visitor(simnet.DualStack())
	s.Sleep(time.Minute)
	writes := 0
	s.Drop(func(p simnet.Packet) bool {
		var q krpc.Message
		if q.Decode(p.Data) == nil && (q.Method == krpc.AnnouncePeer || q.Method == krpc.Put) {
			writes++
			return writes%2 == 0 // so that some are still being repeated when the walks end
		}
		return p.From == h.OuterAddrs()[kbucket.IPv6]
	})
	s.announceFrom(h, numbered(0))
	s.wantItem(s.hosts[0], s.publish(h, node.Draft{Value: textValue("v"), Key: signingKey(1)}))
	if share, _ := s.sweep(h, map[node.ID]bool{numbered(0).InfoHash: true, node.Twin(numbered(0).InfoHash): true}); share != 1 {
		t.Errorf("a sweep saw %.1f of what was announced", share)
	}
}
