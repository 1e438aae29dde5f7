// Package comgr turns instructions into text with ROCm's code object manager, if it is installed.
package comgr

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"wavetap/core/internal/amd/wheels"
)

// library is the part of amd_comgr.h that disassembles. A process can make only a limited number of
// callbacks, so they are made once and share the fields code and text, for one instruction at a time.
type library struct {
	create      func(isa string, read, emit, annotate uintptr, info *uint64) int32
	disassemble func(info, address uint64, user uintptr, size *uint64) int32

	read, emit, annotate uintptr

	mutex sync.Mutex
	infos map[string]uint64 // By target; 0 for one that comgr does not know.
	code  []byte
	text  string
}

const noLoad = 4 // RTLD_NOLOAD

// installed returns the comgr that WAVETAP_COMGR names, or else the one that this process has loaded, or else
// the one that is likely to be newest. It returns nil if there is none.
var installed = sync.OnceValue(func() *library {
	if paths, set := os.LookupEnv("WAVETAP_COMGR"); set {
		return first(filepath.SplitList(paths))
	}
	const current, older, ofPyTorch = "libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"
	for _, name := range []string{current, older} { // A second comgr would abort the process, if both share an LLVM.
		if _, err := purego.Dlopen(name, purego.RTLD_LAZY|noLoad); err == nil {
			return load(name)
		}
	}
	system := []string{"", filepath.Join(cmp.Or(os.Getenv("ROCM_PATH"), "/opt/rocm"), "lib"), "/opt/rocm/lib"}
	// os.Args names the Python that wavetap runs in, or the one that it has just profiled.
	if l := first(join(wheels.Of(os.Args), current, ofPyTorch), join(system, current)); l != nil {
		return l
	}
	return first(join(wheels.Nearby(), current, ofPyTorch), join(system, older))
})

// join returns the path of each name in each directory. The directory "" is the loader's own search.
func join(directories []string, names ...string) (paths []string) {
	for _, directory := range directories {
		for _, name := range names {
			paths = append(paths, filepath.Join(directory, name))
		}
	}
	return paths
}

func first(paths ...[]string) *library {
	for _, path := range slices.Concat(paths...) {
		if l := load(path); l != nil {
			return l
		}
	}
	return nil
}

func load(path string) *library {
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return nil
	}
	l := &library{infos: map[string]uint64{}}
	for name, function := range map[string]any{
		"amd_comgr_create_disassembly_info": &l.create,
		"amd_comgr_disassemble_instruction": &l.disassemble,
	} {
		address, err := purego.Dlsym(handle, name)
		if err != nil {
			return nil
		}
		purego.RegisterFunc(function, address)
	}
	l.read = purego.NewCallback(func(from uint64, to *byte, size uint64) int {
		return copy(unsafe.Slice(to, size), l.code[min(from, uint64(len(l.code))):])
	})
	l.emit = purego.NewCallback(func(text *byte) { l.text = unix.BytePtrToString(text) })
	l.annotate = purego.NewCallback(func() {})
	return l
}

// Text returns the assembly of the one instruction that code holds. It returns "" if comgr is not
// installed, or does not know the target or the instruction.
func Text(target string, code []byte) string {
	l := installed()
	if l == nil {
		return ""
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var size uint64
	info := l.info(target)
	l.code, l.text = code, ""
	if info == 0 || l.disassemble(info, 0, 0, &size) != 0 || size != uint64(len(code)) {
		return ""
	}
	return strings.TrimSpace(l.text)
}

func (l *library) info(target string) uint64 {
	info, asked := l.infos[target]
	if !asked {
		if l.create("amdgcn-amd-amdhsa--"+target, l.read, l.emit, l.annotate, &info) != 0 {
			info = 0
		}
		l.infos[target] = info
	}
	return info
}
