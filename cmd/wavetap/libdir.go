package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// libraryDirectory returns the directory of this program, which holds its libraries too, by a path
// that LD_PRELOAD and HSA_TOOLS_LIB can express.
func libraryDirectory() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	dir := filepath.Dir(program)
	if !strings.ContainsAny(dir, " \t\n:$\"\\") {
		return dir, nil
	}
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0) // Stays open as long as this process lives.
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd), err
}
