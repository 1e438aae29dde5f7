package collector

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/wire"
)

const (
	searchInterval = 20 * time.Millisecond
	searchShare    = 200 // The time between searches is at least this many times as long as a search takes.
	maxUnprobed    = 16  // The most programs that are reported.
)

var (
	probeName   = []byte("libwavetap-probe.so")
	rocmLibrary = regexp.MustCompile(`/lib(hsa-runtime64|amdhip64|roctx64|rocprofiler-sdk-roctx)\b`)
	ownUser     = regexp.MustCompile(fmt.Sprintf(`\nUid:\s+\d+\s+%d\s`, os.Geteuid())) // It matches the effective user id.
)

// unprobed finds the command's descendants that have no probe, and so cannot report that they are not recorded. The
// probe follows programs that libc starts, but not a setuid program or a raw system call that empties the
// environment.
type unprobed struct {
	next     time.Time
	examined map[int]string  // The executable of each process that need not be examined again.
	causes   map[string]bool // Each message maps to true if it is a loss, and to false if it is only a note.
}

func (u *unprobed) search(command int) {
	began := time.Now()
	if began.Before(u.next) {
		return
	}
	examined := map[int]string{}
	for pids := []int{command}; len(pids) > 0; pids = append(pids[1:], childrenOf(pids[0])...) {
		executable, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pids[0])) // It is empty for another user's process.
		if before, seen := u.examined[pids[0]]; seen && before == executable || u.examine(pids[0]) {
			examined[pids[0]] = executable
		}
	}
	u.examined, u.next = examined, time.Now().Add(max(searchInterval, searchShare*time.Since(began)))
}

func childrenOf(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, path := range lists {
		text, _ := os.ReadFile(path) // The thread may have ended.
		for word := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(word)
			children = append(children, child)
		}
	}
	return children
}

// examine looks for the probe in a process, and reports whether the answer is final. It is not final for a process
// that may still load ROCm.
func (u *unprobed) examine(pid int) bool {
	read := func(name string) ([]byte, error) { return os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) }
	mapped, err := read("maps")
	if bytes.Contains(mapped, probeName) {
		return true
	}
	name, _ := read("comm")
	name = bytes.TrimSpace(name)
	if errors.Is(err, fs.ErrPermission) {
		if status, _ := read("status"); bytes.Contains(status, []byte("\nUid:")) && !ownUser.Match(status) {
			u.add(false, "%s ran as another user, so neither it nor what it started is recorded; put `wavetap run` after it", name)
		}
		return true
	}
	if !rocmLibrary.Match(mapped) {
		return false
	}
	env, _ := read("environ")
	leftOut := bytes.Contains(env, []byte(wire.Variable+"=\x00"))
	hsaLoadsProbe := bytes.Contains(env, []byte(wire.Variable+"=")) && bytes.Contains(env, probeName)
	// Reading maps again rules out a process that has ended or called exec, whose environment reads as empty.
	if again, _ := read("maps"); !leftOut && !hsaLoadsProbe && rocmLibrary.Match(again) && !bytes.Contains(again, probeName) {
		u.add(true, "%s is not recorded: a static or Go program started it without wavetap's variables; "+
			"have that pass its environment on, or put `wavetap run` after it", name)
	}
	return true
}

func (u *unprobed) add(lost bool, format string, name []byte) {
	if len(u.causes) < maxUnprobed {
		u.causes[fmt.Sprintf(format, bytes.ToValidUTF8(name, []byte("?")))] = lost
	}
}

// report records the findings as losses of the command's process, or as notes.
func (u *unprobed) report(command *tracee.Process) {
	for cause, lost := range u.causes {
		if lost {
			command.LoseAll(tracee.WorkKinds, cause)
		} else {
			command.Out.Note(cause)
		}
	}
}
