// Package assertions finds and adds up the rows that the checks of Python's trace.expect are about. Python compares
// the totals with the user's budget, and words the failure.
package assertions

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/counters/metric"
	"wavetap/core/internal/rows/copyjoin"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// Select returns one of these selections. All but the last three have a row for each name, origin and detail.
//
//	kernels            the program's dispatches that the query selects; `number` is their scratch bytes
//	slower NS          those that took longer than so many nanoseconds
//	counter NAME       those dispatches by their `value` of a counter; `detail` says why they have none
//	copies             the rows of all_copies; `detail` is their direction
//	starts             the copies and all kernels; `number` is their start
//	waiting_calls      the HIP calls that wait for the GPU
//	leaks              the HIP calls whose allocation was never freed; `detail` is "opaque" if that is unknown
//	metrics            the metrics of speed_of_light on any GPU, each with the cheapest preset that collects it
//	losses             the losses that make a check inconclusive
//	untraced           the empty tables that may not have been recorded
func Select(r *scan.Reader, selection string) arrow.Record {
	t := &tally{Reader: r, index: map[kind]int{}}
	switch name, argument, _ := strings.Cut(selection, " "); name {
	case "kernels", "slower":
		limit, _ := strconv.ParseInt(argument, 10, 64) // Too large a number gives the largest.
		scanKernels(r, false, func(d dispatch) {
			if name == "kernels" || d.duration > limit {
				d.number = maybe.Of(d.scratch)
				t.add(d.kind, d.duration)
			}
		})
	case "counter":
		t.addCounter(argument)
	case "copies", "starts":
		t.addCopies(name == "starts")
		if name == "starts" {
			scanKernels(r, true, func(d dispatch) {
				d.number = maybe.Of(d.start)
				t.add(d.kind, d.duration)
			})
		}
	case "waiting_calls":
		t.addCalls(waitingCalls(r))
	case "leaks":
		t.addCalls(leaks(r))
	case "metrics":
		return scan.Record(knownMetrics())
	case "losses":
		return scan.Record(losses(r))
	case "untraced":
		return scan.Record(untraced(r))
	default:
		r.Err = fmt.Errorf("%w: there is no selection %q", scan.ErrQuery, selection)
	}
	return scan.Record(t.rows)
}

type dispatch struct {
	kind
	launch                   scan.ID
	start, duration, scratch int64
}

// scanKernels visits the dispatches that the query selects or may select. HIP's own kernels differ between
// releases, so they are left out unless withHIPs is set or the pattern asks for them.
func scanKernels(r *scan.Reader, withHIPs bool, visit func(dispatch)) {
	found, matches := false, r.Memoized(r.Matches)
	withHIPs = withHIPs || strings.Contains(r.Pattern, "rocclr")
	r.Scan("kernels", func(b *scan.Batch) {
		names, source, ranges, launches, launchID := b.Names("name"), b.Names("source"), b.Lists("range"), r.LaunchesForRanges(b), launchIDs(b)
		start, duration, scratch := b.Ints("start"), b.Ints("duration"), b.Ints("scratch_bytes")
		operator := b.Names("operator")
		for _, row := range b.Rows {
			if !matches(names[row]) && names[row] != scan.NoName {
				continue
			}
			if inside, known := r.Within.Contain(launches(row)); inside || !known {
				found = true
				k := kind{name: names[row], source: source[row], operator: operator[row], inRange: innermost(ranges(row))}
				k.sure = known && matches(names[row])
				if !k.sure || withHIPs || !strings.HasPrefix(r.Text(k.name).Value, "__amd_rocclr") {
					visit(dispatch{k, launchID(row), start[row], duration[row], scratch[row]})
				}
			}
		}
	})
	r.CheckPattern(found)
}

// launchIDs returns a function from a row of kernels or counters to what identifies its dispatch in every pass.
func launchIDs(b *scan.Batch) func(row int) scan.ID {
	launch, process, dispatch := b.Ints("launch"), b.Ints("process"), b.Ints("dispatch_id")
	return func(row int) scan.ID {
		if launch[row] == maybe.Null {
			return scan.ID{process[row], dispatch[row]}
		}
		return scan.ID{maybe.Null, launch[row]}
	}
}

func (t *tally) addCopies(byStart bool) {
	operatorAt := t.OperatorsAt()
	for _, c := range copyjoin.Listed(t.Reader, true) {
		if inside, known := t.Within.Contain(c.Launch); inside || !known {
			start := maybe.If(byStart && c.Start != maybe.Null, c.Start)
			k := kind{name: c.Name, source: c.Source, inRange: innermost(c.Ranges), sure: known, detail: c.Direction, number: start}
			if !byStart {
				k.operator = operatorAt(c.Launch)
			}
			t.add(k, c.Bytes)
		}
	}
}

// addCounter takes each dispatch's value from the first pass that could read it.
func (t *tally) addCounter(counter string) {
	values, wanted, unexplained := map[scan.ID]kind{}, t.Intern(counter), t.Intern("no reason is recorded")
	t.ScanAll("counters", func(b *scan.Batch) {
		launchID, names, reason, value := launchIDs(b), b.Names("counter"), b.Names("reason"), b.Column("value").(*array.Float64)
		for _, row := range b.Rows {
			if id := launchID(row); names[row] != wanted || values[id].value.Valid {
				continue
			} else if value.IsValid(row) {
				values[id] = kind{value: arrowout.Some(value.Value(row))}
			} else {
				values[id] = kind{detail: cmp.Or(reason[row], unexplained)}
			}
		}
	})
	scanKernels(t.Reader, false, func(d dispatch) {
		d.value, d.detail = values[d.launch].value, values[d.launch].detail
		t.add(d.kind, maybe.Null)
	})
}

type metricRow struct {
	Metric string `col:"metric"`
	Unit   string `col:"unit"`
	Preset string `col:"preset"`
}

func knownMetrics() (rows []metricRow) {
	for _, m := range metric.All() {
		rows = append(rows, metricRow{m.Name, m.Unit, m.Presets[0]})
	}
	return rows
}

type tableRow struct {
	Table  string `col:"table"`
	Detail string `col:"detail"` // The reason for a loss, or the domain that records an untraced table.
}

func losses(r *scan.Reader) (rows []tableRow) {
	tested := arrowout.NamesWith(arrowout.Tested)
	r.Scan("losses", func(b *scan.Batch) {
		table, reason := b.Names("table"), b.Names("reason")
		for _, row := range b.Rows {
			if name := r.Text(table[row]).Value; slices.Contains(tested, name) {
				rows = append(rows, tableRow{name, r.Text(reason[row]).Value})
			}
		}
	})
	return rows
}

func untraced(r *scan.Reader) (rows []tableRow) {
	for _, table := range arrowout.TablesWith(arrowout.Tested) {
		if !r.Trace.Traced(table.Name) && !r.Has(table.Name) {
			rows = append(rows, tableRow{table.Name, table.Domain})
		}
	}
	return rows
}
