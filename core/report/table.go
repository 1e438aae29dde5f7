package report

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/core/analysis"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

const missing = "-"

var (
	// A name may be long, so it is the last column. Details get lines of their own under their row.
	nameColumns   = []string{"name", "direction"}
	detailColumns = []string{"previous", "next", "call", "call_time", "range", "stack", "source", "name_before"}

	// These columns are left out if they are null or 0 in every row.
	optionalColumns = []string{"untimed", "unrecorded", "unclosed", "host", "gpu_index", "agprs", "bytes_before", "bytes_after"}
)

// A layout says how much of an answer to print.
type layout struct {
	columns string // The names of the columns, separated by spaces. Empty means all.
	short   bool   // Whether to cut long names.
}

type column struct {
	name  string
	cell  func(row int) string // Cells are not kept, because a million of them take more memory than the output.
	width int
}

func writeTable(b *strings.Builder, title string, answer analysis.Answer, l layout) {
	fmt.Fprintf(b, "\n%s\n", title)
	if answer.Rows.NumRows() == 0 {
		b.WriteString("  (none)\n")
		return
	}
	var aligned, names, details []column
	for _, c := range l.columnsOf(answer.Rows) {
		switch {
		case slices.Contains(nameColumns, c.name):
			names = append(names, c)
		case slices.Contains(detailColumns, c.name):
			details = append(details, c)
		default:
			aligned = append(aligned, c)
		}
	}
	writeLine := func(cell func(column) string) {
		for _, c := range aligned {
			fmt.Fprintf(b, "  %*s", c.width, cell(c))
		}
		for _, c := range names {
			b.WriteString("  " + cell(c))
		}
		b.WriteByte('\n')
	}
	writeLine(func(c column) string { return c.name })
	for row := range int(answer.Rows.NumRows()) {
		writeLine(func(c column) string { return c.cell(row) })
		for _, c := range details {
			if cell := c.cell(row); cell != missing && cell != "" {
				fmt.Fprintf(b, "%14s: %s\n", c.name, cell)
			}
		}
	}
	if answer.Omitted > 0 {
		fmt.Fprintf(b, "  and %d more\n", answer.Omitted)
	}
}

func (l layout) columnsOf(rows arrow.Record) (columns []column) {
	for i, field := range rows.Schema().Fields() {
		if l.columns != "" && !slices.Contains(strings.Fields(l.columns), field.Name) {
			continue
		}
		c, blank := column{name: field.Name, width: len(field.Name)}, true
		unit, _ := field.Metadata.GetValue("unit")
		c.cell = func(row int) string {
			cell := l.cell(rows.Column(i), row, unit)
			if cell == missing && slices.Contains(nameColumns, field.Name) {
				return scan.Unknown
			}
			return cell
		}
		for row := range int(rows.NumRows()) {
			cell := c.cell(row)
			blank = blank && (cell == missing || cell == "0" && c.name != "gpu_index")
			c.width = max(c.width, utf8.RuneCountInString(cell))
		}
		if !blank || !slices.Contains(optionalColumns, c.name) {
			columns = append(columns, c)
		}
	}
	return columns
}

func (l layout) cell(values arrow.Array, row int, unit string) string {
	if values.IsNull(row) {
		return missing
	}
	switch values := values.(type) {
	case *array.String:
		if l.short {
			return shortName(values.Value(row))
		}
		return text.Printable(values.Value(row))
	case *array.List:
		return l.path(values, row)
	case *array.Boolean:
		return map[bool]string{true: "yes", false: "no"}[values.Value(row)]
	case *array.Float64:
		return fractional(values.Value(row), unit)
	}
	return whole(values.(*array.Int64).Value(row), unit)
}

// nameless matches the name that a function in a stripped file is given: the file and an offset.
var nameless = regexp.MustCompile(`^(.+)\+0x[0-9a-f]+$`)

// path joins nested ranges or stack frames. Consecutive nameless functions of one file become the file's name.
// A short layout shows only the innermost items.
func (l layout) path(lists *array.List, row int) string {
	const innermost = 4
	var items []string
	start, end := lists.ValueOffsets(row)
	for i := start; i < end; i++ {
		item := l.cell(lists.ListValues(), int(i), "")
		if file := nameless.FindStringSubmatch(item); file == nil {
			items = append(items, item)
		} else if len(items) == 0 || items[len(items)-1] != file[1] {
			items = append(items, file[1])
		}
	}
	if l.short && len(items) > innermost {
		items = append([]string{"..."}, items[len(items)-innermost:]...)
	}
	return strings.Join(items, " > ")
}

func fractional(v float64, unit string) string {
	switch unit {
	case "fraction":
		return fmt.Sprintf("%.1f%%", 100*v)
	case "change":
		return fmt.Sprintf("%+.1f%%", 100*v)
	case "metric":
		if math.Abs(v) < 1 {
			return fmt.Sprintf("%.3g", v)
		}
		fallthrough
	case "":
		return strconv.FormatFloat(math.Round(100*v)/100, 'f', -1, 64)
	}
	return whole(int64(math.Round(v)), unit)
}

func whole(v int64, unit string) string {
	switch unit {
	case "ns":
		return text.Duration(v)
	case "bytes":
		return text.Size(v)
	case "bytes/s":
		return text.Size(v) + "/s"
	case "timestamp":
		return fmt.Sprintf("%.6f s", float64(v)/1e9)
	}
	return strconv.FormatInt(v, 10)
}
