package node

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twinkad/twinkad/kbucket"
)

const (
	defaultPort = 6881
	// resolveTimeout outlasts one dead name server with the usual settings.
	resolveTimeout = 8 * time.Second
	// maxAddrsPerName is above the size of any cluster behind one name.
	maxAddrsPerName = 1024
)

// maxHostName is DNS's limit, with a final dot. It is no part of the pattern,
// where it would add a fifth to the time that a command takes to start.
const maxHostName = 254

var hostName = regexp.MustCompile(`^[\w-][\w.-]*$`)

// A hostPort is a node's address as people write it.
type hostPort struct {
	host string
	port uint16
}

func parseHostPort(text string) (hostPort, error) {
	text = strings.TrimSpace(text)
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), strconv.Itoa(defaultPort)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	h := hostPort{strings.ToLower(host), uint16(number)}
	if _, literal := h.literal(); !literal && (len(host) > maxHostName || !hostName.MatchString(host)) {
		return h, fmt.Errorf("%q is not a host, or a host and port", text)
	}
	if err != nil || number == 0 {
		return h, fmt.Errorf("%q has no port from 1 to 65535", text)
	}
	return h, nil
}

func (h hostPort) String() string { return net.JoinHostPort(h.host, strconv.Itoa(int(h.port))) }

func (h hostPort) literal() (netip.AddrPort, bool) {
	ip, err := netip.ParseAddr(h.host)
	return netip.AddrPortFrom(ip.Unmap(), h.port), err == nil
}

// Resolve returns the addresses of a host, given as in [Config.Bootstrap],
// that are inside the node's network and that it has a socket for.
func (n *Node) Resolve(ctx context.Context, hostPort string) ([]netip.AddrPort, error) {
	h, err := parseHostPort(hostPort)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	addrs, err := n.resolve(ctx, h)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	n.step(func(c *core) { addrs, err = c.usable(addrs) })
	return addrs, err
}

func (n *Node) resolve(ctx context.Context, h hostPort) ([]netip.AddrPort, error) {
	if addr, ok := h.literal(); ok {
		return []netip.AddrPort{addr}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	ips, err := n.platform.Resolve(ctx, h.host)
	var addrs []netip.AddrPort
	for _, ip := range ips[:min(len(ips), maxAddrsPerName)] {
		addrs = append(addrs, netip.AddrPortFrom(ip.Unmap(), h.port))
	}
	return addrs, err
}

// usable keeps the addresses that the node may and can send to. If there is
// none, it says why.
func (c *core) usable(addrs []netip.AddrPort) (kept []netip.AddrPort, err error) {
	for _, addr := range addrs {
		switch {
		case c.boundary.scope(addr) == kbucket.Unusable:
			err = c.boundary.refusal(addr)
		case c.endpointFor(addr) == nil:
			err = fmt.Errorf("%w: no listen address of this node can reach %s", ErrForbidden, addr)
		default:
			kept = append(kept, addr)
		}
	}
	if len(kept) > 0 {
		return kept, nil
	}
	return nil, err
}
