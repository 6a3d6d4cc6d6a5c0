package main

import (
	"io/fs"
	"os"
	"path/filepath"
)

// A file is one that a release holds or consists of. Its name has forward slashes.
type file struct {
	name       string
	data       []byte
	executable bool
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

func (f file) as(name string) file {
	f.name = name
	return f
}

func (f file) writeUnder(folder string) error {
	path := filepath.Join(folder, f.name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, f.data, f.mode()); err != nil {
		return err
	}
	return os.Chmod(path, f.mode()) // whatever the umask
}

// readFiles returns the files in folder that match each pattern in turn.
func readFiles(folder fs.FS, patterns ...string) (files []file, err error) {
	for _, pattern := range patterns {
		names, err := fs.Glob(folder, pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			data, err := fs.ReadFile(folder, name)
			if err != nil {
				return nil, err
			}
			files = append(files, file{name: name, data: data})
		}
	}
	return files, nil
}
