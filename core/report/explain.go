package report

import (
	"context"
	"fmt"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/internal/text"
)

// PageFindings is how many findings the page of `wavetap explain` has by default.
const PageFindings = 8

const (
	pageWidth = 110

	// The end of a run must not be slow, so its summary has findings only if it has at most so many rows.
	explainedRows = 1_000_000
)

// Explanation returns the page that `wavetap explain` prints, given the query and the answer of the question explain.
func Explanation(trace *arrowout.Trace, query analysis.Query, answer analysis.Answer) string {
	var b strings.Builder
	writeHeading(&b, trace, query)
	writeExplanation(&b, answer)
	writeNotes(&b, append(answer.Notes, trace.Notes()...))
	return b.String()
}

func writeExplanation(b *strings.Builder, answer analysis.Answer) {
	writeOverview(b, answer.Overview)
	cell := cellsOf(answer)
	for row := range int(answer.Rows.NumRows()) {
		fmt.Fprintf(b, "\n%s\n", headline(answer, row))
		writeWrapped(b, "   ", cell("evidence", row))
		writeWrapped(b, "   Try:      ", cell("advice", row))
		writeWrapped(b, "   Estimate: ", cell("estimate", row))
		fmt.Fprintf(b, "   Next:     %s\n", cell("command", row))
	}
	if answer.Omitted > 0 {
		fmt.Fprintf(b, "\nThere are %d more; --limit 0 shows all.\n", answer.Omitted)
	}
}

func cellsOf(answer analysis.Answer) func(column string, row int) string {
	return func(column string, row int) string {
		return text.Printable(arrowout.ValuesOf(answer.Rows, column).Text(row))
	}
}

func headline(answer analysis.Answer, row int) string {
	cell, saving := cellsOf(answer), arrowout.ValuesOf(answer.Rows, "saving").Int(row)
	return fmt.Sprintf("%d. %s (could save %s): %s", row+1, cell("kind", row), text.Duration(saving), cutShort(cell("subject", row)))
}

func writeOverview(b *strings.Builder, overview []string) {
	for i, sentence := range overview {
		if i == 0 {
			b.WriteByte('\n')
		}
		writeWrapped(b, "", text.Printable(sentence))
	}
}

// writeWrapped writes a paragraph after a label, and indents its further lines as far as the label is long.
func writeWrapped(b *strings.Builder, label, paragraph string) {
	line := label
	for word := range strings.FieldsSeq(paragraph) {
		if len(line) > len(label) && len(line)+len(word) > pageWidth {
			b.WriteString(strings.TrimRight(line, " ") + "\n")
			line = strings.Repeat(" ", len(label))
		}
		line += word + " "
	}
	b.WriteString(strings.TrimRight(line, " ") + "\n")
}

// AddFindings finds the steady state, with which the summary begins, and the first findings, with which it ends.
// It must be called after the last Add.
func (s *Summary) AddFindings(ctx context.Context, trace *arrowout.Trace) error {
	if len(s.events.Groups["kernels"]) == 0 {
		return nil
	} else if s.events.Rows > findingRows || s.stored == nil && s.events.Rows > explainedRows {
		s.findings = "\nThe trace is large, so `wavetap explain` finds its steady state and what slows it only on request.\n"
		return nil
	}
	query := s.window
	query.Limit = 3
	answer, err := analysis.Ask(ctx, trace, "explain", query)
	if err != nil {
		return err
	}
	var b strings.Builder
	for row := range int(answer.Rows.NumRows()) {
		if row == 0 {
			b.WriteString("\nFindings (`wavetap explain` says what to try)\n")
		}
		fmt.Fprintf(&b, "  %s\n", headline(answer, row))
		writeWrapped(&b, "     ", cellsOf(answer)("evidence", row))
	}
	s.overview, s.findings = answer.Overview, b.String()
	return nil
}
