package simnet_test

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

var fickleSeeds = flag.Uint64("fickle", 10, "how many seeds TestWhatIsListedIsWhatIsKept tries")

func TestAWithdrawalOutlastsAHolderThatMissedIt(t *testing.T) {
	c := newCluster(t, 4, node.Config{})
	owner, absent := c.hosts[0], c.hosts[3]
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.Partition(absent)
	c.Sleep(time.Minute)
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Fatal(err)
	}
	c.wantPeers(c.hosts[1], nthKey(0))
	c.wantPeers(absent, nthKey(0), at(owner, 7))
	c.Heal()
	for range 40 {
		c.Sleep(time.Minute)
		c.wantPeers(absent, nthKey(0))
	}
	c.awaitCopies(0, 0)
}

func TestAWithdrawalThatFailsCanBeRepeated(t *testing.T) {
	c := newCluster(t, 2, node.Config{})
	owner := c.client()
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.Partition(owner)
	if err := owner.Withdraw(t.Context(), nthKey(0)); !errors.Is(err, node.ErrUnreachable) {
		t.Fatalf("cut off: %v", err)
	}
	c.Heal()
	c.Sleep(time.Minute)
	for _, want := range []error{nil, node.ErrNotKept} {
		if err := owner.Withdraw(t.Context(), nthKey(0)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		c.wantPeers(c.hosts[0], nthKey(0))
	}
}

func TestARoundCannotOvertakeAWithdrawal(t *testing.T) {
	c := newClusterOn(t, simnet.Config{Delay: simnet.Fixed(150 * time.Millisecond)}, 2, node.Config{PeerTTL: time.Second})
	for i := range 20 {
		c.keep(c.hosts[0], node.Announcement{InfoHash: nthKey(i), Port: 7})
		c.Sleep(time.Duration(i) * 25 * time.Millisecond)
		if err := c.hosts[0].Withdraw(t.Context(), nthKey(i)); err != nil {
			t.Fatal(err)
		}
		c.wantPeers(c.hosts[1], nthKey(i))
	}
}

func TestAFullNetworkLetsAnAnnouncementBeWithdrawn(t *testing.T) {
	h := newCluster(t, 1, node.Config{MemoryLimit: 1}).hosts[0]
	if err := h.Keep(node.Announcement{InfoHash: nthKey(0), Port: 7}); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Announced(t.Context(), nthKey(0)); !errors.Is(err, node.ErrNotStored) {
		t.Errorf("announcing: %v", err)
	}
	if err := h.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Errorf("withdrawing: %v", err)
	}
}

func TestAFullNetworkLetsAnAnnouncementBeWithdrawnDuringARound(t *testing.T) {
	owner := newCluster(t, 1, node.Config{MemoryLimit: 1}).client()
	if err := owner.Keep(node.Announcement{InfoHash: nthKey(0), Port: 7}); err != nil {
		t.Fatal(err)
	}
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Error(err)
	}
}

// withAFullOwner has a member with no room keep key 0, so the first host has the only listing.
func withAFullOwner(t *testing.T) (*cluster, *simnet.Host) {
	c := newCluster(t, 1, node.Config{})
	full := c.config
	full.MemoryLimit = 1
	owner := c.add(full)
	c.Sleep(3 * time.Second)
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	return c, owner
}

func TestAFullHolderDoesNotAnswerForASilentOne(t *testing.T) {
	c, owner := withAFullOwner(t)
	c.Partition(c.hosts[0])
	for range 6 { // both before and after its holder is given up for dead
		if err := owner.Withdraw(t.Context(), nthKey(0)); !errors.Is(err, node.ErrNotStored) {
			t.Errorf("with the only listing out of reach: %v", err)
		}
		c.Sleep(10 * time.Second)
	}
	c.Heal()
	c.Sleep(time.Minute)
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Errorf("withdrawing again: %v", err)
	}
	c.wantPeers(c.hosts[0], nthKey(0))
}

func TestAListingThatDiedWithItsHolderCanBeWithdrawnOnceItHasExpired(t *testing.T) {
	c, owner := withAFullOwner(t)
	c.remove().Kill()
	c.Sleep(30 * time.Minute)
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Error(err)
	}
}

