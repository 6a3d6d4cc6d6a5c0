package integration

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// The manual's commands join the public swarm and listen on every address. So
// they run in a namespace that has only loopback, where these names and
// addresses are its own, and two nodes stand in for the swarm.
const (
	manualLinks    = "link set lo up\naddress add 10.0.0.1/32 dev lo\n"
	manualHosts    = "127.0.0.1 localhost node.example dht.example.org dht.libtorrent.org\n"
	manualRouter   = "127.0.0.1:25401"
	manualInfohash = "c9e15763f722f23e98a29decdfae341b98d53056"
)

func TestTheManualsCommandsWork(t *testing.T) {
	t.Parallel()
	for _, p := range readManual(t) {
		if sessions := p.sessions(); len(sessions) > 0 {
			t.Run(filepath.Base(p.name), func(t *testing.T) {
				t.Parallel()
				r := newReader(t)
				for _, session := range sessions {
					r.follow(session)
				}
			})
		}
	}
}

// sessions joins the page's shell blocks into scripts. A block that starts a
// server starts a new script, since the last one's server has its ports.
func (p page) sessions() (scripts []string) {
	serves := regexp.MustCompile(`(?m)^(twinkad serve.*?)( &)?$`)
	for _, block := range p.blocks("sh") {
		if scripts == nil || serves.MatchString(block) {
			scripts = append(scripts, "")
		}
		// reader.bash puts it in the background, once it is ready for the next line.
		scripts[len(scripts)-1] += serves.ReplaceAllString(block, "$1")
	}
	return scripts
}

// A reader types one page's commands, in a home folder and a network of its own.
type reader struct {
	*namespace
	home string
}

func newReader(t *testing.T) reader {
	t.Helper()
	for program, pkg := range map[string]string{"bash": "bash", "curl": "curl", "openssl": "openssl", "aria2c": "aria2", "unshare": "util-linux"} {
		if _, err := exec.LookPath(program); err != nil {
			missing(t, "the package "+pkg)
		}
	}
	r := reader{newNamespace(t), t.TempDir()}
	r.feed(manualLinks, "ip", "-batch", "-")
	r.startSwarm()

	check(t, os.WriteFile(filepath.Join(r.home, "hosts"), []byte(manualHosts), 0o600))
	torrent := newTorrent(t)
	for _, name := range []string{"ubuntu.torrent", "file.torrent"} {
		check(t, os.Symlink(torrent.file, filepath.Join(r.home, name)))
	}
	return r
}

// startSwarm starts a router, and a node that lists a peer of the manual's torrent.
func (r reader) startSwarm() {
	r.t.Helper()
	listen := func(addr netip.AddrPort) (conn *net.UDPConn) {
		r.do(func() (err error) {
			conn, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(addr))
			return err
		})
		r.t.Cleanup(func() { conn.Close() })
		return conn
	}
	router := startNode(r.t, node.Config{Conn: listen(netip.MustParseAddrPort(manualRouter))})
	member := startNode(r.t, node.Config{Conn: listen(anyPort(loopback4())), Bootstrap: []string{manualRouter}})
	infohash, err := kbucket.ParseID(manualInfohash)
	check(r.t, err)
	announce(r.t, member, infohash, 51413)
	eventually(r.t, "the router knows the other node", func() bool { return len(router.Status().Endpoints[0].Contacts) > 0 })
}

// follow runs a script, and fails the test if any of its commands fails. It has
// a namespace for processes too, so that none outlives it.
func (r reader) follow(script string) {
	r.t.Helper()
	top, err := filepath.Abs(clone)
	check(r.t, err)
	line := r.command("unshare", "--mount", "--pid", "--kill-child", "bash", "-c", ". \"$CLONE/integration/testdata/reader.bash\"\n"+script+"stop_all")
	path := filepath.Dir(twinkad(r.t)) + ":" + os.Getenv("PATH")
	cmd := exec.CommandContext(patiently(r.t), line[0], line[1:]...)
	cmd.Dir, cmd.WaitDelay = r.home, time.Second
	// Go's own resolver asks no daemon outside the namespace.
	cmd.Env = []string{"HOME=" + r.home, "CLONE=" + top, "PATH=" + path, "GODEBUG=netdns=go", "PAGE=" + filepath.Base(r.t.Name())}
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%v, from:\n%s\nIt printed:\n%s", err, script, output)
	}
	r.t.Logf("%s", output)
}
