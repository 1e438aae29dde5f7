package object

import (
	"debug/dwarf"
	"fmt"
	"slices"
)

// Lines returns FILE:LINE for those of the addresses that readable debug information has a line for.
func (o *Object) Lines(addresses []uint64) (lines map[uint64]string) {
	addresses, lines = slices.Sorted(slices.Values(addresses)), map[uint64]string{}
	defer func() { _ = recover() }() // Package dwarf does not promise to survive malformed files.
	data, err := o.file.DWARF()
	if err != nil {
		return lines
	}
	for units := data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if unit == nil || err != nil {
			return lines
		}
		if table, _ := data.LineReader(unit); table != nil {
			fillLines(table, addresses, lines)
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
