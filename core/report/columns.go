package report

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

const missing = "-"

var (
	// A name may be long, so it is the last column. Details get lines of their own under their row.
	nameColumns   = []string{"name", "direction", "top_kernel"}
	detailColumns = append([]string{"previous", "next", "call", "call_time", "range", "source", "name_before", "shapes", "types"}, longColumns...)

	// These details are too long for a column even in a notebook.
	longColumns = []string{"stack", "evidence", "advice", "estimate", "command"}

	// These columns are left out if they are null or 0 in every row.
	optionalColumns = []string{"untimed", "unrecorded", "unclosed", "host", "gpu_index", "agprs", "bytes_before", "bytes_after", "behind", "energy"}
)

// A layout says how much of an answer to print.
type layout struct {
	columns   string // The names of the columns, separated by spaces. Empty means all.
	short     bool   // Whether to cut long names.
	fullNames bool   // Whether kernels have their full names, and not their short ones.
}

// Cells are not kept, because a million of them take more memory than the output.
type column struct {
	name  string
	cell  func(row int) string
	full  func(row int) string // The cell with a kernel's full name; nil in other columns.
	text  bool                 // It holds no numbers.
	width int
}

// columnsOf returns the columns to print. A column short_X is printed in the place of X. The column `unit` is printed
// in the cells of those whose own unit is "row".
func (l layout) columnsOf(rows arrow.Record) (columns []column) {
	schema := rows.Schema()
	hasUnits := slices.ContainsFunc(schema.Fields(), func(f arrow.Field) bool { return unitOf(f) == "row" }) && schema.HasField("unit")
	for i, field := range schema.Fields() {
		other, isShort := strings.CutPrefix(field.Name, "short_")
		if isShort && schema.HasField(other) || hasUnits && field.Name == "unit" ||
			l.columns != "" && !slices.Contains(strings.Fields(l.columns), field.Name) {
			continue
		}
		c, blank := l.column(rows, i, hasUnits), true
		for row := range int(rows.NumRows()) {
			cell := c.cell(row)
			blank = blank && (cell == missing || cell == "0" && c.name != "gpu_index")
			c.width = max(c.width, utf8.RuneCountInString(cell))
		}
		if blank && c.name == "shapes" { // The later columns are worked out from the shapes.
			break
		}
		if !blank || !slices.Contains(optionalColumns, c.name) {
			columns = append(columns, c)
		}
	}
	return columns
}

func unitOf(field arrow.Field) string {
	unit, _ := field.Metadata.GetValue("unit")
	return unit
}

func (l layout) column(rows arrow.Record, i int, hasUnits bool) column {
	field, values := rows.Schema().Field(i), rows.Column(i)
	c := column{name: field.Name, width: utf8.RuneCountInString(field.Name)}
	c.text = !arrow.IsInteger(field.Type.ID()) && !arrow.IsFloating(field.Type.ID())
	own := unitOf(field)
	unit := func(int) string { return own }
	if own == "row" && hasUnits {
		units := scan.Column(rows, "unit")
		unit = func(row int) string { return strings.TrimPrefix(l.cell(units, row, ""), missing) }
	} else if own == "row" {
		own = "metric"
	}
	stored := func(row int) string {
		if values.IsNull(row) && slices.Contains(nameColumns, field.Name) {
			return scan.Unknown
		}
		return l.cell(values, row, unit(row))
	}
	c.cell = stored
	if rows.Schema().HasField("short_"+field.Name) && !l.fullNames {
		short := scan.Column(rows, "short_"+field.Name)
		c.full, c.cell = stored, func(row int) string {
			if short.IsNull(row) {
				return stored(row)
			}
			return l.cell(short, row, "")
		}
	}
	return c
}

// cell formats a value of any type, since a notebook's user may have added columns to an answer.
func (l layout) cell(values arrow.Array, row int, unit string) string {
	if values.IsNull(row) {
		return missing
	}
	switch values := values.(type) {
	case *array.String:
		if l.short {
			return cutShort(values.Value(row))
		}
		return text.Printable(values.Value(row))
	case *array.List:
		return l.path(values, row)
	case *array.Boolean:
		return map[bool]string{true: "yes", false: "no"}[values.Value(row)]
	case *array.Float64:
		return text.Quantity(values.Value(row), unit)
	case *array.Int64:
		if unit == "" {
			return strconv.FormatInt(values.Value(row), 10)
		}
		return text.Quantity(float64(values.Value(row)), unit)
	}
	return text.Printable(values.ValueStr(row))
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
