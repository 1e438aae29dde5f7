package scan

import (
	"cmp"

	"wavetap/arrowout"
)

// Whole returns every row of a small table as a struct, whatever the query selects.
func Whole[Row any](r *Reader) []Row {
	rows, err := arrowout.Read[Row](r.ctx, r.Trace).Collect()
	r.Err = cmp.Or(r.Err, err)
	return rows
}
