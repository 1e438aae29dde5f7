// Package standby finds the trees of processes that stand by or are being recorded, and opens windows on them.
// wire/standby.go describes the sockets. It serves package record and wavetap's own command, and is no part of the Go API.
package standby

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"wavetap/core/internal/protocol/wire"
)

// A Process listens at one of a tree's sockets.
type Process struct {
	PID, UID int
	socket   string
}

// A Tree is the processes under one `wavetap run`, or a Python process that was armed.
type Tree struct {
	ID      uint64
	Root    Process   // Its PID is 0 if Python armed the process, or if `wavetap run` has ended.
	Members []Process // Those that can record a window, by PID.
}

// Head returns the process by which the tree is known.
func (t Tree) Head() Process {
	if t.Root.PID != 0 {
		return t.Root
	}
	return t.Members[0]
}

// Allowed reports whether this user may attach to the tree.
func (t Tree) Allowed() bool { return os.Geteuid() == 0 || t.Head().UID == os.Geteuid() }

func socketName(prefix string, tree, number uint64) string {
	return fmt.Sprintf("@%s%016x-%x", prefix, tree, number)
}

var listed = regexp.MustCompile(`(?m) (@(` + wire.MemberPrefix + `|` + wire.RootPrefix + `)([0-9a-f]{16})-[0-9a-f]+)$`)

// List returns the trees of every user in this network namespace, by the PID of their heads.
func List() ([]Tree, error) {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, fmt.Errorf("cannot list the processes that stand by: %w; mount /proc", err)
	}
	trees, seen := map[uint64]Tree{}, map[string]bool{}
	for _, match := range listed.FindAllStringSubmatch(string(table), -1) {
		if seen[match[1]] {
			continue
		}
		seen[match[1]] = true
		id, _ := strconv.ParseUint(match[3], 16, 64) // The expression admits only such numbers.
		c, p, err := dial(match[1])
		if err != nil {
			continue
		}
		c.Close()
		t := trees[id]
		switch t.ID = id; {
		case p.PID == 0: // It is in another PID namespace.
			continue
		case match[2] == wire.RootPrefix:
			t.Root = p
		default:
			t.Members = append(t.Members, p)
			slices.SortFunc(t.Members, func(a, b Process) int { return a.PID - b.PID })
		}
		trees[id] = t
	}
	return slices.SortedFunc(maps.Values(trees), func(a, b Tree) int { return a.Head().PID - b.Head().PID }), nil
}

func dial(socket string) (*net.UnixConn, Process, error) {
	c, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, Process{}, err
	}
	p := peerOf(c)
	p.socket = socket
	return c, p, nil
}

// peerOf returns who is at the other end, according to Linux. The user is -1 if that is not known.
func peerOf(c *net.UnixConn) Process {
	p := Process{UID: -1}
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				p.PID, p.UID = int(peer.Pid), int(peer.Uid)
			}
		})
	}
	return p
}

// Find returns the tree that a process belongs to, if this user may attach to it.
func Find(pid int) (Tree, error) {
	trees, err := List()
	if err != nil {
		return Tree{}, err
	}
	if pid <= 0 || errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return Tree{}, fmt.Errorf("there is no process %d; `wavetap status` lists those that stand by", pid)
	}
	at := slices.IndexFunc(trees, func(t Tree) bool {
		return slices.ContainsFunc(t.Members, func(p Process) bool { return p.PID == pid })
	})
	for _, ancestor := range lineage(pid) {
		if at < 0 {
			at = slices.IndexFunc(trees, func(t Tree) bool { return t.Root.PID == ancestor })
		}
	}
	if at < 0 {
		return Tree{}, unprepared(pid, trees)
	} else if t := trees[at]; !t.Allowed() {
		return Tree{}, fmt.Errorf("process %d belongs to %s; only that user, or root, may attach to it", pid, t.Head().User())
	}
	return trees[at], nil
}

func unprepared(pid int, trees []Tree) error {
	for _, t := range trees {
		if slices.Contains(lineage(t.Head().PID), pid) {
			return fmt.Errorf("process %d does not stand by itself, but has started process %d, which does; give that one, "+
				"and --all-ranks if it is one rank of a job", pid, t.Head().PID)
		}
	}
	own, _ := os.Readlink("/proc/self/ns/net")
	if theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid)); err == nil && theirs != own {
		return fmt.Errorf("process %d is in another network namespace; run wavetap in its container", pid)
	}
	return fmt.Errorf("process %d was not prepared; start the program with `wavetap run --standby -- COMMAND`, "+
		"or in Python call wavetap.arm() before it uses the GPU, and after any fork", pid)
}

var parentField = regexp.MustCompile(`\nPPid:\s+(\d+)`)

// lineage returns a process and its ancestors, nearest first.
func lineage(pid int) (all []int) {
	for pid > 0 {
		all = append(all, pid)
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may have ended.
		pid = 0
		if match := parentField.FindSubmatch(status); match != nil {
			pid, _ = strconv.Atoi(string(match[1]))
		}
	}
	return all
}

// User returns the name of the process's user.
func (p Process) User() string {
	name := ""
	if found, err := user.LookupId(strconv.Itoa(p.UID)); err == nil {
		name = found.Username
	}
	return "user " + cmp.Or(name, strconv.Itoa(p.UID))
}

// words returns a file of /proc that holds a list, or nothing if the process has ended.
func (p Process) words(file string) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID, file))
	return strings.Split(strings.TrimRight(string(text), "\x00"), "\x00")
}
