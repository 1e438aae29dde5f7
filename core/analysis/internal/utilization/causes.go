package utilization

import (
	"cmp"
	"slices"

	"wavetap/core/analysis/internal/timeline"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// Causes is the method of idle_causes.
var Causes = scan.Listed(idleCauses, nil)

type causeRow struct {
	Host    maybe.Text  `col:"host"`
	GPU     maybe.Int   `col:"gpu_index"`
	Agent   maybe.Int   `col:"agent"`
	Idle    int64       `col:"idle" unit:"ns"`
	Share   maybe.Float `col:"share" unit:"fraction"`
	Gaps    int64       `col:"gaps"`
	Longest int64       `col:"longest" unit:"ns"`
	Cause   string      `col:"cause"`
	Call    maybe.Text  `col:"call"`
}

func idleCauses(r *scan.Reader) (rows []causeRow) {
	type key struct {
		cause timeline.Cause
		call  scan.Name
	}
	t := timeline.Read(r)
	totals := make([]map[key]*causeRow, len(t.GPUs))
	for i := range totals {
		totals[i] = map[key]*causeRow{}
	}
	uses := timeline.Sweep{Causes: true, Gap: func(g *timeline.GPU, gap *timeline.Gap) {
		for _, s := range gap.Shares {
			if s.Time > 0 {
				row := scan.Entry(totals[g.Number], key{s.Cause, s.Call.Name})
				row.Idle, row.Gaps, row.Longest = row.Idle+s.Time, row.Gaps+1, max(row.Longest, s.Time)
			}
		}
	}}.Run(t)
	for i, u := range uses {
		first := len(rows)
		for k, row := range totals[i] {
			row.Host, row.GPU, row.Agent = u.Host, maybe.Of(u.Index), maybe.Of(u.Agent)
			row.Cause, row.Call, row.Share = string(k.cause), r.Text(k.call), maybe.Ratio(maybe.Of(row.Idle), maybe.Of(u.Idle))
			rows = append(rows, *row)
			timeline.NoteCause(r, k.cause)
			timeline.NoteUntracedWork(r)
		}
		slices.SortFunc(rows[first:], func(a, b causeRow) int {
			return cmp.Or(cmp.Compare(b.Idle, a.Idle), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Call.Value, b.Call.Value))
		})
	}
	slices.Sort(r.Notes)
	return rows
}
