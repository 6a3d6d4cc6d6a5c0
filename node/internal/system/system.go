// Package system is the platform of a real node: the operating system's
// sockets, clock, randomness and resolver.
package system

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/twinkad/twinkad/node/internal/platform"
)

// A System is a [platform.Platform] on real sockets. It runs one goroutine
// for each connection and one for the alarm.
type System struct {
	conns []*conn
	// sockets and connOf are indexed by [platform.Datagram.Socket]. A
	// dual-stack connection appears in them twice.
	sockets []netip.AddrPort
	connOf  []*conn
	groups  groups

	alarm *time.Timer

	life context.Context // ends when Close begins
	end  context.CancelFunc
	// starting orders Go against the end of life, so that no task is added
	// once Close is waiting.
	starting sync.Mutex
	tasks    sync.WaitGroup
	close    func() error
}

var _ platform.Platform = (*System)(nil)

func newSystem(conns []*conn) *System {
	s := &System{conns: conns, alarm: time.NewTimer(time.Hour)}
	s.alarm.Stop()
	s.life, s.end = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	for _, c := range conns {
		c.firstSocket = len(s.sockets)
		for _, addr := range c.sockets() {
			s.sockets = append(s.sockets, addr)
			s.connOf = append(s.connOf, c)
		}
	}
	return s
}

// Sockets lists the bound addresses, in the order they were asked for.
func (s *System) Sockets() []netip.AddrPort { return s.sockets }

// Run starts the readers and the alarm.
func (s *System) Run(m platform.Machine) {
	s.groups.machine = m
	for _, c := range s.conns {
		s.Go(func() { c.deliver(s.life, m, s.Go) })
	}
	s.Go(func() {
		for {
			select {
			case <-s.alarm.C:
				m.Wake()
			case <-s.life.Done():
				return
			}
		}
	})
}

// Send transmits a batch. Once Close has begun it drops the rest, and reports
// no failures, since they would say nothing about the network.
func (s *System) Send(batch []platform.Datagram, failed func(platform.Datagram, error)) {
	for len(batch) > 0 && s.life.Err() == nil {
		c, run := s.connOf[batch[0].Socket], 1
		for run < min(len(batch), batchSize) && s.connOf[batch[run].Socket] == c {
			run++
		}
		sent, err := c.wire.write(batch[:run])
		batch = batch[sent:]
		if err != nil && s.life.Err() == nil {
			failed(batch[0], err)
			batch = batch[1:]
		}
	}
}

// Now reads the system's clock.
func (s *System) Now() time.Time { return time.Now() }

// WakeAt replaces the pending alarm. One that comes due before Run waits for it.
func (s *System) WakeAt(t time.Time) { s.alarm.Reset(time.Until(t)) }

// Seed returns secret random bytes.
func (s *System) Seed() (seed [32]byte) {
	rand.Read(seed[:])
	return seed
}

// Resolve returns host's addresses, none of them IPv4-mapped. Close cuts it short.
func (s *System) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i := range addrs {
		addrs[i] = addrs[i].Unmap()
	}
	return addrs, err
}

// Go runs f on a goroutine that Close waits for, unless Close has begun.
func (s *System) Go(f func()) {
	s.starting.Lock()
	defer s.starting.Unlock()
	if s.life.Err() == nil {
		s.tasks.Go(f)
	}
}

// Await blocks until it receives from signal or ctx ends.
func (s *System) Await(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close closes the sockets that Listen opened, hands back one that was
// adopted, and waits for every goroutine. It may be called more than once, but
// not from the machine's methods or from a function given to Go.
func (s *System) Close() error { return s.close() }

func (s *System) shutDown() error {
	s.starting.Lock()
	s.end()
	s.starting.Unlock()

	var err error
	for _, c := range s.conns {
		err = errors.Join(err, c.interrupt())
	}
	s.tasks.Wait()
	s.alarm.Stop()
	for _, c := range s.conns {
		err = errors.Join(err, c.handBack())
	}
	return err
}
