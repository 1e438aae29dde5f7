// Package comgr turns instructions into text with ROCm's code object manager, if it is installed.
package comgr

import (
	"os"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// libraries lists where comgr may be, when WAVETAP_COMGR does not say.
var libraries = []string{
	"libamd_comgr.so.3", "/opt/rocm/lib/libamd_comgr.so.3",
	"libamd_comgr.so.2", "/opt/rocm/lib/libamd_comgr.so.2",
}

// library is the part of amd_comgr.h that disassembles. Its callbacks are made once, because a
// process can make only so many, and so they work on one instruction at a time.
type library struct {
	create      func(isa string, read, emit, annotate uintptr, info *uint64) int32
	disassemble func(info, address uint64, user uintptr, size *uint64) int32

	read, emit, annotate uintptr

	mutex sync.Mutex
	infos map[string]uint64 // By target; 0 for one that comgr does not know.
	code  []byte
	text  string
}

var installed = sync.OnceValue(func() *library {
	paths := libraries
	if path, set := os.LookupEnv("WAVETAP_COMGR"); set {
		paths = strings.FieldsFunc(path, func(r rune) bool { return r == os.PathListSeparator })
	}
	for _, path := range paths {
		if l := load(path); l != nil {
			return l
		}
	}
	return nil
})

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
	info := l.info(target)
	if info == 0 {
		return ""
	}
	var size uint64
	l.code, l.text = code, ""
	if l.disassemble(info, 0, 0, &size) != 0 || size != uint64(len(code)) {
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
