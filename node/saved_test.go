package node_test

import (
	"crypto/ed25519"
	"crypto/sha1"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

func numbered(i int) node.Announcement {
	return node.Announcement{InfoHash: sha1.Sum(fmt.Append(nil, i)), Port: uint16(1 + i%60000), Seed: i%2 == 0}
}

func keptBy(n *node.Node) (all []node.Announcement) {
	for _, k := range n.Announcements() {
		all = append(all, k.Announcement)
	}
	return all
}

func mustSucceed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// warnings is a log of nothing else.
type warnings struct {
	mu    sync.Mutex
	lines []string
}

func (w *warnings) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lines = append(w.lines, string(line))
	return len(line), nil
}

func (w *warnings) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// savedFile finds the one file of that name in a state folder.
func savedFile(t testing.TB, dir, name string) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "*", name))
	if len(paths) != 1 {
		t.Fatalf("files named %s: %q, want one", name, paths)
	}
	return paths[0]
}

// A site is a simulated LAN whose hosts keep their addresses and state folders.
type site struct {
	*simnet.Network
	t    *testing.T
	root string
	base node.Config
}

func newSite(t *testing.T, base node.Config) *site {
	return &site{simnet.New(simnet.Config{Seed: 1}), t, t.TempDir(), base}
}

func siteAddr(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 1, 0, byte(1 + i)}), 6881)
}

// config is that of host i, which joins through host 0.
func (s *site) config(i int) node.Config {
	cfg := s.base
	cfg.Listen, cfg.Bootstrap = []netip.AddrPort{siteAddr(i)}, []string{siteAddr(0).String()}
	cfg.StateDir = filepath.Join(s.root, fmt.Sprint(i))
	return cfg
}

func (s *site) start(cfg node.Config) *simnet.Host {
	s.t.Helper()
	h, err := s.Start(cfg)
	mustSucceed(s.t, err)
	s.t.Cleanup(func() { h.Close() })
	return h
}

func (s *site) startAll(count int) (hosts []*simnet.Host) {
	for i := range count {
		hosts = append(hosts, s.start(s.config(i)))
	}
	s.Sleep(10 * time.Second)
	return hosts
}

func (s *site) finds(h *simnet.Host, a node.Announcement) bool {
	for peer, err := range h.Lookup(s.t.Context(), a.InfoHash) {
		if err == nil && peer.Addr.Port() == a.Port {
			return true
		}
	}
	return false
}

func cutPower(h *simnet.Host) error {
	h.Kill()
	return h.Close()
}

func savedNetworks() map[string]node.Config {
	return map[string]node.Config{"private": {Private: true}, "keyed": {NetworkKeys: []node.NetworkKey{{1}}}}
}

func TestAllHostsRestartWithEveryUnexpiredKey(t *testing.T) {
	for kind, base := range savedNetworks() {
		for how, stop := range map[string]func(*simnet.Host) error{"closed": (*simnet.Host).Close, "power cut": cutPower} {
			t.Run(kind+"/"+how, func(t *testing.T) {
				const count, keys = 6, 50
				base.Replicas = 1 // so that no host can stand in for the others
				s := newSite(t, base)
				hosts := s.startAll(count)
				announce := func(from int) {
					for i := from; i < from+keys; i++ {
						_, err := hosts[i%count].Announce(t.Context(), numbered(i))
						mustSucceed(t, err)
					}
				}
				announce(keys) // these will have expired
				s.Sleep(20 * time.Minute)
				announce(0)
				if how == "power cut" {
					s.Sleep(21 * time.Second)
				}
				var ids []node.ID
				for _, h := range hosts {
					ids = append(ids, h.Status().Endpoints[0].ID)
					s.Go(func() { mustSucceed(t, stop(h)) })
				}
				s.Wait()
				s.Sleep(15 * time.Minute)

				hosts = s.startAll(count)
				for i, h := range hosts {
					if id := h.Status().Endpoints[0].ID; id != ids[i] {
						t.Errorf("host %d was %s, and is %s", i, ids[i], id)
					}
				}
				for i := range 2 * keys {
					if found := s.finds(hosts[(i+7)%count], numbered(i)); found != (i < keys) {
						t.Errorf("key %d: found is %v", i, found)
					}
				}
			})
		}
	}
}

func TestKeptAnnouncementsAreMadeAgainAfterAPowerCut(t *testing.T) {
	for kind, base := range savedNetworks() {
		t.Run(kind, func(t *testing.T) {
			s := newSite(t, base)
			hosts := s.startAll(3)
			mustSucceed(t, hosts[1].Keep(numbered(1), numbered(2)))
			mustSucceed(t, hosts[1].Withdraw(t.Context(), numbered(2).InfoHash))
			mustSucceed(t, cutPower(hosts[1]))
			s.Sleep(time.Hour)
			again := s.start(s.config(1))
			s.Sleep(10 * time.Second)
			if got := keptBy(again.Node); !slices.Equal(got, []node.Announcement{numbered(1)}) {
				t.Errorf("keeps %v", got)
			}
			if !s.finds(hosts[2], numbered(1)) || s.finds(hosts[2], numbered(2)) {
				t.Error("want the kept key found, and not the withdrawn one")
			}
		})
	}
}

