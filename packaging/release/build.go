package main

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const commandPackage = "./cmd/twinkad"

// A build is the command for one platform, and all that ships with it.
type build struct {
	platform
	version string    // as --version prints it, less the "v"
	time    time.Time // of the commit, and so of every file

	command     file
	unit        file
	licences    file
	manual      []file          // named as in the clone, so that their links hold
	completions map[string]file // by shell
}

func newBuild(p platform) (b *build, err error) {
	b = &build{platform: p, unit: file{name: "packaging/twinkad.service"}}
	if err := b.compile(); err != nil {
		return nil, err
	}
	if b.unit.data, err = os.ReadFile(b.unit.name); err != nil {
		return nil, err
	}
	if b.manual, err = readFiles(os.DirFS("."), "README.md", "docs/*"); err != nil {
		return nil, err
	}
	if b.completions, err = completions(); err != nil {
		return nil, err
	}
	b.licences, err = licences(p)
	return b, err
}

func (b *build) compile() error {
	folder, err := os.MkdirTemp("", "twinkad-build")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	b.command = file{name: "twinkad", executable: true}
	if b.isWindows() {
		b.command.name += ".exe"
	}
	path := filepath.Join(folder, b.command.name)
	if _, err := b.goOutput("build", "-trimpath", "-buildvcs=auto", "-ldflags=-s -w", "-o", path, commandPackage); err != nil {
		return err
	}
	if b.command.data, err = os.ReadFile(path); err != nil {
		return err
	}
	return b.readStamp()
}

// readStamp takes the version from the command itself, so that no file's name
// can disagree with --version. Source without its Git history has neither
// version nor time.
func (b *build) readStamp() error {
	info, err := buildinfo.Read(bytes.NewReader(b.command.data))
	if err != nil {
		return err
	}
	b.version, b.time = "0.0.0-devel", time.Now()
	if version, stamped := strings.CutPrefix(info.Main.Version, "v"); stamped {
		b.version = version
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			b.time, err = time.Parse(time.RFC3339, setting.Value)
		}
	}
	return err
}

// completions returns the scripts under the names by which their shells load them.
func completions() (map[string]file, error) {
	host := platform{runtime.GOOS, runtime.GOARCH}
	scripts := map[string]file{}
	for shell, name := range map[string]string{"bash": "twinkad", "zsh": "_twinkad", "fish": "twinkad.fish"} {
		script, err := host.goOutput("run", "-trimpath", commandPackage, "completion", shell)
		if err != nil {
			return nil, err
		}
		scripts[shell] = file{name: name, data: script}
	}
	return scripts, nil
}

// licences joins our licence to those of all that is linked in, which ask to
// go wherever their code does.
func licences(p platform) (file, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{else}}Go {{context.GOROOT}}{{end}}"
	list, err := p.goOutput("list", "-deps", "-f", format, commandPackage)
	if err != nil {
		return file{}, err
	}
	folders := map[string]string{}
	for line := range strings.Lines(string(list)) {
		module, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		folders[module] = folder
	}
	text, err := os.ReadFile("LICENSE")
	if err != nil {
		return file{}, err
	}
	for _, module := range slices.Sorted(maps.Keys(folders)) {
		notices, err := readFiles(os.DirFS(folders[module]), "LICEN[CS]E*", "COPYING*", "NOTICE*")
		if err != nil {
			return file{}, err
		}
		if len(notices) == 0 {
			return file{}, fmt.Errorf("%s has no licence file in %s", module, folders[module])
		}
		for _, notice := range notices {
			text = fmt.Appendf(text, "\n\n==== %s: %s ====\n\n%s", module, notice.name, notice.data)
		}
	}
	return file{name: "LICENSE", data: text}, nil
}
