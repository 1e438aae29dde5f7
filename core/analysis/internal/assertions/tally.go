package assertions

import (
	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// A kind is what the kernels, copies or calls of one row have in common.
type kind struct {
	name, source, inRange scan.Name
	operator              scan.Name
	sure                  bool
	detail                scan.Name
	number                maybe.Int
	value                 maybe.Float
	measured              bool
}

type row struct {
	Name     maybe.Text  `col:"name"`
	Source   maybe.Text  `col:"source"`
	Operator maybe.Text  `col:"operator"`
	Range    maybe.Text  `col:"range"`  // The innermost.
	Sure     bool        `col:"sure"`   // If false, they lack the name or the launch that would tell whether they are selected.
	Detail   maybe.Text  `col:"detail"` // Select says what this and the next two are.
	Number   maybe.Int   `col:"number"`
	Value    maybe.Float `col:"value"`
	Count    int64       `col:"count"`
	Amount   maybe.Int   `col:"amount"` // Their time or bytes in all. Those for which it is unknown have a row of their own.
	Largest  maybe.Int   `col:"largest"`
}

// A tally has a row for each kind, in the order in which they came.
type tally struct {
	*scan.Reader
	rows  []row
	index map[kind]int
}

func (t *tally) add(k kind, amount int64) {
	k.measured = amount != maybe.Null
	i, known := t.index[k]
	if !known {
		i, t.index[k] = len(t.rows), len(t.rows)
		t.rows = append(t.rows, row{
			Name: t.Text(k.name), Source: t.Text(k.source), Operator: t.Text(k.operator), Range: t.Text(k.inRange), Sure: k.sure,
			Detail: t.Text(k.detail), Number: k.number, Value: k.value,
		})
	}
	r := &t.rows[i]
	r.Count++
	if k.measured {
		r.Amount, r.Largest = arrowout.Some(r.Amount.Value+amount), arrowout.Some(max(r.Largest.Value, amount))
	}
}

func innermost(ranges []scan.Name) scan.Name {
	if len(ranges) == 0 {
		return scan.NoName
	}
	return ranges[len(ranges)-1]
}
