package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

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
