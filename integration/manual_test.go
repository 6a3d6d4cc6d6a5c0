package integration

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheManualsLinksResolve(t *testing.T) {
	t.Parallel()
	pages, anchors := readManual(t), map[string][]string{}
	for _, p := range pages {
		anchors[p.name] = p.anchors()
	}
	for _, p := range pages {
		for _, link := range p.links() {
			to, err := url.Parse(link)
			check(t, err)
			if to.IsAbs() {
				continue
			}
			name := p.name
			if to.Path != "" {
				name = path.Join(path.Dir(p.name), to.Path)
			}
			if _, err := os.Stat(filepath.Join(clone, name)); err != nil {
				t.Errorf("%s links to %s, which is no file", p.name, link)
			} else if to.Fragment != "" && !slices.Contains(anchors[name], to.Fragment) {
				t.Errorf("%s links to %s, which is no heading", p.name, link)
			}
		}
	}
}

// goPreamble has what the manual's Go blocks take for granted.
const goPreamble = `package manual

import (
	"context"
	"fmt"
	"time"

	"github.com/twinkad/twinkad/node"
	"github.com/twinkad/twinkad/node/simnet"
)

var (
	ctx      context.Context
	infohash node.ID
)

var _, _, _ = fmt.Println, time.Hour, simnet.New
`

func TestTheManualsGoCompiles(t *testing.T) {
	t.Parallel()
	source := []byte(goPreamble)
	for _, p := range readManual(t) {
		for i, block := range p.blocks("go") {
			source = fmt.Appendf(source, "func _() error {\n//line %s, Go block #%d:1\n%sreturn nil\n}\n", p.name, i+1, block)
		}
	}
	if string(source) == goPreamble {
		t.Fatal("found no Go blocks")
	}
	file := filepath.Join(t.TempDir(), "manual.go")
	check(t, os.WriteFile(file, source, 0o600))
	if output, err := exec.CommandContext(t.Context(), "go", "build", file).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
