package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"time"
)

// archive packs the build in one folder, in the form that its system opens unaided.
func (b *build) archive() (file, error) {
	files := append([]file{b.command, b.licences}, b.manual...)
	if b.isLinux() {
		files = append(files, b.unit)
	}
	for _, shell := range slices.Sorted(maps.Keys(b.completions)) {
		script := b.completions[shell]
		files = append(files, script.as(path.Join("completions", shell, script.name)))
	}
	folder := fmt.Sprintf("twinkad_%s_%s_%s", b.version, b.os, b.arch)
	for i, f := range files {
		files[i] = f.as(path.Join(folder, f.name))
	}

	write, extension := writeTarball, ".tar.gz"
	if b.isWindows() {
		write, extension = writeZip, ".zip"
	}
	var packed bytes.Buffer
	err := write(&packed, files, b.time)
	return file{name: folder + extension, data: packed.Bytes()}, err
}

func writeTarball(w io.Writer, files []file, modified time.Time) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Size: int64(len(f.data)), Mode: int64(f.mode()), ModTime: modified}); err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func writeZip(w io.Writer, files []file, modified time.Time) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode())
		member, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := member.Write(f.data); err != nil {
			return err
		}
	}
	return archive.Close()
}
