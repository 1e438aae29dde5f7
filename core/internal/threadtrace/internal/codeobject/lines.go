package codeobject

import (
	"debug/dwarf"
	"fmt"
	"slices"
)

// Lines returns FILE:LINE by address, or "" where no readable debug information gives a line. The map belongs
// to the object, and also holds the answers to earlier calls.
func (o *Object) Lines(addresses []uint64) map[uint64]string {
	var fresh []uint64
	for _, address := range addresses {
		if _, sought := o.lines[address]; !sought {
			o.lines[address], fresh = "", append(fresh, address)
		}
	}
	if len(fresh) > 0 {
		slices.Sort(fresh)
		o.findLines(fresh)
	}
	return o.lines
}

func (o *Object) findLines(addresses []uint64) {
	defer func() { _ = recover() }() // Package dwarf does not promise to survive malformed files.
	data, err := o.debug()
	if err != nil {
		return
	}
	for units := data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if unit == nil || err != nil {
			return
		}
		if table, _ := data.LineReader(unit); table != nil {
			fillLines(table, addresses, o.lines)
		}
	}
}

func fillLines(table *dwarf.LineReader, addresses []uint64, lines map[uint64]string) {
	row := dwarf.LineEntry{EndSequence: true}
	for next := row; table.Next(&next) == nil; row = next {
		if row.EndSequence || row.File == nil || row.Line == 0 {
			continue
		}
		i, _ := slices.BinarySearch(addresses, row.Address)
		for line := ""; i < len(addresses) && addresses[i] < next.Address; i++ {
			if line == "" {
				line = fmt.Sprintf("%s:%d", row.File.Name, row.Line)
			}
			lines[addresses[i]] = line
		}
	}
}
