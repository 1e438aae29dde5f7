package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const (
	programHeaderSize = 56
	sectionHeaderSize = 64
	sectionName       = ".wavetap"
)

// Edit replaces loaded bytes.
type Edit struct {
	Address uint64
	Code    []byte
}

// A piece is part of a file. What no piece covers is a hole.
type piece struct {
	offset uint64
	data   []byte
}

func decode[T any](data []byte, count int) []T {
	values := make([]T, count)
	_, _ = binary.Decode(data, binary.LittleEndian, values) // debug/elf has read the same bytes.
	return values
}

func encode(value any) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, value) // ELF's structures have fixed sizes.
	return data
}

func (f *File) header() elf.Header64 { return decode[elf.Header64](f.data, 1)[0] }

// SegmentAddress returns where Rewrite puts its segment: above the program headers, if they must move.
func (f *File) SegmentAddress() uint64 {
	if f.spareProgramHeader() >= 0 {
		return f.End()
	}
	address, _ := f.tablePlace()
	return address + roundUp(f.tableSize(), PageSize)
}

// Rewrite writes a copy of the file with the edits, and with a last, executable segment.
func (f *File) Rewrite(path string, edits []Edit, segment []byte) error {
	if err := f.checkOutput(path); err != nil {
		return err
	}
	header := f.header()
	programs := decode[elf.Prog64](f.data[header.Phoff:], len(f.Progs))
	data := slices.Clone(f.data)
	for _, e := range append(f.withoutShadowStack(), edits...) {
		at := slices.IndexFunc(f.Loads, func(p *elf.Prog) bool { return e.Address-p.Vaddr < p.Filesz })
		copy(data[e.Address-f.Loads[at].Vaddr+f.Loads[at].Off:], e.Code)
	}

	offset := roundUp(uint64(len(data)), PageSize)
	if spare := f.spareProgramHeader(); spare >= 0 {
		programs = slices.Delete(programs, spare, spare+1)
	} else {
		address, at := f.tablePlace()
		programs = withTable(programs, load(elf.PF_R, at, address, f.tableSize()))
		header.Phoff, offset = at, at+f.SegmentAddress()-address
	}
	added := load(elf.PF_R|elf.PF_X, offset, f.SegmentAddress(), uint64(len(segment)))
	programs = withLoad(programs, added)
	header.Phnum = uint16(len(programs))
	pieces := []piece{{0, data}, {header.Phoff, encode(programs)}, {offset, segment}}
	pieces = append(pieces, f.addSection(&header, added)...)
	if err := write(path, f.info.Mode().Perm()|0o200, append(pieces, piece{0, encode(header)})); err != nil {
		return fmt.Errorf("cannot write %s: %w; choose another place with -o", path, err)
	}
	return nil
}

func (f *File) checkOutput(path string) error {
	if info, err := os.Stat(path); err == nil && os.SameFile(info, f.info) {
		return fmt.Errorf("%s is the input file, which is never changed; give -o another name", path)
	} else if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; give -o the name of a file", path)
	}
	header := f.header()
	end := header.Shoff + uint64(len(f.Sections))*sectionHeaderSize
	for _, p := range f.Loads {
		end = max(end, p.Off+p.Filesz)
	}
	for _, s := range f.Sections {
		if s.Type != elf.SHT_NOBITS {
			end = max(end, s.Offset+s.FileSize)
		}
	}
	if end < uint64(len(f.data)) && len(bytes.TrimLeft(f.data[end:], "\x00")) > 0 {
		return fmt.Errorf("%s has data appended to it, which it might not find in a longer file; "+
			"leave out -o to patch it at launch", f.Path)
	}
	return nil
}

func load(flags elf.ProgFlag, offset, address, size uint64) elf.Prog64 {
	return elf.Prog64{
		Type: uint32(elf.PT_LOAD), Flags: uint32(flags), Off: offset, Vaddr: address, Paddr: address,
		Filesz: size, Memsz: size, Align: PageSize,
	}
}