func TestAWithdrawalThatFailsLeavesItKept(t *testing.T) {
	for i := range 8 {
		c := newClusterOn(t, simnet.Config{Delay: simnet.Fixed(150 * time.Millisecond)}, 2, node.Config{})
		owner := c.client()
		c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
		c.Sleep(owner.Announcements()[0].Next.Sub(c.Now()) - 100*time.Millisecond) // so that a round falls due meanwhile
		c.Go(func() { c.Sleep(time.Duration(i) * 70 * time.Millisecond); c.Partition(owner) })
		if err := owner.Withdraw(t.Context(), nthKey(0)); (err != nil) != (len(owner.Announcements()) == 1) {
			t.Errorf("cut off at step %d: %v, with %v kept", i, err, owner.Announcements())
		}
	}
}

func TestAWithdrawalMadeAloneReachesTheOthersLater(t *testing.T) {
	config, ip := wildcard(node.Config{StateDir: t.TempDir()}), lanIP(1, 99)
	c := newCluster(t, 1, node.Config{})
	config.NetworkKeys = c.config.NetworkKeys
	owner := c.start(config, simnet.At(ip))
	c.Sleep(3 * time.Second)
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.wantPeers(c.hosts[0], nthKey(0), netip.AddrPortFrom(ip, 7))
	owner.Kill()
	_ = owner.Close() // to let go of the folder
	c.Partition(c.hosts[0])
	owner = c.add(config, simnet.At(ip)) // with nobody to tell it that address
	c.Sleep(5 * time.Second)
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Fatal(err)
	}
	c.Heal()
	c.Sleep(2 * time.Minute)
	for _, h := range c.hosts {
		c.wantPeers(h, nthKey(0))
	}
}

// afterAMove has the owner keep key 0, and then learn that it has another address.
func afterAMove(t *testing.T, config node.Config) (c *cluster, owner, other *simnet.Host) {
	c = newCluster(t, 0, wildcard(config))
	owner = c.add(c.config, simnet.At(lanIP(1, 1), lanIP(2, 1)))
	through := func(ip netip.Addr, readOnly bool) *simnet.Host {
		config.NetworkKeys, config.Bootstrap, config.ReadOnly = c.config.NetworkKeys, []string{ip.String()}, readOnly
		h := c.start(config)
		c.Sleep(time.Second)
		return h
	}
	through(lanIP(2, 1), true).Kill()
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	return c, owner, through(lanIP(1, 1), false)
}

func TestAWithdrawalCoversAnAddressThatHasChanged(t *testing.T) {
	c, owner, other := afterAMove(t, node.Config{})
	c.wantPeers(other, nthKey(0), netip.AddrPortFrom(lanIP(1, 1), 7), netip.AddrPortFrom(lanIP(2, 1), 7))
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Fatal(err)
	}
	c.wantPeers(other, nthKey(0))
}

func TestAWithdrawalSparesTheNextHostAtAFormerAddress(t *testing.T) {
	c, owner, other := afterAMove(t, node.Config{})
	c.Sleep(30 * time.Minute)
	c.keep(other, node.Announcement{InfoHash: nthKey(0), Port: 7, Host: lanIP(2, 1)})
	c.Sleep(time.Second)
	if err := owner.Withdraw(t.Context(), nthKey(0)); err != nil {
		t.Fatal(err)
	}
	c.wantPeers(other, nthKey(0), netip.AddrPortFrom(lanIP(2, 1), 7))
}

func TestAFullNetworkLetsAHostThatHasMovedWithdraw(t *testing.T) {
	const keys = 2000
	c, owner, other := afterAMove(t, node.Config{MemoryLimit: 64 << 10})
	for i := range keys {
		if err := owner.Keep(node.Announcement{InfoHash: nthKey(i), Port: 7}); err != nil {
			t.Fatal(err)
		}
	}
	c.Sleep(time.Second)
	if held := owner.Status().Store.Keys; held < keys/10 || held == keys {
		t.Fatalf("it holds %d keys, and is meant to be full", held)
	}
	for i := range keys {
		if err := owner.Withdraw(t.Context(), nthKey(i)); err != nil {
			t.Fatal(err)
		}
		c.wantPeers(other, nthKey(i))
	}
}

func TestARetractionDoesNotUnlistWhatTheNodeKeeps(t *testing.T) {
	c := newCluster(t, 2, node.Config{})
	owner := c.hosts[0]
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	if err := owner.Retract(t.Context(), node.Announcement{InfoHash: nthKey(0), Port: 7, Host: owner.Addr().Addr()}); err != nil {
		t.Fatal(err)
	}
	c.Sleep(time.Second)
	c.wantPeers(c.hosts[1], nthKey(0), at(owner, 7))
}

