package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// commandFolder is where the command is built. TestMain removes it.
func commandFolder() string {
	return filepath.Join(os.TempDir(), fmt.Sprint("twinkad-integration-", os.Getpid()))
}

func TestMain(m *testing.M) {
	defer os.RemoveAll(commandFolder())
	m.Run()
}

var buildCommand = sync.OnceValue(func() error {
	if err := os.Mkdir(commandFolder(), 0o700); err != nil {
		return err
	}
	output, err := exec.Command("go", "build", "-buildvcs=false", "-o", commandFolder(), "../cmd/twinkad").CombinedOutput()
	if err != nil {
		return fmt.Errorf("building twinkad: %w\n%s", err, output)
	}
	return nil
})

// twinkad returns the path of the command, which it builds once for all tests.
func twinkad(t testing.TB) string {
	t.Helper()
	check(t, buildCommand())
	return filepath.Join(commandFolder(), "twinkad")
}
