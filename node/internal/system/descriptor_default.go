//go:build !windows

package system

// A descriptor is how package syscall names a socket.
type descriptor = int
