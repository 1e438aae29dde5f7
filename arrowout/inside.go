package arrowout

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// openInside opens one of a trace's files. A trace may come from anyone, so a link is not followed, and
// a pipe or device is not read.
func openInside(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err == nil {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			return f, nil
		}
		f.Close()
	} else if !errors.Is(err, unix.ELOOP) {
		return nil, err
	}
	return nil, fmt.Errorf("%s is a link or a special file, which a trace may not hold; "+
		"if you trust it, copy the trace with `cp -rL`", path)
}
