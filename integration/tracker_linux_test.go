package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/anacrolix/torrent/bencode"
	"github.com/anacrolix/torrent/metainfo"
	"golang.org/x/sys/unix"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// A stockClient starts a BitTorrent client that seeds or fetches a torrent in
// folder, and has no way to find peers but the torrent's tracker. It may listen
// on at, which is free.
type stockClient func(t testing.TB, at netip.AddrPort, torrentFile, folder string)

func stockAria2(t testing.TB, _ netip.AddrPort, torrentFile, folder string) {
	// It speaks to UDP trackers through its DHT socket. It knows no node, and a
	// private torrent stays off the DHT.
	startAria2(t, folder, "--interface=0.0.0.0", "--check-integrity", "--seed-ratio=0",
		"--enable-dht", "--dht-listen-port="+aria2Ports, "--dht-file-path="+filepath.Join(t.TempDir(), "dht.dat"), torrentFile)
}

func stockLibtorrent(t testing.TB, at netip.AddrPort, torrentFile, folder string) {
	startLibtorrent(t, at.Addr(), settings{"enable_dht": false}).do("add_file", torrentFile, folder)
}

func stockTransmission(t testing.TB, at netip.AddrPort, torrentFile, folder string) {
	program, err := exec.LookPath("transmission-cli")
	if err != nil {
		missing(t, "transmission-cli")
	}
	config := t.TempDir()
	text, err := json.Marshal(map[string]bool{
		"dht-enabled": false, "pex-enabled": false, "lpd-enabled": false, "port-forwarding-enabled": false, "utp-enabled": false,
	})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(config, "settings.json"), text, 0o600))
	startProcess(t, program, "--config-dir", config, "--port", fmt.Sprint(at.Port()), "--download-dir", folder, torrentFile)
}

// enter runs f inside, on the test's goroutine. Programs that it starts stay there.
func (ns *namespace) enter(f func()) {
	runtime.LockOSThread() // if f fails the test, the thread ends with it
	outside, err := os.Open("/proc/thread-self/ns/net")
	check(ns.t, err)
	defer outside.Close()
	check(ns.t, unix.Setns(int(ns.file.Fd()), unix.CLONE_NEWNET))
	f()
	check(ns.t, unix.Setns(int(outside.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()
}

// A user runs a client on a host, pointed at one node's tracker.
type user struct {
	name    string
	client  stockClient
	host    *lanHost
	tracker netip.Addr
	port    uint16 // the last that it was given
}

// A transfer is one torrent, which one user seeds and the others fetch.
type transfer struct {
	torrent
	scheme string
	info   []byte
	seed   int
	copies map[string]string // folders, by user
}

func newTransfer(t testing.TB, scheme string, seed int) *transfer {
	x := &transfer{torrent: newTorrent(t), scheme: scheme, seed: seed, copies: map[string]string{}}
	meta, err := metainfo.LoadFromFile(x.file)
	check(t, err)
	info, err := meta.UnmarshalInfo()
	check(t, err)
	info.Private, info.Source = new(true), fmt.Sprint(scheme, seed) // a swarm of its own
	x.info = bencode.MustMarshal(info)
	x.infohash = kbucket.ID(metainfo.HashBytes(x.info))
	return x
}

func (x *transfer) start(t testing.TB, u *user, folder string) {
	file := filepath.Join(t.TempDir(), "test.torrent")
	url := fmt.Sprintf("%s://%v/announce", x.scheme, netip.AddrPortFrom(u.tracker, 6969))
	check(t, os.WriteFile(file, bencode.MustMarshal(metainfo.MetaInfo{InfoBytes: x.info, Announce: url}), 0o600))
	u.port++
	u.host.enter(func() { u.client(t, netip.AddrPortFrom(u.host.ip, u.port), file, folder) })
}

func (x *transfer) fetch(t testing.TB, users []*user) {
	for i, u := range users {
		if i != x.seed {
			x.copies[u.name] = t.TempDir()
			x.start(t, u, x.copies[u.name])
		}
	}
}

// awaitListed waits until the network lists a peer at the user's address.
func (x *transfer) awaitListed(t testing.TB, n *node.Node, u *user) {
	t.Helper()
	eventually(t, u.name+" is listed by "+x.scheme, func() bool {
		for peer, err := range n.Lookup(t.Context(), x.infohash) {
			if check(t, err); peer.Addr.Addr() == u.host.ip {
				return true
			}
		}
		return false
	})
}

func (x *transfer) awaitCopies(t testing.TB) {
	t.Helper()
	for name, folder := range x.copies {
		eventually(t, name+" has the file by "+x.scheme, func() bool {
			got, _ := os.ReadFile(filepath.Join(folder, payloadName))
			return bytes.Equal(got, x.payload)
		})
	}
}

// The clients take seconds to start sending, so the transfers overlap.
func TestStockClientsTransferAFileThroughTrackers(t *testing.T) {
	t.Parallel()
	k, l := newKeyedNetwork(t, "--tracker", ":6969", "--replicas", "2"), newLAN(t)
	hosts := k.serveOn(l, subnet4(), 6)
	observer := k.clientOn(hosts[5], k.members[5])
	for i, h := range hosts {
		awaitMembers(t, k.clientOn(h, k.members[i]), len(hosts))
	}
	users := []*user{
		{"aria2", stockAria2, hosts[2], loopback4(), 7000},
		{"libtorrent", stockLibtorrent, l.plug(subnet4()), hosts[3].ip, 7000},
		{"Transmission", stockTransmission, l.plug(subnet4()), hosts[4].ip, 7000},
	}
	before := []*transfer{newTransfer(t, "http", 0), newTransfer(t, "udp", 2)}
	after := []*transfer{newTransfer(t, "http", 1), newTransfer(t, "udp", 0)}
	all := slices.Concat(before, after)

	for _, x := range all {
		x.start(t, users[x.seed], x.folder)
	}
	for _, x := range all {
		x.awaitListed(t, observer, users[x.seed])
	}
	for _, x := range before {
		x.fetch(t, users)
	}
	for _, x := range before {
		for _, u := range users {
			x.awaitListed(t, observer, u)
		}
	}
	k.stopOldest(2, syscall.SIGKILL)
	for _, x := range after {
		x.fetch(t, users)
	}
	for _, x := range all {
		x.awaitCopies(t)
	}
}
