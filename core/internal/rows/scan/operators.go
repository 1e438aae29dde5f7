package scan

import "strings"

// OperatorsAt returns a function that names the PyTorch operator in which a thread made a call, or NoName. If ATen's
// operators called one another, the name begins with the one that the program called: "aten::item (aten::_local_scalar_dense)".
// The operators are read on first use.
func (r *Reader) OperatorsAt() func(Launch) Name {
	if !r.Has("operators") {
		return func(Launch) Name { return NoName }
	}
	var open *Ranges
	names := map[[2]Name]Name{}
	return func(l Launch) Name {
		if open == nil {
			open = r.readOperators()
		}
		var inner, outer Name
		for i := range open.Around(l) {
			name := open.All[i].Name
			if inner == NoName {
				inner = name
			} else if !strings.HasPrefix(r.Text(name).Value, "aten::") {
				break
			}
			outer = name
		}
		if outer == inner {
			return inner
		}
		both := [2]Name{outer, inner}
		if names[both] == NoName {
			names[both] = r.Intern(r.Text(outer).Value + " (" + r.Text(inner).Value + ")")
		}
		return names[both]
	}
}

func (r *Reader) readOperators() *Ranges {
	var all []Range
	r.Lookup("operators", func(b *Batch) {
		process, tid, start, end, names := b.Ints("process"), b.Ints("tid"), b.Ints("start"), b.Ints("end"), b.Names("name")
		for _, row := range b.Rows {
			all = append(all, Range{Process: process[row], TID: tid[row], Interval: UntilEnd(start[row], end[row]), Name: names[row]})
		}
	})
	return NewRanges(all)
}
