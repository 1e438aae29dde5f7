package counter

import (
	"fmt"
	"math"
	"slices"
)

// A Formula computes a number from totals: the values of counters, each summed over its instances, and the
// properties of a GPU. Traces keep those for every counter, whichever profiler recorded them.
type Formula struct {
	op       operation
	number   float64
	input    int        // For opRead: the position among the totals.
	operands []*Formula // For opName: the alternatives, the best first.
}

// A Compiler turns expressions into formulas for one target.
type Compiler struct {
	Target string              // Selects the built-in derived counters. With an unknown target there are none.
	Own    map[string][]string // Further names, each with its expressions, the best first.
	Inputs []string            // The names of the totals that the formulas so far read, by position.

	done map[string]*Formula
}

// Compile returns the formula of a name. A name that has no expression is read from the totals. So is a derived
// counter whose expression has no value, since a profiler may have recorded it without its terms.
// It panics if an expression in Own is faulty.
func (c *Compiler) Compile(name string) *Formula {
	if c.done[name] != nil {
		return c.done[name]
	}
	f := &Formula{op: opName}
	for _, expression := range c.Own[name] {
		t, err := parseExpression(expression)
		if err != nil {
			panic(fmt.Sprintf("%s: %v", name, err))
		}
		f.operands = append(f.operands, c.term(t))
	}
	if f.operands == nil {
		if def := Builtin().byName[name][c.Target]; def != nil && def.parsed != nil {
			f.operands = append(f.operands, c.term(def.parsed))
		}
		f.operands = append(f.operands, &Formula{op: opRead, input: len(c.Inputs)})
		c.Inputs = append(c.Inputs, name)
	}
	if len(f.operands) == 1 {
		f = f.operands[0]
	}
	if c.done == nil {
		c.done = map[string]*Formula{}
	}
	c.done[name] = f
	return f
}

func (c *Compiler) term(t *term) *Formula {
	switch t.op {
	case opNumber:
		return &Formula{op: opNumber, number: t.number}
	case opAdd, opSubtract, opMultiply, opDivide:
		return &Formula{op: t.op, operands: []*Formula{c.term(t.operands[0]), c.term(t.operands[1])}}
	case opSum:
		return c.term(t.operands[0])
	case opName:
		if t.flags == 0 {
			return c.Compile(t.name)
		}
	case opMean, opMin, opMax:
		// Each XCC has one GRBM, and all count nearly the same cycles. rocprof-compute takes their mean too.
		if def := Builtin().byName[t.operands[0].name][c.Target]; def != nil && def.event.Block == "GRBM" {
			return &Formula{op: opDivide, operands: []*Formula{c.term(t.operands[0]), c.Compile("num_xcc")}}
		}
	default:
	}
	return &Formula{op: opNumber, number: math.NaN()} // It needs more than totals.
}

// Value returns the formula's value. NaN stands for a total that is unknown, and is the result of a division by 0.
func (f *Formula) Value(totals []float64) float64 {
	switch f.op {
	case opNumber:
		return f.number
	case opRead:
		return totals[f.input]
	case opName:
		for _, alternative := range f.operands {
			if value := alternative.Value(totals); !math.IsNaN(value) {
				return value
			}
		}
		return math.NaN()
	default:
	}
	switch x, y := f.operands[0].Value(totals), f.operands[1].Value(totals); {
	case f.op == opAdd:
		return x + y
	case f.op == opSubtract:
		return x - y
	case f.op == opMultiply:
		return x * y
	case y != 0:
		return x / y
	}
	return math.NaN()
}

// Missing returns the positions of the unknown totals that the formula needs. If none of a name's alternatives has
// all that it needs, those of the best are given. A position may come more than once.
func (f *Formula) Missing(totals []float64) (inputs []int) {
	if f.op == opRead && math.IsNaN(totals[f.input]) {
		return []int{f.input}
	}
	if f.op == opName {
		if slices.ContainsFunc(f.operands, func(alternative *Formula) bool { return alternative.Missing(totals) == nil }) {
			return nil
		}
		return f.operands[0].Missing(totals)
	}
	for _, operand := range f.operands {
		inputs = append(inputs, operand.Missing(totals)...)
	}
	return inputs
}

// Reads returns the positions of the totals that the formula reads: in all its alternatives, or only in the best.
// A position may come more than once.
func (f *Formula) Reads(all bool) (inputs []int) {
	if f.op == opRead {
		return []int{f.input}
	}
	for i, operand := range f.operands {
		if all || i == 0 || f.op != opName {
			inputs = append(inputs, operand.Reads(all)...)
		}
	}
	return inputs
}

// Derived returns the sorted names of a target's built-in derived counters.
func Derived(target string) []string {
	return slices.DeleteFunc(Builtin().Names(target), func(name string) bool { return Builtin().byName[name][target].parsed == nil })
}
