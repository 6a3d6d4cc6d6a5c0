package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/httpapi"
)

var manyTargets = flag.Int("targets", 100_000, "how many targets BenchmarkTargets sets beside one")

// callers is how many calls the library and HTTP have under way: as many as a node runs at once.
const callers = 256

// BenchmarkTargets times every verb through every interface, with one target
// and with -targets, on a private network of three nodes on loopback. A fourth,
// with a state folder, is the library's node and the server of --via and HTTP.
//
// Each line of its output is a row of the table, in milliseconds for all of the
// targets. A command is timed from its start to its exit, and one that takes
// no list is timed only with one target.
func BenchmarkTargets(b *testing.B) {
	for _, size := range []int{1, *manyTargets} {
		for _, route := range []struct {
			name   string
			served bool
			run    func(*workbench, timedVerb) error
		}{
			{"library", true, (*workbench).byLibrary},
			{"command", false, (*workbench).byCommand},
			{"via", true, (*workbench).byVia},
			{"http", true, (*workbench).byHTTP},
		} {
			b.Run(fmt.Sprint(size, "/", route.name), func(b *testing.B) {
				w := newWorkbench(b, size)
				if route.served {
					w.serve()
				}
				w.measure(route.run)
			})
		}
	}
}

// A timedVerb is one operation, as each interface spells it.
type timedVerb struct {
	name string
	// call and requests are for the target numbered i. A request is a method, a
	// path and perhaps a body.
	call     func(ctx context.Context, i int) error
	requests func(i int) []string
	args     string // a last "-" stands for all of the targets

	onlyVia bool // without a server there is no such command, or it never ends
	sweeps  bool // one call gives the results, for half of the targets
}

// verbs come in an order in which each finds what an earlier one has stored.
func (w *workbench) verbs() []timedVerb {
	n, peer := w.node, w.network[0]
	announcement := func(i int) node.Announcement { return node.Announcement{InfoHash: w.hashes[i], Port: 7000} }
	perTarget := func(requests ...string) func(int) []string {
		return func(i int) []string {
			lines := strings.Join(requests, "\n")
			lines = strings.ReplaceAll(lines, "HASH", w.hashes[i].String())
			return strings.Split(strings.ReplaceAll(lines, "VALUE", fmt.Sprint(i)), "\n")
		}
	}
	sampled := (len(w.hashes) + 1) / 2 // draws are random, so a sweep may miss the last few
	return []timedVerb{{
		name: "announce-once", args: "announce --once --port 7000 -", requests: perTarget("POST /v1/peers/HASH?port=7000"),
		call: func(ctx context.Context, i int) error { return errorOf(n.Announce(ctx, announcement(i))) },
	}, {
		name: "lookup", args: "lookup -", requests: perTarget("GET /v1/peers/HASH"),
		call: func(ctx context.Context, i int) error { return drain(n.Lookup(ctx, w.hashes[i]), 1, callers) },
	}, {
		name: "scrape", args: "scrape -", requests: perTarget("GET /v1/scrape/HASH"),
		call: func(ctx context.Context, i int) error { return errorOf(n.Scrape(ctx, w.hashes[i])) },
	}, {
		name: "sample", args: fmt.Sprint("sample --count ", sampled), sweeps: true,
		requests: perTarget(fmt.Sprint("GET /v1/sample?count=", sampled)),
		call:     func(ctx context.Context, _ int) error { return drain(n.Sample(ctx), sampled, sampled) },
	}, {
		name: "announce", args: "announce --port 7000 -", onlyVia: true,
		requests: perTarget("PUT /v1/announcements/HASH?port=7000", "GET /v1/announcements/HASH"),
		call: func(ctx context.Context, i int) error {
			if err := n.Keep(announcement(i)); err != nil {
				return err
			}
			return errorOf(n.Announced(ctx, w.hashes[i]))
		},
	}, {
		name: "withdraw", args: "withdraw -", onlyVia: true, requests: perTarget("DELETE /v1/announcements/HASH"),
		call: func(ctx context.Context, i int) error { return n.Withdraw(ctx, w.hashes[i]) },
	}, {
		name: "put", args: "put --once 0", requests: perTarget(`POST /v1/items {"value":"VALUE"}`),
		call: func(ctx context.Context, i int) error { return errorOf(n.Put(ctx, *numberedItem(i), nil)) },
	}, {
		name: "get", args: "get --json " + w.hashes[0].String(), requests: perTarget("GET /v1/items/HASH"),
		call: func(ctx context.Context, i int) error { return errorOf(n.Get(ctx, node.ItemRef{Hash: w.hashes[i]})) },
	}, {
		name: "ping", args: "ping " + peer, requests: perTarget("GET /v1/ping?node=" + peer),
		call: func(ctx context.Context, _ int) error { return errorOf(n.Ping(ctx, netip.MustParseAddrPort(peer))) },
	}, {
		name: "status", args: "status --json", onlyVia: true, requests: perTarget("GET /v1/status"),
		call: func(context.Context, int) error { n.Status(); return nil },
	}}
}

