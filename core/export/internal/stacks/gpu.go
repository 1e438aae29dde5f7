package stacks

import (
	"cmp"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/export/internal/run"
)

// ofGPU returns the GPU's time as stacks of ranges, a Python line, an operator, and a kernel or a direction of copies.
// It returns none unless some work has a line.
func ofGPU(p *run.Process) (stacks []*stack) {
	if !hasLines(p) {
		return nil
	}
	known := map[string]*stack{}
	add := func(ranges []string, line, operator arrowout.Maybe[string], name string, duration int64) {
		names := slices.DeleteFunc(append(slices.Clone(ranges), line.Value, operator.Value, name), func(s string) bool { return s == "" })
		key := strings.Join(names, "\x00")
		if known[key] == nil {
			known[key] = &stack{names: names}
			stacks = append(stacks, known[key])
		}
		known[key].count++
		known[key].wall += duration
	}
	for d := range p.Dispatches() {
		add(d.Row.Range, d.Row.Line, d.Row.Operator, cmp.Or(d.Row.Name.Value, "[unknown]"), d.Row.Duration.Value)
	}
	for c := range p.Copies() {
		add(c.Row.Range, c.Row.Line, c.Row.Operator, cmp.Or(c.Row.Direction, "[copy]"), c.Row.Duration.Value)
	}
	return stacks
}

func hasLines(p *run.Process) bool {
	for d := range p.Dispatches() {
		if d.Row.Line.Valid {
			return true
		}
	}
	for c := range p.Copies() {
		if c.Row.Line.Valid {
			return true
		}
	}
	return false
}
