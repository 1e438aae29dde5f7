package durations

import (
	"cmp"
	"slices"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// Categories is the method of top_categories.
var Categories = scan.Staged(readKernels, (*stats.ByName).Merge, topCategories)

type categoryRow struct {
	Category maybe.Text  `col:"category"`
	Kernels  int64       `col:"kernels"`
	Count    int64       `col:"count"`
	Total    maybe.Int   `col:"total" unit:"ns"`
	Mean     maybe.Float `col:"mean" unit:"ns"`
	Share    maybe.Float `col:"share" unit:"fraction"`
	Untimed  int64       `col:"untimed"`
	Top      maybe.Text  `col:"top_kernel" unit:"kernel"`
}

// topCategories adds up the kernels that match. A share is of all kernels' time.
func topCategories(s scan.Scope, all stats.ByName) (rows []categoryRow) {
	type totals struct {
		stats.Totals
		kernels int64
		top     maybe.Text
	}
	var whole int64
	categories := map[maybe.Text]*totals{}
	for name, d := range all {
		whole += d.Sum
		if !s.Matches(name) {
			continue
		}
		c := scan.Entry(categories, maybe.If(name.Valid, s.Category(name)))
		if c.kernels == 0 || cmp.Or(cmp.Compare(d.Sum, all[c.top].Sum), cmp.Compare(c.top.Value, name.Value)) > 0 {
			c.top = name
		}
		c.Merge(&d.Totals)
		c.kernels++
	}
	for category, c := range categories {
		total := c.Known(c.Sum)
		rows = append(rows, categoryRow{category, c.kernels, c.Count, total, c.Average(), maybe.Ratio(total, maybe.Of(whole)), c.Untimed(), c.top})
	}
	slices.SortFunc(rows, func(a, b categoryRow) int {
		return cmp.Or(cmp.Compare(b.Total.Value, a.Total.Value), cmp.Compare(a.Category.Value, b.Category.Value))
	})
	return rows
}
