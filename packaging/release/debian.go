package main

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

//go:embed debian
var maintainerScripts embed.FS

const controlFormat = `Package: twinkad
Version: %s
Architecture: %s
Maintainer: The twinkad authors
Installed-Size: %d
Section: net
Priority: optional
Description: BitTorrent Mainline DHT node
 Joins the public swarm, announces and looks up infohashes, and runs private
 networks that need no tracker. The service is off until it is enabled.
`

// debianVersion sorts as the semantic version does: to dpkg, only a tilde
// makes a version earlier than the one without it.
func (b *build) debianVersion() string { return strings.ReplaceAll(b.version, "-", "~") }

func (b *build) debianPackage() (file, error) {
	root, err := os.MkdirTemp("", "twinkad-deb")
	if err != nil {
		return file{}, err
	}
	defer os.RemoveAll(root)
	files := b.installedFiles()
	control, err := b.controlFiles(files)
	if err != nil {
		return file{}, err
	}
	tree, packed := filepath.Join(root, "tree"), filepath.Join(root, "package.deb")
	if err := writeTree(tree, append(files, control...)); err != nil {
		return file{}, err
	}
	// Ubuntu's default, zstd, is one that Debian 11 cannot read.
	pack := exec.Command("dpkg-deb", "--root-owner-group", "-Zxz", "--build", tree, packed)
	if _, err := output(pack, fmt.Sprint("SOURCE_DATE_EPOCH=", b.time.Unix())); err != nil {
		return file{}, err
	}
	data, err := os.ReadFile(packed)
	return file{name: fmt.Sprintf("twinkad_%s_%s.deb", b.debianVersion(), b.arch), data: data}, err
}

func (b *build) installedFiles() []file {
	const documents = "usr/share/doc/twinkad"
	files := []file{
		b.command.as("usr/bin/twinkad"),
		b.unit.as("usr/lib/systemd/system/twinkad.service"),
		// On an image's first boot, systemd enables every unit that no preset disables.
		{name: "usr/lib/systemd/system-preset/90-twinkad.preset", data: []byte("disable twinkad.service\n")},
		b.licences.as(path.Join(documents, "copyright")),
	}
	for _, page := range b.manual {
		files = append(files, page.as(path.Join(documents, page.name)))
	}
	folders := map[string]string{"bash": "bash-completion/completions", "zsh": "zsh/vendor-completions", "fish": "fish/vendor_completions.d"}
	for shell, script := range b.completions {
		files = append(files, script.as(path.Join("usr/share", folders[shell], script.name)))
	}
	return files
}

func (b *build) controlFiles(installed []file) ([]file, error) {
	files, err := readFiles(maintainerScripts, "debian/*")
	for i, script := range files {
		files[i] = file{name: path.Join("DEBIAN", path.Base(script.name)), data: script.data, executable: true}
	}
	kibibytes := 0
	for _, f := range installed {
		kibibytes += (len(f.data) + 1023) / 1024
	}
	return append(files, file{name: "DEBIAN/control", data: fmt.Appendf(nil, controlFormat, b.debianVersion(), b.arch, kibibytes)}), err
}

// writeTree leaves every folder open to all, since dpkg installs the modes that it finds.
func writeTree(root string, files []file) error {
	for _, f := range files {
		if err := f.writeUnder(root); err != nil {
			return err
		}
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o755)
	})
}
