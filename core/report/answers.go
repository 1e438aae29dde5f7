package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

const (
	emulatedLabel = "Emulated: this ran on the virtual GPU. Its times are modelled, not a real GPU's.\n"

	// The summary of a trace with more than findingRows rows has only totals, because some answers take memory
	// for each row.
	findingRows = 5_000_000
)

// briefAnswers are the answers that a stored trace's summary shows after its totals. An answer is left out
// if its column `needs` is null in every row.
var briefAnswers = []struct {
	method, needs string
	limit         int
	columns       string
}{
	{"range_times", "kernels", 5, "name count total kernels kernel_time copies copy_time energy"},
	{"gpu_busy", "busy", 8, "host gpu_index agent busy idle utilization untimed unrecorded"},
	{"idle_causes", "idle", 4, "host gpu_index idle share gaps cause call"},
	{"idle_gaps", "duration", 3, "gpu_index agent start duration starved next call call_time range stack"},
	{"copy_overlap", "overlap", 8, "host gpu_index agent copy_time overlap exposed share"},
	{"queue_depth", "max_depth", 5, "process agent queue count mean_depth max_depth found_empty empty_latency"},
	{"launch_latency", "p50", 3, "name count p50 p99 max"},
	{"peak_memory", "peak", 5, "process agent type gpu_index peak unfreed"},
	{"gpu_sensors", "mean_clock", 8, "host gpu_index energy mean_power max_power mean_clock max_temperature throttled"},
	{"kernel_occupancy", "occupancy", 5, "name total occupancy limited_by"},
}

// shownColumns lists the columns of the answers that do not print all of theirs.
var shownColumns = map[string]string{"hangs": "rank behind pid kind queue tid stalled waiting name range source stack"}

// Request is a question, and the query that narrows it.
type Request struct {
	analysis.Question
	analysis.Query
	FullNames bool // Print the kernels' full names, and not their short ones.
}

// Answers returns the text of one or more answers in full.
func Answers(ctx context.Context, trace *arrowout.Trace, requests []Request) (string, error) {
	var b strings.Builder
	var notes []string
	writeHeading(&b, trace, requests[0].Query)
	axis := analysis.Axis{Trace: trace}
	for _, r := range requests {
		if underVerdict[r.Method] != nil {
			more, err := writeKernelByKernel(ctx, &b, &axis, r)
			if err != nil {
				return "", err
			}
			notes = append(notes, more...)
			continue
		}
		answer, err := axis.Ask(ctx, r.Method, r.Query)
		if err != nil {
			return "", err
		}
		if r.Method == "explain" {
			writeExplanation(&b, answer)
		} else {
			writeOverview(&b, answer.Overview)
			writeTable(&b, r.Title, answer, layout{columns: shownColumns[r.Method], fullNames: r.FullNames})
		}
		notes = append(notes, answer.Notes...)
	}
	writeNotes(&b, append(notes, trace.Notes()...))
	return b.String(), nil
}

// Hangs returns the report of where a program stands.
func Hangs(ctx context.Context, trace *arrowout.Trace) (string, error) {
	question, err := analysis.Find("hangs")
	if err != nil {
		return "", err
	}
	return Answers(ctx, trace, []Request{{Question: question}})
}

// Command returns a command on one short line.
func Command(words []string) string { return cutShort(text.Printable(strings.Join(words, " "))) }

func writeHeading(b *strings.Builder, trace *arrowout.Trace, query analysis.Query) {
	fmt.Fprintf(b, "Trace %s\n%s", text.Printable(trace.Name), windowLine(query))
	if trace.Emulated() {
		b.WriteString(emulatedLabel)
	}
}

// The columns of the two tables of differences.
const (
	timeDifferences = "kind name status regression change noise count_before count_after p50_before p50_after " +
		"total_before total_after bytes_before bytes_after name_before"
	metricDifferences = "kind name status change metric value_before value_after name_before"
)

// Differences returns the text of an answer of analysis.Diff.
func Differences(before, after *arrowout.Trace, answer analysis.Answer, fullNames bool) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Before: %s\nAfter:  %s\n", text.Printable(before.Name), text.Printable(after.Name))
	if answer.Emulated {
		b.WriteString("Emulated: times from the virtual GPU are modelled, not a real GPU's.\n")
	}
	times, metrics := answer, answer
	split := int64(scan.Column(answer.Rows, "metric").NullN())
	times.Rows, metrics.Rows = answer.Rows.NewSlice(0, split), answer.Rows.NewSlice(split, answer.Rows.NumRows())
	if metrics.Rows.NumRows() > 0 {
		times.Omitted = 0
	}
	if split > 0 || metrics.Rows.NumRows() == 0 {
		writeTable(&b, "Differences", times, layout{columns: timeDifferences, fullNames: fullNames})
	}
	if metrics.Rows.NumRows() > 0 {
		writeTable(&b, "Differences in resources, counters and stalls", metrics, layout{columns: metricDifferences, fullNames: fullNames})
	}
	writeNotes(&b, answer.Notes)
	return b.String()
}

// windowLine returns the line that says which part of the trace a text is about, unless it is about all of it.
func windowLine(query analysis.Query) string {
	if window := query.DescribeWindow(); window != "" {
		return "Window: " + window + "\n"
	}
	return ""
}

func writeNotes(b *strings.Builder, notes []string) {
	for i, note := range notes {
		if i == 0 {
			b.WriteByte('\n')
		}
		if !slices.Contains(notes[:i], note) {
			fmt.Fprintf(b, "Note: %s\n", text.Printable(note))
		}
	}
}

// briefAnswersOf returns the text of briefAnswers for a trace that has so many rows.
func briefAnswersOf(ctx context.Context, trace *arrowout.Trace, query analysis.Query, rows int64) (string, error) {
	if rows > findingRows {
		return "\nThe trace is large, so idle time and the like are worked out only on request: see `wavetap show --help`.\n", nil
	}
	var b strings.Builder
	var notes []string
	axis := analysis.Axis{Trace: trace}
	for _, f := range briefAnswers {
		query.Limit = f.limit
		answer, err := axis.Ask(ctx, f.method, query)
		if err != nil {
			return "", err
		}
		if needed := scan.Column(answer.Rows, f.needs); needed.NullN() < needed.Len() {
			writeTable(&b, titleOf(f.method), answer, layout{columns: f.columns, short: true})
			notes = append(notes, answer.Notes[:len(answer.Notes)-answer.OfTrace]...)
		}
	}
	writeNotes(&b, notes)
	return b.String(), nil
}

// titleOf returns a question's title, and the option that shows its answer in full.
func titleOf(method string) string {
	q, _ := analysis.Find(method)
	return fmt.Sprintf("%s (--%s)", q.Title, q.Option)
}