// withLoad inserts a segment after the last that is loaded.
func withLoad(programs []elf.Prog64, added elf.Prog64) []elf.Prog64 {
	at := len(programs)
	for programs[at-1].Type != uint32(elf.PT_LOAD) {
		at--
	}
	return slices.Insert(programs, at, added)
}

// spareProgramHeader returns the index of one that says nothing new, or -1. Linkers describe the
// GNU properties twice: as a note, and as what the kernel and the loader read.
func (f *File) spareProgramHeader() int {
	return slices.IndexFunc(f.Progs, func(note *elf.Prog) bool {
		return note.Type == elf.PT_NULL || note.Type == elf.PT_NOTE && slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool {
			return p.Type == elf.PT_GNU_PROPERTY && p.Off == note.Off && p.Filesz == note.Filesz
		})
	})
}

// tableSize is that of the program headers with two more: for the new segment, and for themselves.
func (f *File) tableSize() uint64 { return uint64(len(f.Progs)+2) * programHeaderSize }

// tablePlace returns where program headers that must move go, in memory and in the file. Linux before
// 5.18 tells an executable that they are as far from its first segment in the one as in the other; so
// the file may get a hole as large as its .bss.
func (f *File) tablePlace() (address, offset uint64) {
	address, offset = f.End(), roundUp(uint64(len(f.data)), PageSize)
	if f.IsLibrary() {
		return address, offset
	}
	base := f.Loads[0].Vaddr - f.Loads[0].Off
	offset = max(offset, address-base)
	return base + offset, offset
}

// withTable adds the segment that holds the program headers.
func withTable(programs []elf.Prog64, table elf.Prog64) []elf.Prog64 {
	for i := range programs {
		if p := &programs[i]; p.Type == uint32(elf.PT_PHDR) {
			p.Off, p.Vaddr, p.Paddr, p.Filesz, p.Memsz = table.Off, table.Vaddr, table.Paddr, table.Filesz, table.Memsz
		}
	}
	return withLoad(programs, table)
}

// addSection describes the segment to tools that go by sections. The names and the table follow it.
func (f *File) addSection(header *elf.Header64, segment elf.Prog64) []piece {
	if header.Shstrndx == 0 || header.Shstrndx >= header.Shnum || header.Shnum >= uint16(elf.SHN_LORESERVE)-1 {
		return nil
	}
	sections := decode[elf.Section64](f.data[header.Shoff:], len(f.Sections))
	table := &sections[header.Shstrndx]
	names, _ := f.Sections[header.Shstrndx].Data() // debug/elf has read them.
	added := elf.Section64{
		Name: uint32(len(names)), Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR),
		Addr: segment.Vaddr, Off: segment.Off, Size: segment.Filesz, Addralign: PageSize,
	}
	names = append(names, sectionName+"\x00"...)
	table.Off, table.Size = segment.Off+segment.Filesz, uint64(len(names))
	header.Shoff, header.Shnum = roundUp(table.Off+table.Size, 8), header.Shnum+1
	return []piece{{table.Off, names}, {header.Shoff, encode(append(sections, added))}}
}

// withoutShadowStack withdraws the file's claim to work with shadow stacks, which a moved call breaks.
func (f *File) withoutShadowStack() []Edit {
	const (
		noteHeader  = 16
		x86Features = 0xc0000002 // GNU_PROPERTY_X86_FEATURE_1_AND
		shadowStack = 2
	)
	section := f.Section(".note.gnu.property")
	if section == nil {
		return nil
	}
	r := reader{data: f.Contents(section), address: section.Addr}
	for r.take(noteHeader); r.more(); {
		kind := r.fixed(4)
		if value := r.take(roundUp(r.fixed(4), 8)); kind == x86Features && value.more() {
			return []Edit{{value.address, []byte{value.data[0] &^ shadowStack}}}
		}
	}
	return nil
}

// write replaces a file whole or not at all.
func write(path string, mode os.FileMode, pieces []piece) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".wavetap-*")
	if err != nil {
		return errors.Unwrap(err)
	}
	defer os.Remove(file.Name())
	for _, p := range pieces {
		if err == nil {
			_, err = file.WriteAt(p.data, int64(p.offset))
		}
	}
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
