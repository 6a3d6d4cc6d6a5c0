//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twinkad/twinkad/node"
)

// Every server comes back on another port, so only its state folder can tell
// it what it held.
func TestAllServersStoppedAndRestarted(t *testing.T) {
	t.Parallel()
	keyFile := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(keyFile, []byte(node.NewNetworkKey().Line()), 0o600); err != nil {
		t.Fatal(err)
	}
	var keys []string
	for i := range 40 {
		keys = append(keys, fmt.Sprintf("%02x%038x", 6*i, i+1))
	}
	for kind, flags := range map[string][]string{"private": nil, "keyed": {"--network-key-file", keyFile}} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			run := func(verb string, args ...string) *process {
				return start(t, slices.Concat([]string{verb}, flags, args)...)
			}
			dirs := []string{t.TempDir(), t.TempDir(), t.TempDir()}
			// All are also given one host that stays, and is silent: it names the network.
			seeds := silentSocket(t).LocalAddr().String()
			serve := func() (servers []*process, entry string) {
				for _, dir := range dirs {
					p := run("serve", "--json", "--state-dir", dir, "--bootstrap", seeds+entry)
					entry += "," + p.await(p.err, `"msg":"listening","addr":"(.+?)"`)
					servers = append(servers, p)
				}
				return servers, entry[1:]
			}
			servers, entry := serve()
			run("announce", append([]string{"--bootstrap", entry, "--once", "--port", "7000"}, keys...)...).exits(exitDone)
			second := run("serve", "--state-dir", dirs[0])
			if message := second.exits(exitUsage); !strings.Contains(message, "in use by another serving node") {
				t.Errorf("a second server on one folder said %q", message)
			}
			for _, p := range servers {
				p.signal(syscall.SIGTERM)
			}
			for _, p := range servers {
				p.exits(exitDone)
			}
			// Or a node of another test could take an old port, and be drawn in.
			for addr := range strings.SplitSeq(entry, ",") {
				if old, err := net.ListenPacket("udp", addr); err == nil {
					defer old.Close()
				}
			}
			_, entry = serve()
			run("lookup", append([]string{"--bootstrap", entry}, keys...)...).exits(exitDone)
		})
	}
}
