package collector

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

	"wavetap/core/internal/ring"
	"wavetap/core/internal/symbols"
	"wavetap/core/internal/unwind"
	"wavetap/core/internal/wire"
)

const (
	keptFiles = 1024
	// keptUnloaded is how long a module is remembered for samples that are still being written.
	keptUnloaded = 2 * time.Second
)

// hostFile is an ELF file that some process has loaded. It is opened at once, since it may be deleted,
// but read only if a sample falls in it. The garbage collector closes it.
type hostFile struct {
	path   string
	unread io.ReaderAt
	table  *unwind.Table // Nil if it could not be read; so are the names.
	names  *symbols.File
	chores []wire.Extent // Of the probe: the functions that call libraries for wavetap's sake alone.
}

func (f *hostFile) isProbe() bool { return strings.HasSuffix(f.path, "/libwavetap-probe.so") }

func choresOf(probe *elf.File) (chores []wire.Extent) {
	all, _ := probe.Symbols() // If it was stripped, their calls show.
	for _, s := range all {
		if s.Name == "with_vectors_saved" || s.Name == "call_enter" || s.Name == "call_exit" {
			chores = append(chores, wire.Extent{Start: s.Value, End: s.Value + s.Size})
		}
	}
	return chores
}

func (f *hostFile) read() {
	if f.unread == nil {
		return
	}
	if parsed, err := elf.NewFile(f.unread); err == nil {
		f.table = unwind.NewTable(parsed)
		f.names = symbols.New(f.path, parsed, f.table)
		if f.isProbe() {
			f.chores = choresOf(parsed)
		}
	}
	f.unread = nil
}

type fileIdentity struct {
	device, inode uint64
	modified      int64
}

// hostFiles lets processes share what was read of their files.
type hostFiles map[fileIdentity]*hostFile

func (files hostFiles) open(pid int, path string, id fileIdentity) *hostFile {
	if f := files[id]; f != nil {
		return f
	}
	f := &hostFile{path: path, unread: openModule(pid, path, id)}
	if len(files) == keptFiles {
		clear(files)
	}
	if f.unread != nil && id.inode != 0 {
		files[id] = f
	}
	return f
}

// openModule returns nil unless it finds the very file that was loaded.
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

// ownVDSO returns this process's copy, which is the same as any other's.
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

// module is a file in a process.
type module struct {
	*hostFile
	extent, image wire.Extent
	bias          uint64
	mirrors       []wire.Mirror
	probe, agent  bool
	unloaded      int64
}

func holds(e wire.Extent, address uint64) bool { return e.Start <= address && address < e.End }

func (m *module) inChore(address uint64) bool {
	m.read()
	return slices.ContainsFunc(m.chores, func(e wire.Extent) bool { return holds(e, address-m.bias) })
}

// modules is the map of a process's code.
type modules struct {
	loaded   []*module // By address.
	probed   []*module // Those of them that have an image.
	unloaded []*module // By time.
	latest   *module
}

func (m *modules) position(start uint64) (int, bool) {
	return slices.BinarySearchFunc(m.loaded, start, func(a *module, b uint64) int { return cmp.Compare(a.extent.Start, b) })
}

func (p *process) loadModule(r *wire.Module, path string) {
	m := &p.samples.modules
	m.latest = &module{
		hostFile: p.sampling.files.open(p.pid, path, fileIdentity{r.Device, r.Inode, r.Modified}),
		extent:   r.Extent, image: r.Image, bias: r.Bias,
		agent: strings.HasSuffix(path, "/libwavetap-agent.so"),
	}
	m.latest.probe = m.latest.isProbe()
	at, _ := m.position(r.Extent.Start)
	m.loaded = slices.Insert(m.loaded, at, m.latest)
	if r.Image.End != 0 {
		m.probed = append(m.probed, m.latest)
	}
}

func (p *process) addMirrors(_ *wire.Mirrors, text string) {
	latest := p.samples.modules.latest
	for mirror, rest, ok := ring.Parse[wire.Mirror]([]byte(text)); ok && latest != nil; {
		latest.mirrors = append(latest.mirrors, *mirror)
		mirror, rest, ok = ring.Parse[wire.Mirror](rest)
	}
}

func (p *process) unloadModule(r *wire.ModuleEnd, _ string) {
	m := &p.samples.modules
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
