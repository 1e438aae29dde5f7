package memory

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Host is a client's own memory, through the /proc/PID/mem that it opened.
type Host struct{ File *os.File }

// Read is the kernel's copy_from_user.
func (h Host) Read(address uint64, p []byte) error {
	if _, err := h.File.ReadAt(p, int64(address)); err != nil {
		return unix.EFAULT
	}
	return nil
}

// Write is the kernel's copy_to_user.
func (h Host) Write(address uint64, p []byte) error {
	if _, err := h.File.WriteAt(p, int64(address)); err != nil {
		return unix.EFAULT
	}
	return nil
}

// Alive reports whether the address space still exists. Once exit or exec has
// ended it, reads find the end of the file; until then they succeed or get EIO.
func (h Host) Alive() bool {
	_, err := h.File.ReadAt(make([]byte, 1), 0)
	return err == nil || errors.Is(err, unix.EIO)
}