func TestSavedContactsServeWhenTheSeedIsGone(t *testing.T) {
	for kind, base := range savedNetworks() {
		t.Run(kind, func(t *testing.T) {
			s := newSite(t, base)
			hosts := s.startAll(6)
			mustSucceed(t, hosts[1].Keep(numbered(1)))
			s.Sleep(time.Second)
			command := s.config(50)
			command.ReadOnly = true
			run := func(cfg node.Config) bool {
				h := s.start(cfg)
				defer func() { mustSucceed(t, h.Close()) }()
				return s.finds(h, numbered(1))
			}
			if !run(command) {
				t.Fatal("not found through the seed")
			}
			hosts[0].Kill()
			if !run(command) {
				t.Error("not found through saved contacts")
			}
			other := command
			other.Private, other.NetworkKeys, other.Bootstrap = true, nil, []string{"10.1.0.200"}
			if run(other) {
				t.Error("another network's contacts were used")
			}
		})
	}
}

func TestSavedContactsAreCheckedForAgeAndBoundary(t *testing.T) {
	s := newSite(t, node.Config{Private: true})
	hosts := s.startAll(4)
	command := s.config(50)
	command.ReadOnly = true
	answered := func(cfg node.Config) bool {
		h := s.start(cfg)
		defer func() { mustSucceed(t, h.Close()) }()
		s.Sleep(5 * time.Second)
		return h.Status().Traffic.DatagramsIn > 0
	}
	answered(command)
	hosts[0].Kill()
	narrow := command
	narrow.Allow = []netip.Prefix{netip.PrefixFrom(siteAddr(0).Addr(), 32), netip.PrefixFrom(siteAddr(50).Addr(), 32)}
	if answered(narrow) {
		t.Error("asked a saved contact outside the allowed ranges")
	}
	if !answered(command) {
		t.Error("did not ask the saved contacts")
	}
	for _, h := range hosts {
		h.Kill()
	}
	s.Sleep(15 * 24 * time.Hour)
	alone := s.config(1)
	alone.StateDir = ""
	s.start(alone)
	if answered(command) {
		t.Error("asked a contact that was 15 days old")
	}
}

func TestColdCommandKeepsARichCache(t *testing.T) {
	s := newSite(t, node.Config{Private: true})
	hosts := s.startAll(20)
	command := s.config(50)
	command.ReadOnly = true
	rich := s.start(command)
	command.Listen = []netip.AddrPort{siteAddr(51)}
	cold := s.start(command)
	_, err := cold.Ping(t.Context(), hosts[0].Addr())
	mustSucceed(t, err)
	cold.FailSends(errors.New("it learns no more"))
	for i := range 20 {
		s.finds(rich, numbered(i))
	}
	size := func() int64 {
		info, err := os.Stat(savedFile(t, command.StateDir, "contacts"))
		mustSucceed(t, err)
		return info.Size()
	}
	mustSucceed(t, rich.Close())
	before := size()
	mustSucceed(t, cold.Close())
	if after := size(); after < before || before < 20*36 {
		t.Errorf("the contacts took %d bytes, and now %d", before, after)
	}
}

func TestIdleNodeWritesNothing(t *testing.T) {
	s := newSite(t, node.Config{Private: true})
	h := s.startAll(1)[0]
	_, err := h.Announce(t.Context(), numbered(1))
	mustSucceed(t, err)
	s.Sleep(time.Minute)
	peers := savedFile(t, s.config(0).StateDir, "peers")
	mustSucceed(t, os.Remove(peers))
	s.Sleep(20 * time.Minute)
	mustSucceed(t, h.Close())
	if _, err := os.Stat(peers); err == nil {
		t.Error("an unchanged store was saved again")
	}
}

func TestDamagedCacheCostsOneWarning(t *testing.T) {
	for _, name := range []string{"contacts", "identities", "peers"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, node.Config{Private: true})
			hosts := s.startAll(2)
			mustSucceed(t, hosts[1].Keep(numbered(1)))
			s.Sleep(time.Second)
			mustSucceed(t, hosts[1].Close())
			var log warnings
			cfg := s.config(1)
			cfg.Logger = log.logger()
			mustSucceed(t, os.Truncate(savedFile(t, cfg.StateDir, name), 40))
			for range 2 {
				h := s.start(cfg)
				if len(h.Announcements()) != 1 {
					t.Error("the announcement is lost")
				}
				mustSucceed(t, h.Close())
			}
			if len(log.lines) != 1 || !strings.Contains(log.lines[0], name+" is damaged") {
				t.Errorf("warnings: %q", log.lines)
			}
		})
	}
}

