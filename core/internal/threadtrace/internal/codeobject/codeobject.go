// Package codeobject reads what a thread trace needs of an AMDGPU code object: its code, its kernels
// and its source lines.
package codeobject

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"wavetap/core/internal/threadtrace/internal/amdgcn"
)

// Object is a code object. It is safe for concurrent use, except for Lines.
type Object struct {
	Target string        // Such as gfx942; empty if the header names none that is known here.
	Family amdgcn.Family // 0 if Target is empty.
	size   int           // The size of its file in bytes.

	file      *elf.File
	debug     func() (*dwarf.Data, error)
	lines     map[uint64]string
	sections  []section
	functions []Function // By address.
	entries   map[uint64]bool
}

// Function is a kernel or a function that kernels call.
type Function struct {
	Name          string
	Address, Size uint64
}

type section struct {
	address uint64
	data    []byte
	code    bool
}

// targets holds the values of EF_AMDGPU_MACH, the low byte of e_flags.
var targets = map[byte]struct {
	name   string
	family amdgcn.Family
}{
	0x2c: {"gfx900", 9}, 0x2f: {"gfx906", 9}, 0x30: {"gfx908", 9}, 0x3f: {"gfx90a", 9},
	0x40: {"gfx940", 9}, 0x4b: {"gfx941", 9}, 0x4c: {"gfx942", 9}, 0x4f: {"gfx950", 9},
	0x33: {"gfx1010", 10}, 0x36: {"gfx1030", 10},
	0x41: {"gfx1100", 11}, 0x46: {"gfx1101", 11}, 0x47: {"gfx1102", 11}, 0x44: {"gfx1103", 11},
	0x43: {"gfx1150", 11}, 0x4a: {"gfx1151", 11}, 0x55: {"gfx1152", 11},
	0x48: {"gfx1200", 12}, 0x4e: {"gfx1201", 12},
}

const (
	flagsOffset = 48 // The offset of e_flags in Elf64_Ehdr.
	entryOffset = 16 // The offset of kernel_code_entry_byte_offset in a kernel descriptor.

	// Firmware that preloads a kernel's arguments starts it past the code that would load them.
	preloadPrologue = 256
)

// parse reads a code object. The result keeps referring to image.
func parse(image []byte) (o *Object, err error) {
	defer func() {
		if recover() != nil { // Package elf does not promise to survive malformed files.
			o, err = nil, errors.New("it is malformed")
		}
	}()
	f, err := elf.NewFile(bytes.NewReader(image))
	if err != nil || f.Machine != elf.EM_AMDGPU || f.Class != elf.ELFCLASS64 {
		return nil, errors.New("it is no ELF file for an AMD GPU")
	}
	target := targets[image[flagsOffset]]
	o = &Object{Target: target.name, Family: target.family, file: f, entries: map[uint64]bool{}}
	o.size, o.debug, o.lines = len(image), sync.OnceValues(f.DWARF), map[uint64]string{}
	for _, s := range f.Sections {
		if s.Type != elf.SHT_PROGBITS || s.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		if size := uint64(len(image)); s.Offset > size || s.FileSize > size-s.Offset {
			return nil, errors.New("it is cut short")
		}
		data := image[s.Offset:][:s.FileSize]
		o.sections = append(o.sections, section{s.Addr, data, s.Flags&elf.SHF_EXECINSTR != 0})
	}
	o.readSymbols()
	slices.SortStableFunc(o.functions, func(a, b Function) int { return cmp.Compare(a.Address, b.Address) })
	return o, nil
}

func (o *Object) readSymbols() {
	symbols, err := o.file.Symbols()
	if err != nil {
		symbols, _ = o.file.DynamicSymbols() // Code can be followed without any symbols.
	}
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			o.functions = append(o.functions, Function{s.Name, s.Value, s.Size})
		} else if strings.HasSuffix(s.Name, ".kd") {
			if offset := o.bytesAt(s.Value+entryOffset, false); len(offset) >= 8 {
				o.entries[s.Value+binary.LittleEndian.Uint64(offset)] = true
			}
		}
	}
}

// Code returns the code from a virtual address to the end of its section, or nil.
func (o *Object) Code(address uint64) []byte { return o.bytesAt(address, true) }

func (o *Object) bytesAt(address uint64, code bool) []byte {
	for _, s := range o.sections {
		if (s.code || !code) && address-s.address < uint64(len(s.data)) {
			return s.data[address-s.address:]
		}
	}
	return nil
}

// FunctionAt returns the function that holds a virtual address. A function that is written in assembly may
// have no size, and is then taken to end where the next begins.
func (o *Object) FunctionAt(address uint64) (f Function, found bool) {
	i, exact := slices.BinarySearchFunc(o.functions, address, func(f Function, address uint64) int {
		return cmp.Compare(f.Address, address)
	})
	if !exact {
		i--
	}
	if i < 0 || o.functions[i].Size > 0 && address-o.functions[i].Address >= o.functions[i].Size {
		return Function{}, false
	}
	return o.functions[i], true
}

// CheckEntry returns an error if the object lists its kernels and none starts at that address.
func (o *Object) CheckEntry(address uint64) error {
	if len(o.entries) == 0 || o.entries[address] || o.entries[address-preloadPrologue] {
		return nil
	}
	return fmt.Errorf("it has no kernel at %#x", address)
}
