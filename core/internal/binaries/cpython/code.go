package cpython

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"

	"wavetap/core/internal/lazy"
	"wavetap/core/internal/protocol/wire"
)

// Code is what a code object says of its source. Only one goroutine at a time may call its methods.
type Code struct {
	Name, File string

	firstLine int
	table     []byte // co_linetable
	pairs     bool   // The table has the format of 3.10.
	places    map[int32]Place
}

// Place is an instruction as people read it.
type Place struct {
	Frame  string // Such as "Net.forward (model.py:12)".
	Source string // FILE:LINE with the whole path, or "" if the line is not known.
}

// newCode takes three objects as CPython stores them. Each may be cut short.
func newCode(l *wire.PythonLayout, firstLine uint32, name, file, table []byte) *Code {
	return &Code{
		Name: decodeStr(l, name), File: decodeStr(l, file), firstLine: int(firstLine),
		table: bytes.Clone(contents(table, wire.PyBytesData, 1)), pairs: l.Minor == 10, places: map[int32]Place{},
	}
}

// contents returns the items of a str or a bytes.
func contents(object []byte, start, width int) []byte {
	if len(object) < start || width == 0 {
		return nil
	}
	count := min(binary.LittleEndian.Uint64(object[wire.PyObjectLength:]), uint64((len(object)-start)/width))
	return object[start:][:int(count)*width]
}

// strShape returns where the characters of a str with that state begin, and the bytes of each.
func strShape(l *wire.PythonLayout, state uint64) (start, width int) {
	if state&wire.PyStrASCII != 0 {
		return int(l.ASCII), 1
	}
	return int(l.Wide), int(state >> 2 & 7)
}

func decodeStr(l *wire.PythonLayout, object []byte) string {
	if len(object) <= wire.PyStrState {
		return "?" // It is an instance of a subclass of str, whose characters are elsewhere.
	}
	start, width := strShape(l, uint64(object[wire.PyStrState]))
	var text strings.Builder
	for rest := contents(object, max(start, wire.PyStrState), width); len(rest) > 0; rest = rest[width:] {
		var character [4]byte
		copy(character[:], rest[:width])
		text.WriteRune(rune(binary.LittleEndian.Uint32(character[:])))
	}
	return text.String()
}

// Shim reports whether this is the code that CPython puts below an `__init__`, from 3.13, to check what that returns.
func (c *Code) Shim() bool { return c.File == "__init__" && c.firstLine == 0 }

// directory matches the part of a path that a frame's name leaves out: that before a package, or else all directories.
var directory = lazy.Regexp(`^(?s:.*/(site|dist)-packages/|.*/lib(64)?/python3\.\d+/|[^<].*/|/)`)

// At describes the instruction at an offset in bytes.
func (c *Code) At(offset int32) Place {
	place, known := c.places[offset]
	if !known {
		file := c.File[len(directory().FindString(c.File)):]
		if line := c.line(int(offset)); line > 0 {
			file, place.Source = fmt.Sprint(file, ":", line), fmt.Sprint(c.File, ":", line)
		}
		place.Frame = fmt.Sprintf("%s (%s)", c.Name, file)
		c.places[offset] = place
	}
	return place
}

// line returns the line of an instruction, or 0 if the table ends before it. An instruction that has no line of its
// own gets that of the one before. CPython describes the formats in Objects/lnotab_notes.txt and, from 3.11, in
// Objects/locations.md and InternalDocs/code_objects.md.
func (c *Code) line(offset int) int {
	line, end, table := c.firstLine, 0, c.table
	for end <= offset {
		var size, step int
		switch {
		case c.pairs && len(table) >= 2:
			const noLine = -128
			if size, step, table = int(table[0]), int(int8(table[1])), table[2:]; step == noLine {
				step = 0
			}
		case !c.pairs && len(table) >= 1:
			size, step, table = location(table)
		default:
			return 0
		}
		line, end = line+step, end+size
	}
	return max(line, c.firstLine) // A module begins with an instruction on line 0.
}

// location reads one entry of a table of locations: the bytes of code that it covers, and the change of the line.
func location(table []byte) (size, step int, rest []byte) {
	const oneLine, noColumns, long = 10, 13, 14
	size, rest = 2*(int(table[0]&7)+1), table[1:]
	switch form := int(table[0] >> 3 & 15); {
	case form == noColumns || form == long:
		for i := 0; i < min(len(rest), 6) && (i == 0 || rest[i-1]&64 != 0); i++ {
			step |= int(rest[i]&63) << (6 * i)
		}
		step = (step >> 1) * (1 - 2*(step&1)) // The lowest bit is the sign.
	case form >= oneLine && form < noColumns:
		step = form - oneLine
	}
	for len(rest) > 0 && rest[0] < 128 { // Only the first byte of an entry has its top bit set.
		rest = rest[1:]
	}
	return size, step, rest
}
