package integration

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// A namespace is a network stack of a test's own. It has no name and no way to
// the machine's networks, and it vanishes with its last process.
type namespace struct {
	t    testing.TB
	file *os.File
}

// onSpareThread runs f on a thread that then ends, so f may move it elsewhere.
func onSpareThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- f()
	}()
	return <-result
}

func newNamespace(t testing.TB) *namespace {
	t.Helper()
	for program, pkg := range map[string]string{"ip": "iproute2", "nft": "nftables", "nsenter": "util-linux"} {
		if _, err := exec.LookPath(program); err != nil {
			missing(t, "the package "+pkg)
		}
	}
	ns := &namespace{t: t}
	err := onSpareThread(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
			ns.file, err = os.Open("/proc/thread-self/ns/net")
		}
		return err
	})
	if err != nil {
		missing(t, fmt.Sprint("root, to make a network namespace: ", err))
	}
	t.Cleanup(func() { ns.file.Close() })
	return ns
}

func (ns *namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), ns.file.Fd()) }

// command is the command line that runs a program inside.
func (ns *namespace) command(args ...string) []string {
	return append([]string{"nsenter", "--net=" + ns.path()}, args...)
}

// feed runs a program inside with the given input, and fails the test if it fails.
func (ns *namespace) feed(input string, args ...string) {
	ns.t.Helper()
	line := ns.command(args...)
	cmd := exec.CommandContext(ns.t.Context(), line[0], line[1:]...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		ns.t.Fatalf("%v: %v\n%s", args, err, output)
	}
}

// do runs f inside. Sockets that it opens stay there.
func (ns *namespace) do(f func() error) {
	ns.t.Helper()
	check(ns.t, onSpareThread(func() error {
		if err := unix.Setns(int(ns.file.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	}))
}

// A lan is a bridge in a namespace, with hosts in theirs.
type lan struct {
	*namespace
	hosts byte
}

// A lanHost has one link, with one address, and no default route.
type lanHost struct {
	*namespace
	ip netip.Addr
}

func newLAN(t testing.TB) *lan {
	t.Helper()
	l := &lan{namespace: newNamespace(t)}
	l.feed("link add name bridge0 type bridge mcast_snooping 0\nlink set bridge0 up\n", "ip", "-batch", "-")
	return l
}

// plug adds a host whose address is the next in a /24 or /64.
func (l *lan) plug(subnet netip.Prefix) *lanHost {
	l.t.Helper()
	l.hosts++
	bytes := subnet.Addr().AsSlice()
	bytes[len(bytes)-1] = l.hosts
	h := &lanHost{namespace: newNamespace(l.t)}
	h.ip, _ = netip.AddrFromSlice(bytes)
	l.feed(fmt.Sprintf("link add name port%d type veth peer name eth0 netns %s\nlink set port%[1]d master bridge0 up\n", l.hosts, h.path()), "ip", "-batch", "-")
	h.feed(fmt.Sprintf("link set lo up\naddress add %v/%d dev eth0 nodad\nlink set eth0 up\n", h.ip, subnet.Bits()), "ip", "-batch", "-")
	return h
}

// capture hands see the payload of each IPv4 UDP datagram that crosses the LAN,
// from another goroutine, until stop is called.
func (l *lan) capture(see func(payload []byte)) (stop func()) {
	l.t.Helper()
	var file *os.File
	l.do(func() error {
		all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(all))
		file = os.NewFile(uintptr(fd), "capture")
		return err
	})
	done := make(chan struct{})
	go func() {
		defer close(done)
		const headers = 20 + 8 // IPv4 without options, and UDP
		for packet := make([]byte, 1<<16); ; {
			n, err := file.Read(packet)
			if errors.Is(err, os.ErrClosed) {
				return
			}
			if n >= headers && packet[0] == 0x45 && packet[9] == unix.IPPROTO_UDP {
				see(packet[headers:n])
			}
		}
	}()
	context.AfterFunc(l.t.Context(), func() { file.Close() })
	return func() {
		file.Close()
		<-done
	}
}
