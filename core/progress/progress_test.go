package progress

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// terminal makes stderr a terminal, and returns its other side.
func terminal(t *testing.T) *bufio.Reader {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	redirect(t, fmt.Sprint("/dev/pts/", number))
	t.Cleanup(func() { master.Close() })
	t.Setenv("TERM", "xterm")
	return bufio.NewReader(master)
}

func redirect(t *testing.T, path string) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOCTTY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	stderr := os.Stderr
	os.Stderr = f
	t.Cleanup(func() {
		os.Stderr = stderr
		f.Close()
	})
}

func TestATerminalShowsTheLatestJobAndIsWipedAfterIt(t *testing.T) {
	screen := terminal(t)
	outer, inner := Start("exporting", 0), Start("importing", 200)
	inner.Add(50)
	await := func(pattern string) {
		for line := ""; !strings.Contains(line, pattern); {
			var err error
			if line, err = screen.ReadString('\r'); err != nil {
				t.Fatal(err)
			}
		}
	}
	await(", 25%")
	inner.Stop()
	written, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil || written.Truncate(3<<20) != nil {
		t.Fatal("no file to watch:", err)
	}
	defer written.Close()
	Watch(written)
	await(" s, 3 MiB written")
	outer.Stop()
	fmt.Fprint(os.Stderr, "$")
	if rest, _ := screen.ReadString('$'); !strings.HasSuffix(rest, wipe+"$") {
		t.Errorf("the screen ends with %q", rest)
	}
}

func TestAFileGetsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	redirect(t, path)
	m := Start("importing", 1)
	m.draw()
	m.Stop()
	if text, err := os.ReadFile(path); len(text) > 0 || err != nil {
		t.Errorf("it got %q (%v)", text, err)
	}
}
