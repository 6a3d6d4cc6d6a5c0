package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"os/exec"
	"regexp"
	"testing"

	"github.com/twinkad/twinkad/kbucket"
)

// python is the interpreter that Debian's libtorrent binding is built for.
const python = "/usr/bin/python3"

// settings are libtorrent's, by the names in its settings_pack.
type settings map[string]any

// A libtorrent is one session, run by testdata/libtorrent_driver.py.
type libtorrent struct {
	*process
	node netip.AddrPort // where its DHT node listens
	peer netip.AddrPort // where it accepts peers
}

// startLibtorrent starts a session on host that knows no node and no torrent.
func startLibtorrent(t testing.TB, host netip.Addr, extra settings) *libtorrent {
	t.Helper()
	if err := exec.Command(python, "-I", "-c", "import libtorrent").Run(); err != nil {
		missing(t, "libtorrent for "+python+" (Debian: python3-libtorrent)")
	}
	// libtorrent opens its UDP socket on the number of its TCP one, or if that
	// is taken on a later one. The ports are read back for that reason.
	all := settings{"listen_interfaces": anyPort(host).String()}
	maps.Copy(all, extra)
	encoded, err := json.Marshal(all)
	check(t, err)
	p := startProcess(t, python, "-I", "testdata/libtorrent_driver.py", string(encoded))
	return &libtorrent{
		process: p,
		node:    netip.MustParseAddrPort(p.await(`^listening udp (\S+)`)),
		peer:    netip.MustParseAddrPort(p.await(`^listening tcp (\S+)`)),
	}
}

// do calls a method of the script's Driver, and does not wait for it.
func (l *libtorrent) do(method string, args ...any) {
	l.t.Helper()
	check(l.t, json.NewEncoder(l.stdin).Encode(append([]any{method}, args...)))
}

func (l *libtorrent) addNode(addr netip.AddrPort) {
	l.do("add_node", addr.Addr(), addr.Port())
}

// awaitComplete waits until the whole torrent is checked and on disk.
func (l *libtorrent) awaitComplete(infohash kbucket.ID) {
	l.t.Helper()
	l.await("^complete " + infohash.String())
}

func libtorrentClient(t testing.TB, entry netip.AddrPort, wanted kbucket.ID) client {
	l := startLibtorrent(t, entry.Addr(), nil)
	l.addNode(entry)
	l.do("add_magnet", magnet(wanted), t.TempDir())
	return client{
		node: l.node,
		// It announces with implied_port, for the sake of uTP.
		peer: l.node,
		awaitPeer: func(peer netip.AddrPort) {
			l.await(fmt.Sprintf("^peer %v %s$", wanted, regexp.QuoteMeta(peer.String())))
		},
	}
}
