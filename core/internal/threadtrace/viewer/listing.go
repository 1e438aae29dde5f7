package viewer

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"wavetap/core/internal/amd/kernelname"
	"wavetap/core/internal/threadtrace/internal/amdgcn"
	"wavetap/core/internal/threadtrace/internal/program"
)

// A listing is the code that the viewer shows: each function that a wave reached, under its name.
type listing struct {
	code  *program.Program
	lines []codeLine
	byPC  map[program.PC]int
}

type codeLine struct {
	pc           program.PC
	text, source string

	hits, duration, stall int64
	idle                  int64 // The cycles between the end of the previous instruction and the start of this one.
	counters              counterUse
}

// lineOf returns the index of the line of a pc that the decoder has followed.
func (l *listing) lineOf(at program.PC, family amdgcn.Family) int {
	if _, listed := l.byPC[at]; !listed {
		l.addFunctionAround(at, family)
	}
	if _, listed := l.byPC[at]; !listed {
		l.add(at, family)
	}
	return l.byPC[at]
}

func (l *listing) addFunctionAround(at program.PC, family amdgcn.Family) {
	o, address, _ := l.code.Locate(at)
	f, found := o.FunctionAt(address)
	start := program.PC{Object: at.Object, Address: at.Address - address + f.Address}
	if _, listed := l.byPC[start]; listed || !found {
		return
	}
	demangled := kernelname.Demangled(f.Name)
	if demangled == f.Name { // rocprofv3 leaves the demangled name of a C function empty.
		demangled = ""
	}
	l.lines = append(l.lines, codeLine{pc: start, text: "; " + f.Name, source: demangled})
	for offset := uint64(0); offset < max(f.Size, 1); {
		size := uint64(family.Decode(o.Code(f.Address + offset)).Size)
		if size == 0 {
			break
		}
		l.add(program.PC{Object: start.Object, Address: start.Address + offset}, family)
		offset += size
	}
}

func (l *listing) add(at program.PC, family amdgcn.Family) {
	text := l.code.Assembly(at, family)
	if o, address, err := l.code.Locate(at); text == "" && err == nil {
		code := o.Code(address)
		text = ".byte " + strings.ReplaceAll(fmt.Sprintf("% #x", code[:family.Decode(code).Size]), " ", ", ")
	}
	if len(l.lines) == 0 { // Line 0 also stands for unknown addresses, so it must be no instruction.
		l.lines = append(l.lines, codeLine{text: "; code without a symbol"})
	}
	l.byPC[at] = len(l.lines)
	l.lines = append(l.lines, codeLine{pc: at, text: text, counters: counterUseOf(text, family)})
}

// findSources gives the instructions their source lines, and returns the files that those are in.
func (l *listing) findSources() (files []string) {
	pcs := slices.Collect(maps.Keys(l.byPC))
	for i, source := range l.code.Sources(pcs) {
		l.lines[l.byPC[pcs[i]]].source = source
		if source != "" {
			files = append(files, source[:strings.LastIndexByte(source, ':')])
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// statistics returns rocprofv3's CSV file, which quotes all text and no number.
func (l *listing) statistics() []byte {
	quoted := func(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }
	b := bytes.NewBufferString(
		`"CodeObj","Vaddr","Instruction","Hitcount","Latency","Stall","Idle","Source"` + "\n")
	for _, c := range slices.SortedStableFunc(slices.Values(l.lines), func(a, b codeLine) int {
		return a.pc.Compare(b.pc)
	}) {
		if c.pc == (program.PC{}) {
			continue
		}
		fmt.Fprintf(b, "%d,%d,%s,%d,%d,%d,%d,%s\n",
			c.pc.Object, c.pc.Address, quoted(c.text), c.hits, c.duration, c.stall, c.idle, quoted(c.source))
	}
	return b.Bytes()
}

func (l *listing) document() document {
	rows := make([][]any, len(l.lines))
	for i, c := range l.lines {
		rows[i] = []any{c.text, 0, i, c.source, c.pc.Object, c.pc.Address, c.hits, c.duration, c.stall, c.idle}
	}
	return document{
		"code": rows, "version": viewerVersion,
		"header": "ISA, _, LineNumber, Source, Codeobj, Vaddr, Hit, Latency, Stall, Idle",
	}
}

// kernelName returns the name of the function at an entry, or else its address.
func (l *listing) kernelName(entry program.PC) string {
	return cmp.Or(l.code.Symbol(entry), fmt.Sprintf("%d / %#x", entry.Object, entry.Address))
}
