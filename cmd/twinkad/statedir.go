package main

import (
	"os"
	"path/filepath"
	"runtime"
)

// defaultStateDir is where this system keeps a user's state, or "" for a user
// who has no such place.
func defaultStateDir() string {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "twinkad")
	}
	home, _ := os.UserHomeDir() // "" if there is none
	base, below := home, ".local/state"
	switch runtime.GOOS {
	case "darwin":
		below = "Library/Application Support"
	case "windows":
		base, below = os.Getenv("LocalAppData"), ""
	}
	// Service accounts have homes such as /nonexistent, /dev/null and /.
	if info, err := os.Stat(base); err != nil || !info.IsDir() || base == "/" {
		return ""
	}
	return filepath.Join(base, below, "twinkad")
}
