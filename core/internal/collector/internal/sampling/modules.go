package sampling

import (
	"cmp"
	"debug/elf"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sort"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"wavetap/core/internal/binaries/symbols"
	"wavetap/core/internal/binaries/unwind"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
)

const (
	keptFiles = 1024
	// keptUnloaded is how long a module is remembered for samples that are still being written.
	keptUnloaded = 2 * time.Second
)

// hostFile is an ELF file that some process has loaded. It is opened at once, because it may be deleted, but it is
// read only when a sample falls in it. The garbage collector closes it.
type hostFile struct {
	path         string
	unread       io.ReaderAt
	probe, agent bool          // The file is one of wavetap's own libraries.
	table        *unwind.Table // Both table and names are nil if the file could not be read.
	names        *symbols.File
	overhead     []wire.Extent // The probe's functions that call libraries only for wavetap's sake.
}

func overheadOf(probe *elf.File) (overhead []wire.Extent) {
	all, _ := probe.Symbols() // If the probe was stripped, those calls appear in the stacks.
	for _, s := range all {
		if s.Name == "with_vectors_saved" || s.Name == "call_enter" || s.Name == "call_exit" {
			overhead = append(overhead, wire.Extent{Start: s.Value, End: s.Value + s.Size})
		}
	}
	return overhead
}

func (f *hostFile) read() {
	if f.unread == nil {
		return
	}
	if parsed, err := elf.NewFile(f.unread); err == nil {
		f.table = unwind.NewTable(parsed)
		f.names = symbols.New(f.path, parsed, f.table)
		if f.probe {
			f.overhead = overheadOf(parsed)
		}
	}
	f.unread = nil
}

type fileIdentity struct {
	device, inode uint64
	modified      int64
}

// hostFiles lets processes share what has been read from the files that they all load.
type hostFiles map[fileIdentity]*hostFile

func (files hostFiles) open(pid int, path string, id fileIdentity) *hostFile {
	if f := files[id]; f != nil {
		return f
	}
	f := &hostFile{path: path, unread: openModule(pid, path, id)}
	f.probe, f.agent = strings.HasSuffix(path, "/libwavetap-probe.so"), strings.HasSuffix(path, "/libwavetap-agent.so")
	if len(files) == keptFiles {
		clear(files)
	}
	if f.unread != nil && id.inode != 0 {
		files[id] = f
	}
	return f
}

// openModule opens the very file that a process loaded. It returns nil if that was replaced or removed.
func openModule(pid int, path string, id fileIdentity) io.ReaderAt {
	if path == wire.VDSO {
		return ownVDSO()
	}
	process := fmt.Sprintf("/proc/%d/", pid)
	for _, candidate := range []string{strings.Replace(path, "/proc/self/", process, 1), process + "root" + path} {
		var s syscall.Stat_t
		if syscall.Stat(candidate, &s) == nil && id == (fileIdentity{s.Dev, s.Ino, s.Mtim.Nano()}) {
			if f, err := os.Open(candidate); err == nil {
				return f
			}
		}
	}
	return nil
}

// ownVDSO returns the collector's own vDSO, which is the same as that of any other process.
func ownVDSO() io.ReaderAt {
	const sysinfoHeader = 33 // AT_SYSINFO_EHDR
	entries, _ := unix.Auxv()
	for _, entry := range entries {
		if entry[0] == sysinfoHeader {
			if memory, err := os.Open("/proc/self/mem"); err == nil {
				return io.NewSectionReader(memory, int64(entry[1]), math.MaxInt32)
			}
		}
	}
	return nil
}

// A module is a file as one process has loaded it. Its image holds the trampolines of its function probes, if any.
type module struct {
	*hostFile
	extent, image wire.Extent
	bias          uint64
	mirrors       []wire.Mirror
	unloaded      int64
}

func holds(e wire.Extent, address uint64) bool { return e.Start <= address && address < e.End }

func (m *module) inOverhead(address uint64) bool {
	m.read()
	return slices.ContainsFunc(m.overhead, func(e wire.Extent) bool { return holds(e, address-m.bias) })
}

// modules is the map of a process's code.
type modules struct {
	loaded   []*module // By address.
	probed   []*module // The loaded modules that have an image.
	unloaded []*module // By time.
	latest   *module
}

func (m *modules) position(start uint64) (int, bool) {
	return slices.BinarySearchFunc(m.loaded, start, func(a *module, b uint64) int { return cmp.Compare(a.extent.Start, b) })
}

func (p *Process) loadModule(r *wire.Module, path string) {
	m := &p.modules
	m.latest = &module{
		hostFile: p.sampler.files.open(p.PID, path, fileIdentity{r.Device, r.Inode, r.Modified}),
		extent:   r.Extent, image: r.Image, bias: r.Bias,
	}
	at, _ := m.position(r.Extent.Start)
	m.loaded = slices.Insert(m.loaded, at, m.latest)
	if r.Image.End != 0 {
		m.probed = append(m.probed, m.latest)
	}
}

func (p *Process) addMirrors(_ *wire.Mirrors, text string) {
	latest := p.modules.latest
	for mirror, rest, ok := ring.Parse[wire.Mirror]([]byte(text)); ok && latest != nil; {
		latest.mirrors = append(latest.mirrors, *mirror)
		mirror, rest, ok = ring.Parse[wire.Mirror](rest)
	}
}

func (p *Process) unloadModule(r *wire.ModuleEnd, _ string) {
	m := &p.modules
	if at, found := m.position(r.Start); found {
		gone := m.loaded[at]
		gone.unloaded = r.Time
		m.unloaded = append(m.unloadedAfter(r.Time-int64(keptUnloaded)), gone)
		m.loaded = slices.Delete(m.loaded, at, at+1)
		m.probed = slices.DeleteFunc(m.probed, func(other *module) bool { return other == gone })
	}
}

func (m *modules) unloadedAfter(time int64) []*module {
	return m.unloaded[sort.Search(len(m.unloaded), func(i int) bool { return m.unloaded[i].unloaded > time }):]
}

// at returns the module whose file or image held an address at some time, or nil.
func (m *modules) at(address uint64, time int64) *module {
	for _, candidates := range [][]*module{m.unloadedAfter(time), m.probed} {
		for _, c := range candidates {
			if holds(c.extent, address) || holds(c.image, address) {
				return c
			}
		}
	}
	if after, _ := m.position(address + 1); after > 0 && holds(m.loaded[after-1].extent, address) {
		return m.loaded[after-1]
	}
	return nil
}
