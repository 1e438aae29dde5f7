package report

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

// The answers of these questions are printed kernel by kernel, each under the roofline's verdict.
var underVerdict = map[string]func(*strings.Builder, block){"speed_of_light": writeMetrics, "roofline": writeLevels}

// Below nearRoof, it is not the roof that holds a kernel back.
const nearRoof = 0.5

// A block is the rows of one kernel or dispatch.
type block struct{ arrow.Record }

// blocksOf divides an answer wherever a column has its first value again.
func blocksOf(rows arrow.Record, column string) (blocks []block) {
	values, start := scan.Column(rows, column).(*array.String), 0
	for row := 1; row <= values.Len(); row++ {
		if row == values.Len() || values.Value(row) == values.Value(0) {
			blocks, start = append(blocks, block{rows.NewSlice(int64(start), int64(row))}), row
		}
	}
	return blocks
}

func (k block) number(column string, row int) maybe.Float {
	values := scan.Column(k, column).(*array.Float64)
	return maybe.If(values.IsValid(row), values.Value(row))
}

func (k block) cell(column string, row int) string {
	i := k.Schema().FieldIndices(column)[0]
	return layout{}.cell(k.Column(i), row, unitOf(k.Schema().Field(i)))
}

func amount(v maybe.Float, unit string) string {
	if !v.Valid {
		return missing
	}
	return text.Quantity(v.Value, unit)
}

// askInBlocks returns the whole answer to a question of underVerdict, and each of its blocks' rows of the roofline.
func askInBlocks(ctx context.Context, trace *arrowout.Trace, r Request) (blocks, levels []block, notes []string, _ error) {
	query := r.Query
	query.Limit = min(query.Limit, 0) // A negative limit is still refused.
	if r.Method == "roofline" {
		answer, err := analysis.Ask(ctx, trace, r.Method, query)
		if err != nil {
			return nil, nil, nil, err
		}
		levels = blocksOf(answer.Rows, "level")
		return levels, levels, answer.Notes, nil
	}
	answer, roofline, err := analysis.SpeedOfLight(ctx, trace, query)
	if err != nil {
		return nil, nil, nil, err
	}
	return blocksOf(answer.Rows, "metric"), blocksOf(roofline, "level"), answer.Notes, nil
}

// writeKernelByKernel prints a question of underVerdict, and returns its notes. The limit counts kernels or dispatches.
func writeKernelByKernel(ctx context.Context, b *strings.Builder, axis *analysis.Axis, r Request) ([]string, error) {
	blocks, levels, notes, err := askInBlocks(ctx, axis.Trace, r)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(b, "\n%s\n", r.Title)
	if blocks == nil {
		b.WriteString("  (none)\n")
	}
	for i, k := range blocks {
		if i > 0 {
			b.WriteByte('\n')
		}
		if i == r.Query.Limit && i > 0 {
			fmt.Fprintf(b, "  and %d more\n", len(blocks)-i)
			break
		}
		fmt.Fprintf(b, "  %s\n  %s\n", k.heading(r.FullNames), verdict(levels[i]))
		underVerdict[r.Method](b, k)
	}
	return notes, nil
}

func (k block) heading(fullNames bool) string {
	heading := layout{fullNames: fullNames}.column(k, 0, false).cell(0) + ": "
	if scan.Column(k, "dispatch_id").IsValid(0) {
		heading += fmt.Sprintf("dispatch %s of process %s", k.cell("dispatch_id", 0), k.cell("process", 0))
	} else if count := k.cell("count", 0); count == "1" {
		heading += "1 dispatch"
	} else {
		heading += count + " dispatches"
	}
	if total := k.cell("total", 0); total != missing {
		heading += " in " + total
	}
	if target := k.cell("target", 0); target != missing {
		heading += " on " + target
	}
	return heading
}

// verdict says whether memory or compute bounds a kernel, given its rows of the roofline.
func verdict(k block) string {
	row, limiting := 0, scan.Column(k, "limiting").(*array.Boolean)
	for row < limiting.Len() && !limiting.Value(row) {
		row++
	}
	if row == limiting.Len() {
		return "No verdict, since " + k.cell("reason", 0) + "."
	}
	bound, where, rate := k.cell("bound", row), k.cell("precision", row), k.cell("flop_rate", row)
	if bound == "memory" {
		where, rate = strings.ToUpper(k.cell("level", row)), k.cell("bandwidth", row)
	}
	sentence, share := fmt.Sprintf("Bound by %s (%s)", bound, where), k.number("share_of_roof", row)
	switch {
	case scan.Column(k, "modelled").(*array.Boolean).Value(row):
		return sentence + ", by its intensity. Its rates are modelled."
	case !share.Valid:
		return sentence + "."
	case share.Value < nearRoof:
		return fmt.Sprintf("%s, but %s is only %.0f%% of that roof: look for latency, low occupancy or stalls.", sentence, rate, 100*share.Value)
	}
	return fmt.Sprintf("%s: %s is %.0f%% of that roof.", sentence, rate, 100*share.Value)
}

// bar draws a share.
func bar(share maybe.Float) string {
	const width = 20
	return strings.Repeat("#", int(math.Round(width*min(max(share.Value, 0), 1))))
}

func writeCells(b *strings.Builder, format string, cells ...any) {
	b.WriteString(strings.TrimRight(fmt.Sprintf(format, cells...), " ") + "\n")
}

// writeMetrics prints the metrics that have a value, and then the others by their reason.
func writeMetrics(b *strings.Builder, k block) {
	const format = "    %-27s  %24s  %20s  %6s  %-20s  %s"
	writeCells(b, format, "metric", "value", "peak", "share", "", "")
	var reasons []string
	lacking := map[string][]string{}
	for row := range int(k.NumRows()) {
		name, unit, reason := k.cell("metric", row), k.cell("unit", row), k.cell("reason", row)
		if reason == missing {
			peak, share := amount(k.number("peak", row), unit), k.cell("share", row)
			if unit == "fraction" || peak == missing {
				peak, share = "", ""
			}
			writeCells(b, format, name, amount(k.number("value", row), unit), peak, share, bar(k.number("share", row)), maybe.If(k.cell("modelled", row) == "yes", "modelled").Value)
			continue
		}
		if !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
		lacking[reason] = append(lacking[reason], name)
	}
	for _, reason := range reasons {
		fmt.Fprintf(b, "    No %s: %s.\n", strings.Join(lacking[reason], ", "), text.Printable(reason))
	}
}

func writeLevels(b *strings.Builder, k block) {
	if k.number("flops", 0).Value > 0 {
		fmt.Fprintf(b, "    %s at %s; the compute roof is %s\n", k.cell("flops", 0), k.cell("flop_rate", 0), k.cell("compute_roof", 0))
	}
	const format = "    %-5s  %11s  %18s  %12s  %12s  %7s  %13s  %s"
	columns := []string{"level", "bytes", "intensity", "bandwidth", "memory_roof", "bound", "share_of_roof"}
	line := func(cell func(column string) string, last string) {
		var cells []any
		for _, column := range columns {
			cells = append(cells, cell(column))
		}
		writeCells(b, format, append(cells, last)...)
	}
	line(func(column string) string { return column }, "")
	for row := range int(k.NumRows()) {
		last := bar(k.number("share_of_roof", row))
		if !k.number("bytes", row).Valid {
			last = k.cell("reason", row)
		}
		line(func(column string) string { return k.cell(column, row) }, last)
	}
}
