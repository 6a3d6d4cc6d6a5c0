package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
)

// A platform is named as Go names it. Debian has the same names for these processors.
type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

func (p platform) isLinux() bool   { return p.os == "linux" }
func (p platform) isWindows() bool { return p.os == "windows" }

// choosePlatforms returns those named, or all if none is.
func choosePlatforms(names []string) ([]platform, error) {
	var all []platform
	for _, system := range []string{"linux", "darwin", "windows", "freebsd"} {
		all = append(all, platform{system, "amd64"}, platform{system, "arm64"})
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(p platform) bool { return p.String() == name }) {
			return nil, fmt.Errorf("%q is not one of the platforms %v", name, all)
		}
	}
	return slices.DeleteFunc(all, func(p platform) bool { return len(names) > 0 && !slices.Contains(names, p.String()) }), nil
}

// goOutput runs the go command for p's oldest processors, whatever the caller's settings.
func (p platform) goOutput(args ...string) ([]byte, error) {
	return output(exec.Command("go", args...), "GOOS="+p.os, "GOARCH="+p.arch, "GOAMD64=v1", "GOARM64=v8.0", "CGO_ENABLED=0")
}

// output runs cmd with some more variables, and lets its complaints through.
func output(cmd *exec.Cmd, variables ...string) ([]byte, error) {
	cmd.Env, cmd.Stderr = append(os.Environ(), variables...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w", cmd, err)
	}
	return out, nil
}
