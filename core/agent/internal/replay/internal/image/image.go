// Package image reads what a replay must know of a loaded code object: its writable memory, and its kernels' arguments.
// LLVM's AMDGPUUsage describes the format.
package image

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"wavetap/core/agent/internal/hsa"
)

// An Image describes a code object.
type Image struct {
	Writable []hsa.Extent       // Its segments that hold variables, as offsets from where it is loaded.
	Kernels  map[string]*Kernel // By the symbol of the descriptor.
}

// A Kernel is an entry of amdhsa.kernels.
type Kernel struct {
	Symbol        string     `msgpack:".symbol"`
	Arguments     []Argument `msgpack:".args"`
	ArgumentBytes uint32     `msgpack:".kernarg_segment_size"` // The descriptor, which HSA goes by, may leave it 0.
}

// An Argument is one that the program passes, or a hidden one that the runtime adds.
type Argument struct {
	Offset int    `msgpack:".offset"`
	Size   int    `msgpack:".size"`
	Kind   string `msgpack:".value_kind"`
	Space  string `msgpack:".address_space"`
}

// ErrUnreadable is the only error of Read.
var ErrUnreadable = errors.New("its code object has no metadata that wavetap can read")

// Read takes a code object as it is loaded, where its first segment begins with the file's headers.
func Read(loaded []byte) (*Image, error) {
	var header elf.Header64
	_, err := binary.Decode(loaded, binary.LittleEndian, &header)
	if err != nil || !strings.HasPrefix(string(header.Ident[:]), elf.ELFMAG) {
		return nil, ErrUnreadable
	}
	segments := make([]elf.Prog64, header.Phnum)
	if _, err := binary.Decode(part(loaded, header.Phoff, uint64(len(loaded))), binary.LittleEndian, segments); err != nil {
		return nil, ErrUnreadable
	}
	image := &Image{Kernels: map[string]*Kernel{}}
	for _, s := range segments {
		switch kind := elf.ProgType(s.Type); {
		case kind == elf.PT_LOAD && uint64(len(part(loaded, s.Vaddr, s.Memsz))) < s.Memsz:
			return nil, ErrUnreadable
		case kind == elf.PT_LOAD && elf.ProgFlag(s.Flags)&elf.PF_W != 0 && s.Memsz > 0:
			image.Writable = append(image.Writable, hsa.ExtentOf(uintptr(s.Vaddr), uintptr(s.Memsz)))
		case kind == elf.PT_NOTE:
			image.readNotes(part(loaded, s.Vaddr, s.Filesz))
		}
	}
	return image, nil
}

// part returns as much as there is of so many bytes at an offset.
func part(data []byte, offset, size uint64) []byte {
	data = data[min(offset, uint64(len(data))):]
	return data[:min(size, uint64(len(data)))]
}

// readNotes skips a note that it cannot decode, whose kernels are then unknown.
func (image *Image) readNotes(notes []byte) {
	const headerBytes, typeMetadata = 12, 32 // NT_AMDGPU_METADATA
	for len(notes) >= headerBytes {
		word := func(i int) uint64 { return uint64(binary.LittleEndian.Uint32(notes[4*i:])) }
		start := headerBytes + (word(0)+3)&^3
		if word(2) == typeMetadata {
			image.readMetadata(part(notes, start, word(1)))
		}
		notes = part(notes, start+(word(1)+3)&^3, uint64(len(notes)))
	}
}

func (image *Image) readMetadata(note []byte) {
	var metadata struct {
		Kernels []Kernel `msgpack:"amdhsa.kernels"`
	}
	if err := msgpack.Unmarshal(note, &metadata); err != nil {
		return
	}
	for i, k := range metadata.Kernels {
		image.Kernels[k.Symbol] = &metadata.Kernels[i]
	}
}

// Hidden returns the pointer that a dispatch's arguments have as a hidden argument of some kind, or 0.
func (k *Kernel) Hidden(kind string, arguments []byte) uintptr {
	var pointer [8]byte
	if i := slices.IndexFunc(k.Arguments, func(a Argument) bool { return a.Kind == kind }); i >= 0 {
		copy(pointer[:], part(arguments, uint64(k.Arguments[i].Offset), 8))
	}
	return uintptr(binary.LittleEndian.Uint64(pointer[:]))
}

// harmless are the kinds of hidden arguments that are unused, that kernels only read through, or that a replay watches.
var harmless = []string{"hidden_none", "hidden_queue_ptr", "hidden_hostcall_buffer"}

// Blank clears the bytes of a dispatch's arguments that cannot lead it to memory which it writes: padding, which holds
// whatever was there before; pointers to constant memory; and the harmless hidden arguments. Kernels that
// were written in assembly may list too few arguments, so what follows an argument of the program's is kept.
func (k *Kernel) Blank(arguments []byte) {
	end, hidden := 0, false
	blank := func(from, to int) { clear(part(arguments, uint64(from), uint64(max(0, to-from)))) }
	for _, a := range k.Arguments {
		blank(end, a.Offset)
		end, hidden = max(end, a.Offset+a.Size), strings.HasPrefix(a.Kind, "hidden_")
		if a.Space == "constant" || slices.Contains(harmless, a.Kind) {
			blank(a.Offset, a.Offset+a.Size)
		}
	}
	if hidden {
		blank(end, len(arguments))
	}
}
