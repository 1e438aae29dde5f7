package report

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"wavetap/core/analysis"
	"wavetap/core/internal/amd/shortname"
	"wavetap/core/internal/text"
)

// Displayed returns what a notebook shows of an answer, as text and as HTML. The two have the same cells.
func Displayed(answer analysis.Answer) (plain, markup string) {
	var b strings.Builder
	if answer.Emulated {
		b.WriteString(emulatedLabel)
	}
	var table strings.Builder
	writeTable(&table, "", answer, layout{})
	b.WriteString(strings.TrimLeft(table.String(), "\n"))
	writeNotes(&b, answer.Notes)
	return strings.TrimRight(b.String(), "\n"), inHTML(answer)
}

// inHTML uses the classes of Python's style.css. Names come first, and a full name is the tooltip of a short one.
// Long texts get lines of their own under their row.
func inHTML(answer analysis.Answer) string {
	var b strings.Builder
	paragraph := func(class, line string) {
		fmt.Fprintf(&b, `<p class="%s">%s</p>`, class, html.EscapeString(text.Printable(strings.TrimSpace(line))))
	}
	if answer.Emulated {
		paragraph("emulated", emulatedLabel)
	}
	var names, others, long []column
	for _, c := range (layout{}).columnsOf(answer.Rows) {
		switch {
		case slices.Contains(nameColumns[:2], c.name) || c.name == "category":
			names = append(names, c)
		case slices.Contains(longColumns, c.name):
			long = append(long, c)
		default:
			others = append(others, c)
		}
	}
	columns := append(names, others...)
	b.WriteString(`<div class="answer"><table><thead><tr>`)
	for _, c := range columns {
		fmt.Fprintf(&b, `<th class="%s">%s</th>`, c.class(), html.EscapeString(text.Printable(c.name)))
	}
	b.WriteString("</tr></thead>")
	for row := range int(answer.Rows.NumRows()) {
		b.WriteString("<tbody><tr>")
		for _, c := range columns {
			fmt.Fprintf(&b, `<td class="%s"`, c.class())
			if c.full != nil {
				fmt.Fprintf(&b, ` title="%s"`, html.EscapeString(c.full(row)))
			}
			fmt.Fprintf(&b, ">%s</td>", html.EscapeString(c.cell(row)))
		}
		b.WriteString("</tr>")
		for _, c := range long {
			if cell := c.cell(row); cell != missing && cell != "" {
				fmt.Fprintf(&b, `<tr><td colspan="%d" class="long"><dl><dt>%s</dt><dd class="%[2]s">%s</dd></dl></td></tr>`,
					max(len(columns), 1), c.name, html.EscapeString(cell))
			}
		}
		b.WriteString("</tbody>")
	}
	b.WriteString("</table></div>")
	if answer.Rows.NumRows() == 0 {
		paragraph("hint", "(none)")
	} else if answer.Omitted > 0 {
		paragraph("hint", "and "+text.Counted(answer.Omitted, "more row"))
	}
	for _, note := range answer.Notes {
		paragraph("note", note)
	}
	return b.String()
}

func (c column) class() string {
	switch {
	case !c.text:
		return "number"
	case c.width > shortname.Width:
		return "prose"
	}
	return "text"
}
