package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// sampleBuild spares these tests the compiler. CI makes and installs a real release.
func sampleBuild(p platform) *build {
	return &build{
		platform:    p,
		version:     "1.2.3-rc.1",
		time:        time.Date(2020, time.March, 4, 12, 0, 0, 0, time.UTC),
		command:     file{name: "twinkad", data: []byte("program"), executable: true},
		unit:        file{name: "packaging/twinkad.service"},
		licences:    file{name: "LICENSE"},
		manual:      []file{{name: "docs/install.md"}},
		completions: map[string]file{"bash": {name: "twinkad"}, "zsh": {name: "_twinkad"}},
	}
}

// made returns a product, once it has come out the same twice.
func made(t *testing.T, product func() (file, error), name string) file {
	t.Helper()
	first, err := product()
	if err != nil || first.name != name {
		t.Fatalf("made %s (error: %v), want %s", first.name, err, name)
	}
	if second, err := product(); err != nil || !bytes.Equal(first.data, second.data) {
		t.Errorf("%s differs from one run to the next (error: %v)", name, err)
	}
	return first
}

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(program, "is not installed")
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := output(exec.Command(program, args...))
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func saved(t *testing.T, f file) string {
	t.Helper()
	folder := t.TempDir()
	if err := f.writeUnder(folder); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(folder, f.name)
}

// wantListed checks for each file and its mode in the likes of "tar -tv".
func wantListed(t *testing.T, listing string, modes map[string]string) {
	t.Helper()
	got := map[string]string{}
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		got[fields[len(fields)-1]] = fields[0]
	}
	for name, mode := range modes {
		if got[name] != mode {
			t.Errorf("%s is not %s in:\n%s", name, mode, listing)
		}
	}
}

func TestATarballOpensIntoOneFolder(t *testing.T) {
	need(t, "tar")
	const folder = "twinkad_1.2.3-rc.1_linux_arm64"
	tarball := made(t, sampleBuild(platform{"linux", "arm64"}).archive, folder+".tar.gz")
	wantListed(t, run(t, "tar", "-tvzf", saved(t, tarball)), map[string]string{
		folder + "/twinkad":                   "-rwxr-xr-x",
		folder + "/LICENSE":                   "-rw-r--r--",
		folder + "/docs/install.md":           "-rw-r--r--",
		folder + "/packaging/twinkad.service": "-rw-r--r--",
		folder + "/completions/zsh/_twinkad":  "-rw-r--r--",
	})
}

func TestWindowsGetsAZip(t *testing.T) {
	const folder = "twinkad_1.2.3-rc.1_windows_amd64"
	packed := made(t, sampleBuild(platform{"windows", "amd64"}).archive, folder+".zip")
	archive, err := zip.NewReader(bytes.NewReader(packed.data), int64(len(packed.data)))
	if err != nil {
		t.Fatal(err)
	}
	if command, err := fs.ReadFile(archive, folder+"/twinkad"); string(command) != "program" {
		t.Errorf("the command is %q (error: %v)", command, err)
	}
}

func TestThePackagePutsEachFileWhereDebianLooks(t *testing.T) {
	need(t, "dpkg-deb")
	deb := saved(t, made(t, sampleBuild(platform{"linux", "arm64"}).debianPackage, "twinkad_1.2.3~rc.1_arm64.deb"))
	wantListed(t, run(t, "dpkg-deb", "--contents", deb), map[string]string{
		"./":                "drwxr-xr-x",
		"./usr/bin/twinkad": "-rwxr-xr-x",
		"./usr/lib/systemd/system/twinkad.service":        "-rw-r--r--",
		"./usr/share/bash-completion/completions/twinkad": "-rw-r--r--",
		"./usr/share/doc/twinkad/copyright":               "-rw-r--r--",
		"./usr/share/doc/twinkad/docs/install.md":         "-rw-r--r--",
	})
	// The release itself must count as an upgrade.
	run(t, "dpkg", "--compare-versions", strings.TrimSpace(run(t, "dpkg-deb", "--field", deb, "Version")), "lt", "1.2.3")
}

func TestAnUnknownPlatformIsRefusedByName(t *testing.T) {
	if err := release([]string{"linux/amd64", "macos/arm64"}); err == nil || !strings.Contains(err.Error(), `"macos/arm64"`) {
		t.Errorf("got %v", err)
	}
}