func TestAnnouncementsFollowTheirNetwork(t *testing.T) {
	s := newSite(t, node.Config{Private: true})
	cfg := s.config(0)
	for i, run := range []struct {
		bootstrap []string
		private   bool
		keeps     int
	}{
		{nil, true, 0},
		{[]string{"10.1.0.9"}, true, 1},
		{[]string{"10.1.0.8:6881", " 10.1.0.9:6881"}, true, 1},
		{[]string{"10.1.0.7"}, true, 0},
		{[]string{"10.1.0.8"}, false, 0},
		{[]string{"10.1.0.8"}, true, 1},
	} {
		var log warnings
		cfg.Bootstrap, cfg.Private, cfg.Logger = run.bootstrap, run.private, log.logger()
		h := s.start(cfg)
		if got := len(h.Announcements()); got != run.keeps {
			t.Errorf("run %d keeps %d, want %d", i, got, run.keeps)
		}
		if dormant := h.Status().Dormant; strings.Contains(dormant, "kept.db") != (i > 0 && run.keeps == 0) {
			t.Errorf("run %d: its status says %q", i, dormant)
		}
		if i == 0 {
			mustSucceed(t, h.Keep(numbered(1)))
		}
		mustSucceed(t, h.Close())
		if warned := strings.Contains(fmt.Sprint(log.lines), "another network"); warned != (i > 0 && run.keeps == 0) {
			t.Errorf("run %d: warnings %q", i, log.lines)
		}
	}
}

func TestAnnouncementsFollowAMoveToAnotherKnownHost(t *testing.T) {
	s := newSite(t, node.Config{Private: true})
	hosts := s.startAll(3)
	mustSucceed(t, hosts[2].Keep(numbered(1)))
	s.Sleep(time.Minute)
	mustSucceed(t, errors.Join(hosts[0].Close(), hosts[2].Close()))

	cfg := s.config(2)
	cfg.Bootstrap = []string{siteAddr(1).String()}
	if h := s.start(cfg); len(h.Announcements()) != 1 || h.Status().Dormant != "" {
		t.Errorf("it keeps %v, and says %q", keptBy(h.Node), h.Status().Dormant)
	}
}

func TestStateSurvivesKeyRotation(t *testing.T) {
	s := newSite(t, node.Config{})
	a := numbered(1)
	a.Host = netip.MustParseAddr("2001:db8::1")
	start := func(at int, keys ...node.NetworkKey) *simnet.Host {
		cfg := s.config(0)
		cfg.NetworkKeys, cfg.Listen = keys, []netip.AddrPort{siteAddr(at)}
		h := s.start(cfg)
		s.Sleep(time.Second)
		return h
	}
	h := start(0, node.NetworkKey{1})
	id := h.Status().Endpoints[0].ID
	mustSucceed(t, errors.Join(h.Keep(a), h.Close()))

	h = start(0, node.NetworkKey{2}, node.NetworkKey{1})
	mustSucceed(t, h.SetNetworkKeys([]node.NetworkKey{{3}, {2}}))
	s.Sleep(time.Second)
	mustSucceed(t, cutPower(h))

	h = start(0, node.NetworkKey{4})
	if status := h.Status(); len(h.Announcements()) > 0 || status.Store.Keys > 0 || status.Endpoints[0].ID == id {
		t.Errorf("another key's network has %v and %+v", keptBy(h.Node), status)
	}
	mustSucceed(t, h.Close())

	h = start(1, node.NetworkKey{3})
	if got := keptBy(h.Node); !slices.Equal(got, []node.Announcement{a}) || h.Status().Endpoints[0].ID != id {
		t.Errorf("after rotation it keeps %v, as %s and not %s", got, h.Status().Endpoints[0].ID, id)
	}
}

// fixtureFolder is a state folder with the ledger that the first release wrote
// for fixtureKept, which is never written again.
func fixtureFolder(t *testing.T, s *site) (cfg node.Config, ledger string) {
	cfg = s.config(0)
	mustSucceed(t, s.start(cfg).Close())
	file, err := os.ReadFile("internal/state/testdata/v1/kept.db")
	mustSucceed(t, err)
	ledger = filepath.Join(filepath.Dir(savedFile(t, cfg.StateDir, "network.json")), "kept.db")
	mustSucceed(t, os.WriteFile(ledger, file, 0o600))
	return cfg, ledger
}

