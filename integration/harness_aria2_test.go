package integration

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/twinkad/twinkad/kbucket"
)

// aria2Ports is where aria2 picks a free port at random, since it refuses
// port 0. The range lies below those that systems hand out.
const aria2Ports = "10000-32000"

// startAria2 runs aria2c on IPv4 loopback, saving into folder. It finds peers
// in no way but those that args turn on.
func startAria2(t testing.TB, folder string, args ...string) *process {
	t.Helper()
	program, err := exec.LookPath("aria2c")
	if err != nil {
		missing(t, "aria2c (Debian: aria2)")
	}
	return startProcess(t, program, append([]string{
		"--no-conf", "--dir=" + folder, fmt.Sprint("--stop-with-process=", os.Getpid()),
		"--console-log-level=info", "--enable-color=false", "--show-console-readout=false",
		"--interface=" + loopback4().String(), "--disable-ipv6", "--listen-port=" + aria2Ports,
		"--enable-dht=false", "--bt-enable-lpd=false", "--enable-peer-exchange=false",
	}, args...)...)
}

func aria2Client(t testing.TB, entry netip.AddrPort, wanted kbucket.ID) client {
	folder := t.TempDir()
	p := startAria2(t, folder,
		"--enable-dht", "--dht-entry-point="+entry.String(), "--dht-listen-port="+aria2Ports,
		"--dht-file-path="+filepath.Join(folder, "dht.dat"), magnet(wanted))
	listening := func(protocol string) netip.AddrPort {
		return netip.MustParseAddrPort(loopback4().String() + ":" + p.await("listening on "+protocol+` port (\d+)`))
	}
	return client{
		node: listening("UDP"),
		peer: listening("TCP"),
		awaitPeer: func(peer netip.AddrPort) {
			p.await("Connecting to " + regexp.QuoteMeta(peer.String()) + `\b`)
		},
	}
}
