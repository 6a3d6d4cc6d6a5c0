package packaging_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestTheUnitIsValidAndHardened(t *testing.T) {
	analyze, err := exec.LookPath("systemd-analyze")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("systemd-analyze is not installed")
	}
	unit, err := os.ReadFile("twinkad.service")
	if err != nil {
		t.Fatal(err)
	}
	// The check wants the program to exist, and never runs it.
	path := filepath.Join(t.TempDir(), "twinkad.service")
	if err := os.WriteFile(path, bytes.Replace(unit, []byte("/usr/bin/twinkad"), []byte(analyze), 1), 0o644); err != nil {
		t.Fatal(err)
	}

	// A misspelt setting is only a warning. Those about the host's own units are not ours.
	if out, err := exec.Command(analyze, "verify", path).CombinedOutput(); err != nil || bytes.Contains(out, []byte("twinkad.service")) {
		t.Errorf("verify: %v\n%s", err, out)
	}
	// Exposure is scored out of 100, and a service with no hardening has 96.
	out, err := exec.Command(analyze, "security", "--offline=true", "--threshold=15", path).CombinedOutput()
	if err != nil && !bytes.Contains(out, []byte("unrecognized option")) { // systemd 250 added both
		t.Errorf("security: %v\n%s", err, out)
	}
}