func fixtureKept() ([]node.Announcement, []node.Item) {
	announcements := []node.Announcement{
		{InfoHash: node.ID{1}, Port: 6881},
		{InfoHash: node.ID{2}, Port: 65535, Seed: true, Host: netip.MustParseAddr("192.0.2.1")},
		{InfoHash: node.ID{3}, Port: 1, Host: netip.MustParseAddr("2001:db8::1")},
	}
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	return announcements, []node.Item{{Value: node.BytesValue([]byte("plain"))}, node.Sign(key, "salt", 7, node.BytesValue([]byte("signed")))}
}

func TestLedgerOfVersion1(t *testing.T) {
	s := newSite(t, savedNetworks()["keyed"])
	cfg, _ := fixtureFolder(t, s)
	h := s.start(cfg)
	announcements, items := fixtureKept()
	if got := keptBy(h.Node); !slices.Equal(got, announcements) {
		t.Errorf("keeps %v", got)
	}
	got := h.Items()
	if len(got) != len(items) || slices.ContainsFunc(got, func(k node.KeptItem) bool { return !slices.Contains(items, k.Item) }) {
		t.Errorf("keeps %v", got)
	}
}

func TestDamagedLedgerStopsOnlyAServingNode(t *testing.T) {
	s := newSite(t, savedNetworks()["keyed"])
	cfg, ledger := fixtureFolder(t, s)
	mustSucceed(t, os.Truncate(ledger, 9000))
	if _, err := s.Start(cfg); !errors.Is(err, node.ErrState) || !strings.Contains(err.Error(), ledger+" is damaged") {
		t.Errorf("got %v", err)
	}
	command := cfg
	command.ReadOnly = true
	mustSucceed(t, s.start(command).Close())
	mustSucceed(t, os.Rename(ledger, ledger+".damaged")) // as the error advises
	mustSucceed(t, s.start(cfg).Keep(numbered(1)))
}

// onLoopback is a private node on real sockets.
func onLoopback(dir string) node.Config {
	return node.Config{Private: true, Listen: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:0")}, StateDir: dir}
}

func startSaved(t testing.TB, cfg node.Config) *node.Node {
	t.Helper()
	n, err := node.Start(cfg)
	mustSucceed(t, err)
	t.Cleanup(func() { n.Close() })
	return n
}

func TestCommandsAtOnceBesideAServingNode(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "there", "yet")
	seed := startSaved(t, onLoopback(""))
	var log warnings
	cfg := onLoopback(dir)
	cfg.Bootstrap, cfg.Logger = []string{seed.Addrs()[0].String()}, log.logger()
	command := func() {
		cfg := cfg
		cfg.ReadOnly = true
		n, err := node.Start(cfg)
		if err == nil {
			_, err = n.Ping(t.Context(), seed.Addrs()[0])
			err = errors.Join(err, n.Keep(numbered(2)), n.Close())
		}
		if err != nil {
			t.Error(err)
		}
	}
	var commands sync.WaitGroup
	for range 20 {
		commands.Go(command)
	}
	server := startSaved(t, cfg)
	mustSucceed(t, server.Keep(numbered(1)))
	commands.Wait()

	if _, err := node.Start(onLoopback(dir)); !errors.Is(err, node.ErrState) || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second serving node: %v", err)
	}
	mustSucceed(t, server.Close())
	command()
	server = startSaved(t, cfg)
	if got := keptBy(server); !slices.Equal(got, []node.Announcement{numbered(1)}) {
		t.Errorf("keeps %v", got)
	}
	mustSucceed(t, server.Close())
	savedFile(t, dir, "contacts")
	if len(log.lines) > 0 {
		t.Errorf("warnings: %q", log.lines)
	}
	mustSucceed(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" || strings.Contains(path, "draft")) {
			t.Errorf("%s is there, with mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestMemoryAndDiskAgreeOnOrder(t *testing.T) {
	cfg := onLoopback(t.TempDir())
	n := startSaved(t, cfg)
	var callers sync.WaitGroup
	for i := range 2000 {
		callers.Go(func() {
			a := numbered(i % 100)
			a.Port = uint16(1 + i)
			if i%3 == 0 {
				if err := n.Withdraw(t.Context(), a.InfoHash); err != nil && !errors.Is(err, node.ErrNotKept) {
					t.Error(err)
				}
			} else if err := n.Keep(a); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	mustSucceed(t, n.Keep(numbered(1000)))
	inMemory := keptBy(n)
	mustSucceed(t, n.Close())
	if err := n.Keep(numbered(1001)); !errors.Is(err, node.ErrClosed) {
		t.Errorf("Keep after Close: %v", err)
	}
	if onDisk := keptBy(startSaved(t, cfg)); !slices.Equal(inMemory, onDisk) {
		t.Errorf("in memory %v\non disk %v", inMemory, onDisk)
	}
}