func numberedItem(i int) *node.Item { return &node.Item{Value: node.BytesValue(fmt.Append(nil, i))} }

func targetList(size int) (list []byte) {
	for i := range size {
		list = fmt.Appendln(list, numberedItem(i).Hash())
	}
	return list
}

func errorOf[T any](_ T, err error) error { return err }

// drain reads from fewest to most results.
func drain[T any](results iter.Seq2[T, error], fewest, most int) error {
	got := 0
	for _, err := range results {
		if got++; err != nil || got == most {
			return err
		}
	}
	return wantResults(got, fewest)
}

func wantResults(got, fewest int) error {
	if got < fewest {
		return fmt.Errorf("%d results, want %d", got, fewest)
	}
	return nil
}

// A workbench is a fresh network, and the targets of one row.
type workbench struct {
	b       *testing.B
	network []string
	node    *node.Node
	api     string
	client  http.Client
	hashes  []node.ID // of the numbered items; they serve as infohashes too
	list    []byte
}

func newWorkbench(b *testing.B, size int) *workbench {
	w := &workbench{b: b, network: startNetwork(b, 3), list: targetList(size)}
	for i := range size {
		w.hashes = append(w.hashes, numberedItem(i).Hash())
	}
	return w
}

// serve starts the fourth node. A command that runs alone is the fourth itself,
// so that every row has three others to ask.
func (w *workbench) serve() {
	b := w.b
	loopback := netip.MustParseAddrPort("127.0.0.1:0")
	var err error
	if w.node, err = node.Start(node.Config{Private: true, Bootstrap: w.network, Listen: []netip.AddrPort{loopback}, StateDir: b.TempDir()}); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { w.node.Close() })
	server, err := httpapi.Start(w.node, httpapi.Config{Addr: loopback})
	if err == nil {
		b.Cleanup(func() { w.client.CloseIdleConnections(); server.Close() })
		err = w.node.Ready(b.Context())
	}
	if err != nil {
		b.Fatal(err)
	}
	w.api, w.client.Transport = server.URL(), &http.Transport{MaxIdleConnsPerHost: callers, MaxConnsPerHost: callers}
}

func (w *workbench) measure(run func(*workbench, timedVerb) error) {
	b, took, verbs := w.b, map[string]time.Duration{}, w.verbs()
	for b.Loop() {
		for _, v := range verbs {
			began := time.Now()
			if err := run(w, v); err == nil {
				took[v.name] += time.Since(began)
			} else if !errors.Is(err, errors.ErrUnsupported) {
				b.Fatalf("%s: %v", v.name, err)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, total := range took {
		b.ReportMetric(milliseconds(total)/float64(b.N), name+"-ms")
	}
}

// forEach shares a verb's calls among the callers.
func (w *workbench) forEach(v timedVerb, call func(ctx context.Context, i int) error) error {
	calls := len(w.hashes)
	if v.sweeps {
		calls = 1
	}
	group, ctx := errgroup.WithContext(w.b.Context())
	var taken atomic.Int64
	for range min(calls, callers) {
		group.Go(func() (err error) {
			for i := int(taken.Add(1)); i <= calls && err == nil; i = int(taken.Add(1)) {
				err = call(ctx, i-1)
			}
			return err
		})
	}
	return group.Wait()
}

func (w *workbench) byLibrary(v timedVerb) error { return w.forEach(v, v.call) }

// byHTTP speaks HTTP/1.1, as most thin clients do.
func (w *workbench) byHTTP(v timedVerb) error {
	return w.forEach(v, func(ctx context.Context, i int) error {
		for _, request := range v.requests(i) {
			if err := w.request(ctx, request); err != nil {
				return fmt.Errorf("%s: %w", request, err)
			}
		}
		return nil
	})
}

func (w *workbench) request(ctx context.Context, line string) error {
	parts := append(strings.Fields(line), "")
	request, err := http.NewRequestWithContext(ctx, parts[0], w.api+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		return err
	}
	response, err := w.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusNoContent && (len(body) == 0 || bytes.Contains(body, []byte(`"error"`))) {
		err = fmt.Errorf("%s %.200s", response.Status, body)
	}
	return err
}

func (w *workbench) byCommand(v timedVerb) error {
	if v.onlyVia {
		return errors.ErrUnsupported
	}
	return w.exec(v, "TWINKAD_BOOTSTRAP="+strings.Join(w.network, ","))
}

func (w *workbench) byVia(v timedVerb) error { return w.exec(v, "TWINKAD_VIA="+w.api) }

func (w *workbench) exec(v timedVerb, route string) error {
	args := strings.Fields(v.args)
	if len(w.hashes) > 1 && !v.sweeps && !slices.Contains(args, "-") {
		return errors.ErrUnsupported
	}
	var messages strings.Builder
	cmd := exec.CommandContext(w.b.Context(), "twinkad", args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(confined(), route), bytes.NewReader(w.list), &messages
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%w: %.500s", err, &messages)
	}
	if v.sweeps {
		return wantResults(bytes.Count(out, []byte("\n")), len(w.hashes)/2)
	}
	return wantResults(bytes.Count(out, []byte("\n")), len(w.hashes))
}