func TestWritesWithinAMillisecondKeepTheirOrder(t *testing.T) {
	c := newCluster(t, 1, node.Config{})
	h, a := c.hosts[0], node.Announcement{InfoHash: nthKey(0), Port: 7}
	for range 3 {
		c.keep(h, a)
		c.wantPeers(h, a.InfoHash, at(h, 7))
		if err := h.Withdraw(t.Context(), a.InfoHash); err != nil {
			t.Fatal(err)
		}
		c.wantPeers(h, a.InfoHash)
	}
}

func TestAKeptAnnouncementThatChangesPortIsListedOnce(t *testing.T) {
	c := newCluster(t, 3, node.Config{})
	c.keep(c.hosts[0], node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.keep(c.hosts[0], node.Announcement{InfoHash: nthKey(0), Port: 8})
	c.wantPeers(c.hosts[1], nthKey(0), at(c.hosts[0], 8))
}

func TestAChangeBeforeTheNodeJoinsIsListedOnce(t *testing.T) {
	c := newCluster(t, 3, node.Config{})
	config, place := c.config, simnet.At(lanIP(1, 99))
	config.StateDir = t.TempDir()
	// The last three are one peer, spelt in other ways.
	for _, a := range []node.Announcement{{Port: 7}, {Port: 8}, {Port: 8, Host: lanIP(1, 99)}, {Port: 8}} {
		owner := c.start(config, place)
		a.InfoHash = nthKey(0)
		c.keep(owner, a)
		c.Sleep(3 * time.Second)
		c.wantPeers(c.hosts[0], nthKey(0), at(owner, a.Port))
		if err := owner.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheListedPortIsRememberedThroughManyChanges(t *testing.T) {
	c := newCluster(t, 2, node.Config{})
	owner := c.client()
	c.keep(owner, node.Announcement{InfoHash: nthKey(0), Port: 7})
	c.Partition(owner)
	for port := range uint16(20) {
		if err := owner.Keep(node.Announcement{InfoHash: nthKey(0), Port: 100 + port}); err != nil {
			t.Fatal(err)
		}
		c.Sleep(10 * time.Second)
	}
	c.Heal()
	c.Sleep(3 * time.Minute)
	c.wantPeers(c.hosts[0], nthKey(0), at(owner, 119))
}

// Two callers keep, change and withdraw a few keys, with little patience, on a
// node whose connection comes and goes.
func TestWhatIsListedIsWhatIsKept(t *testing.T) {
	const keys, ttl = 3, time.Hour
	for seed := range *fickleSeeds {
		c := newClusterOn(t, simnet.Config{Seed: seed, Delay: simnet.Fixed(50 * time.Millisecond)}, 2, node.Config{PeerTTL: ttl})
		owner, random := c.client(), rand.New(rand.NewPCG(seed, 0))
		if seed%2 == 0 {
			owner = c.add(c.config)
		}
		pause := func(mean time.Duration) { c.Sleep(time.Duration(random.ExpFloat64() * float64(mean))) }
		c.Go(func() {
			for range 3 {
				pause(3 * time.Second)
				c.Partition(owner)
				pause(5 * time.Second)
				c.Heal()
			}
		})
		c.each(2, func(int) {
			for range 40 {
				pause(200 * time.Millisecond)
				a := node.Announcement{InfoHash: nthKey(random.IntN(keys)), Port: uint16(1 + random.IntN(4))}
				a.Host = []netip.Addr{{}, owner.Addr().Addr()}[random.IntN(2)]
				if random.IntN(3) == 0 {
					ctx, cancel := context.WithCancel(t.Context())
					c.Go(func() { pause(time.Second); cancel() })
					_ = owner.Withdraw(ctx, a.InfoHash) // whatever it says, the list of what is kept must be true
				} else if err := owner.Keep(a); err != nil {
					t.Error(err)
				}
			}
		})
		c.Sleep(3 * time.Minute)
		want := map[node.ID][]netip.AddrPort{}
		for _, k := range owner.Announcements() {
			want[k.InfoHash] = append(want[k.InfoHash], at(owner, k.Port))
		}
		for i := range keys {
			c.wantPeers(c.hosts[0], nthKey(i), want[nthKey(i)]...)
		}
		if t.Failed() {
			t.Fatal("with seed", seed)
		}
	}
}
