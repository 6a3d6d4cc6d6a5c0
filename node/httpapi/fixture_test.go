package httpapi

import (
	"io"
	"iter"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

const (
	known   = "c9e15763f722f23e98a29decdfae341b98d53056"
	unknown = "00112233445566778899aabbccddeeff00112233"
	secret  = "a-token-for-these-tests"
)

func loopback() netip.AddrPort { return netip.MustParseAddrPort("127.0.0.1:0") }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func id(hex string) node.ID { return must(kbucket.ParseID(hex)) }

func collect[T any](results iter.Seq2[T, error]) (all []T, _ error) {
	for result, err := range results {
		if err != nil {
			return all, err
		}
		all = append(all, result)
	}
	return all, nil
}

// startNode keeps a node on loopback.
func startNode(t testing.TB, cfg node.Config) *node.Node {
	cfg.Listen, cfg.Allow = []netip.AddrPort{loopback()}, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	n := must(node.Start(cfg))
	t.Cleanup(func() { n.Close() })
	return n
}

// startNetwork has known announced on port 7000, and returns the last node to join.
func startNetwork(t testing.TB, size int, cfg node.Config) (n *node.Node) {
	t.Helper()
	for range size {
		n = startNode(t, cfg)
		if err := n.Ready(t.Context()); err != nil {
			t.Fatal(err)
		}
		cfg.Bootstrap = []string{n.Addrs()[0].String()}
	}
	must(n.Announce(t.Context(), node.Announcement{InfoHash: id(known), Port: 7000}))
	return n
}

// startStranded starts a node whose only bootstrap address never answers.
func startStranded(t testing.TB) *node.Node {
	silent := must(net.ListenUDP("udp4", net.UDPAddrFromAddrPort(loopback())))
	t.Cleanup(func() { silent.Close() })
	return startNode(t, node.Config{ReadOnly: true, Bootstrap: []string{silent.LocalAddr().String()}})
}

// An api is a server, and a client that has its token.
type api struct {
	*Server
	client *Client
}

func startAPI(t testing.TB, n *node.Node, token Token) api {
	s := must(Start(n, Config{Addr: loopback(), Token: token}))
	c := must(NewClient(s.URL(), token))
	t.Cleanup(func() { c.Close(); s.Close() })
	return api{s, c}
}

// An answer is a reply, read to its end.
type answer struct {
	status int
	header http.Header
	body   string
}

// ask makes a request over HTTP/1.1. Its line is "METHOD PATH BODY", and each header "Name: value".
func (a api) ask(t testing.TB, line string, headers ...string) answer {
	t.Helper()
	parts := strings.SplitN(line+" ", " ", 3)
	r := must(http.NewRequestWithContext(t.Context(), parts[0], a.URL()+parts[1], strings.NewReader(strings.TrimSuffix(parts[2], " "))))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}
