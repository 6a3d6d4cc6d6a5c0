package system

import "syscall"

// A descriptor is how package syscall names a socket.
type descriptor = syscall.Handle
