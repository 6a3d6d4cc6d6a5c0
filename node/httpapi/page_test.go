package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/twinkad/twinkad/node"
)

// startBrowser starts a Chromium that can find no host but 127.0.0.1.
func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("chromium is not installed")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute) // turns a hang into a failure
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

type tab struct {
	*testing.T
	ctx context.Context
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(t.ctx, steps...); err != nil {
		t.Fatal(err)
	}
}

// await waits for a condition in JavaScript, which has $ and $$.
func (t tab) await(condition string) {
	t.Helper()
	script := fmt.Sprintf("(($, $$) => !!(%s))(s => document.querySelector(s), s => [...document.querySelectorAll(s)])", condition)
	for deadline := time.Now().Add(time.Minute); !must(chromedp.Run(t.ctx, chromedp.Evaluate[bool](script))); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s, the page says:\n%s", condition, must(chromedp.Run(t.ctx, chromedp.Evaluate[string]("document.body.innerText"))))
		}
	}
}

func (t tab) sees(selector, text string) {
	t.Helper()
	t.await(fmt.Sprintf("$(%q)?.checkVisibility() && $(%[1]q).innerText.includes(%q)", selector, text))
}

func (t tab) press(keys string) {
	t.Helper()
	t.do(chromedp.KeyEvent(keys))
}

// enter types text wherever the focus is, and then Enter.
func (t tab) enter(text string) {
	t.Helper()
	must(chromedp.Call(t.ctx, input.InsertText, input.InsertTextParams{Text: text}))
	t.press(kb.Enter)
}

// look sets the window's width and colours. With -artifacts, its screenshot is kept.
func (t tab) look(width int64, scheme string) {
	t.Helper()
	t.do(chromedp.EmulateViewport(width, 800))
	must(chromedp.Call(t.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))
	t.await(fmt.Sprintf("document.documentElement.scrollWidth <= %d", width))
	t.await(fmt.Sprintf(`getComputedStyle(document.body).backgroundColor.match(/\d+/) < 128 == %t`, scheme == "dark"))
	name := filepath.Join(t.ArtifactDir(), fmt.Sprintf("%s-%d.png", scheme, width))
	if err := os.WriteFile(name, must(chromedp.Run(t.ctx, chromedp.FullScreenshot(100))), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestThePage(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	for name, test := range map[string]func(tab){
		"lookup": pageLooksUp, "token": pageAsksForTheToken, "trouble": pageExplainsTrouble, "other sites": otherSitesAreRefused,
	} {
		t.Run(name, func(t *testing.T) {
			messages := chromedp.Console(browser)
			page := tab{t, browser}
			test(page)
			must(chromedp.Run(browser, chromedp.Evaluate[chromedp.Void](`console.log("end")`)))
			for message, err := range messages {
				if err != nil || message.Text == "end" {
					break
				} else if message.IsException() || message.Source == "security" {
					t.Error(message)
				}
			}
		})
	}
}

func pageLooksUp(t tab) {
	n := startNetwork(t, 12, node.Config{})
	a := startAPI(t, n, Token{})
	kept := announcements(1)[0]
	if err := n.Keep(kept); err != nil {
		t.Fatal(err)
	}
	t.do(chromedp.Navigate(a.URL()))
	t.sees("#state", "Joined")
	t.await(`$("#tables rect.good")`)

	t.press(kb.Tab)
	t.enter("magnet:?xt=urn:btih:" + strings.ToUpper(known) + "&dn=x")
	t.sees("#outcome", "1 peer")
	t.sees("#peers", "127.0.0.1:7000")
	t.sees("#walks .twin", node.Twin(id(known)).String())
	t.await(`$("#walks .key .query.answered") && $("#walks .twin .query.answered") && $(".query .halo")`)
	t.sees("#kept", "12 copies")
	t.await(`$("#traffic polyline")`)
	t.look(1200, "light")
	t.look(360, "dark")

	t.press(kb.Tab + kb.Tab + kb.Enter)
	t.sees("#walks .key", kept.InfoHash.String())
	t.do(chromedp.SetValue("#target", unknown))
	t.press(kb.Enter)
	t.sees("#outcome", "nobody has it")
	t.do(chromedp.SetValue("#target", "<b>no</b>"))
	t.press(kb.Enter)
	t.sees("#outcome", "not an infohash")
	t.await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`)
}

func pageAsksForTheToken(t tab) {
	n := startNetwork(t, 3, node.Config{NetworkKeys: []node.NetworkKey{node.NewNetworkKey()}})
	t.do(chromedp.Navigate(startAPI(t, n, must(ParseToken(secret))).URL()))
	t.sees("#unlock", "needs its token")
	t.enter("wrong")
	t.sees("#token-error", "wrong")
	t.enter(secret)
	t.sees("#members", "3 alive")
	t.enter(known)
	t.sees("#peers", "127.0.0.1:7000")
	t.look(1200, "dark")
	t.do(chromedp.Reload())
	t.sees("#state", "Joined")
}

func pageExplainsTrouble(t tab) {
	n := startStranded(t)
	a := startAPI(t, n, Token{})
	const markup = `<img src=x onerror="alert(1)">`
	all := make([]node.Kept, 5000)
	all[0].Last = node.Round{At: time.Now(), Err: fmt.Errorf("%w: %s", node.ErrNotStored, markup)}
	for i, announcement := range announcements(len(all)) {
		all[i].Announcement = announcement
	}
	a.health.mu.Lock()
	a.health.latest, a.health.until = newHealth(all, time.Now()), time.Now().Add(time.Hour)
	a.health.mu.Unlock()

	t.do(chromedp.Navigate(a.URL()))
	t.sees("#state", "Not joined")
	t.sees("#problem", "no reply from 127.0.0.1")
	t.sees("#kept", markup)
	t.sees("#kept-note", "of 5,000")
	t.await(`$$("#kept tbody tr").length == 100 && !$("#kept img")`)
	t.look(360, "light")
	a.Close()
	t.sees("#state", "Offline")
}

func otherSitesAreRefused(t tab) {
	a := startAPI(t, startNetwork(t, 1, node.Config{}), Token{})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><img src="%s"><script>fetch("%[1]s?port=1", {method: "POST", mode: "no-cors"})</script>`,
			a.URL()+"/v1/peers/"+unknown)
	}))
	defer site.Close()
	t.do(chromedp.Navigate(site.URL))
	var metrics string
	eventually(func() bool {
		metrics = a.ask(t, "GET /metrics").body
		return strings.Count(metrics, `path="/v1/peers/`) >= 2
	})
	if strings.Count(metrics, `outcome="denied",path="/v1/peers/`) != 2 {
		t.Error(metrics)
	}
}
