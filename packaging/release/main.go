// Release builds twinkad's archives, Debian packages and their checksums into
// dist/. Run it at the top of a clone, for every platform or those named:
//
//	go run ./packaging/release [OS/ARCH...]
//
// The same commit and tools give the same bytes.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const outputFolder = "dist"

func main() {
	log.SetFlags(0)
	log.SetPrefix("release: ")
	if err := release(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func release(names []string) error {
	platforms, err := choosePlatforms(names)
	if err != nil {
		return err
	}
	if _, err := os.Stat(commandPackage); err != nil {
		return fmt.Errorf("run this at the top of a clone: %w", err)
	}
	if _, err := exec.LookPath("dpkg-deb"); err != nil && slices.ContainsFunc(platforms, platform.isLinux) {
		return errors.New("the Linux packages need dpkg-deb, which is part of dpkg")
	}
	if err := os.MkdirAll(outputFolder, 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, p := range platforms {
		products, err := productsFor(p)
		if err != nil {
			return fmt.Errorf("%v: %w", p, err)
		}
		for _, product := range products {
			if err := publish(product); err != nil {
				return err
			}
			fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(product.data), product.name)
		}
	}
	return publish(file{name: "SHA256SUMS", data: sums.Bytes()})
}

func productsFor(p platform) ([]file, error) {
	b, err := newBuild(p)
	if err != nil {
		return nil, err
	}
	archive, err := b.archive()
	if err != nil || !p.isLinux() {
		return []file{archive}, err
	}
	deb, err := b.debianPackage()
	return []file{archive, deb}, err
}

func publish(product file) error {
	if err := product.writeUnder(outputFolder); err != nil {
		return err
	}
	fmt.Println(filepath.Join(outputFolder, product.name))
	return nil
}
