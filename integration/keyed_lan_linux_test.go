package integration

import (
	"bytes"
	"fmt"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/twinkad/twinkad/node"
)

func subnet4() netip.Prefix { return netip.MustParsePrefix("10.77.0.0/24") }

// serveOn starts a member on each of count new hosts. They listen on every
// address, and are told of nobody.
func (k *keyedNetwork) serveOn(l *lan, subnet netip.Prefix, count int) (hosts []*lanHost) {
	k.t.Helper()
	for range count {
		h := l.plug(subnet)
		k.serve(h.command()).addr = netip.AddrPortFrom(h.ip, 6881)
		hosts = append(hosts, h)
	}
	return hosts
}

// clientOn starts a read-only node on a host, which joins through a member.
func (k *keyedNetwork) clientOn(h *lanHost, entry *member) (n *node.Node) {
	k.t.Helper()
	h.do(func() (err error) {
		n, err = node.Start(node.Config{NetworkKeys: []node.NetworkKey{k.key}, Bootstrap: []string{entry.addr.String()}, ReadOnly: true})
		return err
	})
	k.t.Cleanup(func() { check(k.t, n.Close()) })
	return n
}

func TestMembersMeetByMulticast(t *testing.T) {
	t.Parallel()
	for name, subnet := range map[string]netip.Prefix{"IPv4": subnet4(), "IPv6": netip.MustParsePrefix("fd77::/64")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k, l := newKeyedNetwork(t), newLAN(t)
			hosts := k.serveOn(l, subnet, 3)
			awaitMembers(t, k.clientOn(hosts[0], k.members[0]), 3)

			// The commands find the members the same way: one beside a member, one apart.
			run := func(h *lanHost, args ...string) *process {
				line := h.command(append([]string{twinkad(t), "--state-dir=", "--network-key-file", k.members[0].keyFile}, args...)...)
				return startProcess(t, line[0], line[1:]...)
			}
			key := infohash(t, 0).String()
			run(hosts[1], "announce", "--once", "--port", "7", key).await(key + " 3 copies")
			if got, want := run(l.plug(subnet), "lookup", key).await(key+` (\S+)`), netip.AddrPortFrom(hosts[1].ip, 7); got != want.String() {
				t.Errorf("found %s, want %v", got, want)
			}
		})
	}
}

func TestAPartitionMadeWithNftablesHeals(t *testing.T) {
	t.Parallel()
	const keys = 200
	k, l := newKeyedNetwork(t), newLAN(t)
	hosts := k.serveOn(l, subnet4(), 4)
	left, right := k.clientOn(hosts[0], k.members[0]), k.clientOn(hosts[3], k.members[3])
	awaitMembers(t, left, 4)
	awaitMembers(t, right, 4)

	for _, h := range hosts[:2] {
		h.feed(fmt.Sprintf(`table ip cut {
			chain in { type filter hook input priority 0; ip saddr { %v, %v } drop; }
			chain out { type filter hook output priority 0; ip daddr { %[1]v, %[2]v } drop; }
		}`, hosts[2].ip, hosts[3].ip), "nft", "-f", "-")
	}
	for _, m := range k.members {
		m.await(`(?s)stopped answering.*stopped answering`)
	}
	awaitMembers(t, left, 2)
	awaitMembers(t, right, 2)
	announceKeys(t, left, keys)
	if findKeys(t, right, 1, hosts[0].ip) == nil {
		t.Fatal("a key crossed the partition")
	}

	for _, h := range hosts[:2] {
		h.feed("delete table ip cut", "nft", "-f", "-")
	}
	awaitMembers(t, right, 4)
	eventually(t, "both halves hold every key", func() bool { return haveCopies(t, right, keys, 4) })
	check(t, findKeys(t, right, keys, hosts[0].ip))
}

func TestKeysRotateUnderLoadAndNothingIsInTheClear(t *testing.T) {
	t.Parallel()
	const keys = 50
	k, l := newKeyedNetwork(t, "--replicas", "1"), newLAN(t)
	secrets := [][]byte{[]byte("2:id20:"), []byte("9:get_peers"), []byte("1:y1:r")}
	for i := range keys {
		key := infohash(t, i)
		secrets = append(secrets, key[:])
	}
	captured := 0
	stopCapture := l.capture(func(payload []byte) {
		captured++
		for _, secret := range secrets {
			if bytes.Contains(payload, secret) || len(payload) > 1232 {
				t.Errorf("on the wire: %q", payload)
			}
		}
	})
	k.serveOn(l, subnet4(), 3)
	host := l.plug(subnet4())
	client := k.clientOn(host, k.members[0])
	awaitMembers(t, client, 3)
	announceKeys(t, client, keys)

	var rounds atomic.Int64
	var rotated atomic.Bool
	outcome := make(chan error, 1)
	go func() {
		var err error
		for err == nil && !rotated.Load() {
			err = findKeys(t, client, keys, host.ip)
			rounds.Add(1)
		}
		outcome <- err
	}()
	old, next := k.key, node.NewNetworkKey()
	for _, step := range [][]node.NetworkKey{{old, next}, {next, old}, {next}} {
		check(t, client.SetNetworkKeys(step))
		for _, m := range k.members {
			m.setKeys(step...)
			before := rounds.Load()
			eventually(t, "a whole round of lookups has run", func() bool { return rounds.Load() >= before+2 || len(outcome) > 0 })
		}
	}
	rotated.Store(true)
	check(t, <-outcome)
	if stopCapture(); captured < keys {
		t.Errorf("the capture saw only %d datagrams", captured)
	}
}
