//go:build unix

package integration

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/twinkad/twinkad/node"
)

// A keyedNetwork is real processes that share a key, which is new for each test.
type keyedNetwork struct {
	t       testing.TB
	key     node.NetworkKey
	flags   []string
	members []*member // those running, the oldest first
}

// A member is a process of twinkad serve.
type member struct {
	*process
	addr    netip.AddrPort
	keyFile string
}

func newKeyedNetwork(t testing.TB, flags ...string) *keyedNetwork {
	return &keyedNetwork{t: t, key: node.NewNetworkKey(), flags: flags}
}

// serve starts a member under the wrapper, if there is one. It saves nothing.
func (k *keyedNetwork) serve(wrapper []string, flags ...string) *member {
	k.t.Helper()
	m := &member{keyFile: filepath.Join(k.t.TempDir(), "key")}
	check(k.t, os.WriteFile(m.keyFile, []byte(k.key.Line()), 0o600))
	line := slices.Concat(wrapper, []string{twinkad(k.t), "serve", "--state-dir=", "--network-key-file", m.keyFile}, k.flags, flags)
	m.process = startProcess(k.t, line[0], line[1:]...)
	m.addr = netip.MustParseAddrPort(m.await(`msg=listening addr=(\S+)`))
	m.await(`msg=joined`)
	k.members = append(k.members, m)
	return m
}

func (k *keyedNetwork) addrs() (addrs []string) {
	for _, m := range k.members {
		addrs = append(addrs, m.addr.String())
	}
	return addrs
}

// grow adds members on loopback.
func (k *keyedNetwork) grow(count int) {
	k.t.Helper()
	for range count {
		k.serve(nil, "--listen", "127.0.0.1:0", "--bootstrap="+strings.Join(k.addrs(), ","))
	}
}

// stopOldest ends members with a signal, and waits until they have exited.
func (k *keyedNetwork) stopOldest(count int, signal syscall.Signal) {
	k.t.Helper()
	for _, m := range k.members[:count] {
		m.signal(signal)
		eventually(k.t, "the member exits", m.hasExited)
		if signal != syscall.SIGKILL && !m.cmd.ProcessState.Success() {
			k.t.Errorf("at %v, a member ended with %v", signal, m.cmd.ProcessState)
		}
	}
	k.members = k.members[count:]
}

// client starts a read-only node on loopback, which knows the members.
func (k *keyedNetwork) client() *node.Node {
	k.t.Helper()
	n := startNode(k.t, node.Config{NetworkKeys: []node.NetworkKey{k.key}, Bootstrap: k.addrs(), ReadOnly: true})
	awaitMembers(k.t, n, len(k.members))
	return n
}

func awaitMembers(t testing.TB, n *node.Node, count int) {
	t.Helper()
	eventually(t, fmt.Sprintf("there are %d members", count), func() bool { return n.Status().NetworkSize == count })
}

// setKeys rewrites a member's key file, has it read, and waits for the outcome.
func (m *member) setKeys(keys ...node.NetworkKey) {
	m.t.Helper()
	var text string
	var fingerprints []string
	for _, key := range keys {
		text, fingerprints = text+key.Line(), append(fingerprints, key.Fingerprint())
	}
	check(m.t, os.WriteFile(m.keyFile, []byte(text), 0o600))
	m.signal(syscall.SIGHUP)
	m.await(`keys changed.*\[` + strings.Join(fingerprints, " ") + `\]`)
}

// forKeys calls f for a test's first infohashes, many at once, up to its first error.
func forKeys(t testing.TB, count int, f func(ctx context.Context, key node.ID) error) error {
	const workers = 512
	group, ctx := errgroup.WithContext(patiently(t))
	for w := range workers {
		group.Go(func() (err error) {
			for i := w; i < count && err == nil; i += workers {
				err = f(ctx, infohash(t, i))
			}
			return err
		})
	}
	return group.Wait()
}

func announceKeys(t testing.TB, n *node.Node, count int) {
	t.Helper()
	check(t, forKeys(t, count, func(ctx context.Context, key node.ID) error {
		_, err := n.Announce(ctx, node.Announcement{InfoHash: key, Port: 7})
		return err
	}))
}

// findKeys returns an error unless each key lists the peer that announceKeys gave it at host.
func findKeys(t testing.TB, n *node.Node, count int, host netip.Addr) error {
	return forKeys(t, count, func(ctx context.Context, key node.ID) error {
		_, found, err := search(ctx, n, key, netip.AddrPortFrom(host, 7))
		if err == nil && !found {
			return fmt.Errorf("%v is not found", key)
		}
		return err
	})
}

// haveCopies reports whether so many holders list a peer for each key.
func haveCopies(t testing.TB, n *node.Node, count, copies int) bool {
	return forKeys(t, count, func(ctx context.Context, key node.ID) error {
		listing := map[netip.AddrPort]bool{}
		for event, err := range n.Trace(ctx, key) {
			if err != nil {
				return err
			}
			if event.Kind == node.Answered && event.Peers > 0 {
				listing[event.Contact.Addr] = true
			}
		}
		if len(listing) != copies {
			return fmt.Errorf("%v has %d copies", key, len(listing))
		}
		return nil
	}) == nil
}
