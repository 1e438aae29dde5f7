package report

import (
	"fmt"
	"slices"
	"strings"

	"wavetap/core/analysis"
)

func writeTable(b *strings.Builder, title string, answer analysis.Answer, l layout) {
	fmt.Fprintf(b, "\n%s\n", title)
	if answer.Rows.NumRows() == 0 {
		b.WriteString("  (none)\n")
		return
	}
	var aligned, names, details []column
	for _, c := range l.columnsOf(answer.Rows) {
		switch {
		case slices.Contains(nameColumns, c.name), c.name == "call" && answer.Rows.Schema().HasField("cause"):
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
