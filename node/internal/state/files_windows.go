package state

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

const errSharingViolation syscall.Errno = 32

// tryLock opens a file for this process alone, until it closes it or dies.
func tryLock(path string) (io.Closer, error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := syscall.CreateFile(name, syscall.GENERIC_WRITE, 0, nil, syscall.OPEN_ALWAYS, syscall.FILE_ATTRIBUTE_NORMAL, 0)
	if errors.Is(err, errSharingViolation) {
		return nil, errInUse
	}
	if err != nil {
		return nil, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// rename outwaits readers, since Windows does not replace a file that is open.
func rename(from, to string) error {
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := os.Rename(from, to)
		busy := errors.Is(err, errSharingViolation) || errors.Is(err, syscall.ERROR_ACCESS_DENIED)
		if !busy || time.Since(began) > time.Second {
			return err
		}
	}
}

// syncDir does nothing: Windows cannot sync a folder, and NTFS journals names.
func syncDir(string) error { return nil }
