// Package analysis answers questions about a trace, each with an Arrow table. docs/analysis.md defines
// the answers.
//
// A question reads only the tables that it needs, a batch at a time. The structs whose names end in Row
// are the schemas of the answers: their tags are arrowout's, with unit:"UNIT" for a column's Unit.
package analysis

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
)

// ErrQuery is the cause of every mistake in a Query.
var ErrQuery = errors.New("cannot answer")

// Query narrows a question. The zero Query takes all of the first pass.
type Query struct {
	Pattern   string  // Only the names in which this regular expression is found.
	Range     string  // Only what was launched in the marker ranges in whose names this one is found.
	AnyThread bool    // A pushed range holds what any thread of its process launched, not only its own.
	Processes []int64 // Only these processes, of whichever pass. Nil is all of the first.
	Target    string  // For occupancy: the GPU of a trace that names none, such as gfx942.
	PerStep   bool    // For the skew of kernels: a row for each opening of a range that Range takes.
	Limit     int     // At most this many rows; 0 is all.
}

// Question is something that can be asked of any trace.
type Question struct {
	Method string // Its name in Python.
	Option string // Its name on the command line.
	Title  string

	TakesPattern, TakesRange bool

	method method
	byHost bool // Its rows are of GPUs.
}

// Questions lists every question.
var Questions = []Question{
	{"top_kernels", "kernels", "Kernels", true, true, stages[spreads]{kernelTimes, (*spreads).merge, topKernels}, false},
	{"top_copies", "copies", "Copies", true, true, stages[copyTimes]{readCopies, (*copyTimes).merge, topCopies}, false},
	{"top_calls", "calls", "Calls", true, true, stages[callTimes]{readCalls, (*callTimes).merge, topCalls}, false},
	{"range_times", "ranges", "Ranges, with what was launched in them", true, false,
		stages[rangeTotals]{readRangeTotals, (*rangeTotals).merge, rangeTimes}, false},
	{"steps", "steps", "Each opening of a range", true, false, listed(steps, nil), false},
	{"gpu_busy", "busy", "Busy and idle time", false, true, listed(gpuBusy, nil), true},
	{"idle_gaps", "gaps", "Longest idle gaps", false, false, stages[[]gapRow]{idleGaps, concatenate[gapRow], orderGaps}, true},
	{"launch_latency", "latency", "Time from launch to start", true, true, stages[spreads]{latencies, (*spreads).merge, launchLatency}, false},
	{"queue_depth", "queues", "Queue depth", false, true, listed(queueDepth, nil), false},
	{"copy_overlap", "overlap", "Overlap of copies and kernels", false, true, listed(copyOverlap, nil), true},
	{"peak_memory", "memory", "Peak memory", false, false, listed(peakMemory, comparePeaks), false},
	{"memory_use", "memory-use", "Memory in use over time", false, false, listed((*study).memoryChanges, compareChanges), false},
	{"kernel_occupancy", "occupancy", "Theoretical occupancy", true, true, keyed(launchConfigurations, (*configurationUse).merge, kernelOccupancy), false},
	{"top_functions", "functions", "Probed host functions", true, false, keyed(readFunctions, (*functionRow).merge, topFunctions), false},
	{"top_samples", "samples", "Sampled host functions", true, false, keyed(readSamples, (*sampleRow).merge, topSamples), false},
	{"host_usage", "usage", "Host memory and CPU time", false, false, listed(readUsage, compareUsage), false},
	{"kernel_skew", "kernel-skew", "Kernel time compared between ranks", true, true, keyed(kernelShares, (*shareTotal).merge, kernelSkew), false},
	{"step_skew", "step-skew", "Steps compared between ranks", true, false, stages[[]stepRow]{steps, concatenate[stepRow], stepSkew}, false},
}

// Answer is a table, and what its reader should know.
type Answer struct {
	Rows     arrow.Record
	Omitted  int  // The rows that Query.Limit left out.
	Emulated bool // Its times are modelled.
	Notes    []string
	OfTrace  int // How many of the notes, at their end, tell of gaps in the trace itself.
}

// Ask answers the question whose Method is given.
func Ask(ctx context.Context, trace *arrowout.Trace, method string, query Query) (Answer, error) {
	q, err := question(method)
	if err != nil {
		return Answer{}, err
	}
	s, err := newStudy(ctx, trace, query)
	if err != nil {
		return Answer{}, err
	}
	return s.answer(method, q.method.answer(s))
}

func question(method string) (Question, error) {
	i := slices.IndexFunc(Questions, func(q Question) bool { return q.Method == method })
	if i < 0 {
		return Question{}, fmt.Errorf("%w: there is no question %q", ErrQuery, method)
	}
	return Questions[i], nil
}

func (s *study) answer(method string, rows arrow.Record) (Answer, error) {
	if rows.NumRows() == 0 {
		s.noteRemedy(method)
	}
	own := len(s.notes)
	s.noteLosses()
	return Answer{rows, s.omitted, s.trace.Emulated(), s.notes, len(s.notes) - own}, s.err
}

// Labelled returns the rows with the rest of the answer in their schema's metadata.
func (a Answer) Labelled() arrow.Record {
	labels := arrow.NewMetadata(
		[]string{"emulated", "notes"}, []string{strconv.FormatBool(a.Emulated), strings.Join(a.Notes, "\n")})
	return array.NewRecord(arrow.NewSchema(a.Rows.Schema().Fields(), &labels), a.Rows.Columns(), a.Rows.NumRows())
}

// Unit is the key, in a field's metadata, of what its numbers measure: "ns", "timestamp", "bytes",
// "bytes/s", "fraction", or "change", which is a fraction with a sign.
const Unit = "unit"

// result returns as many of the rows as were asked for.
func result[Row any](s *study, rows []Row) arrow.Record {
	return record(limited(s, rows))
}

func limited[Row any](s *study, rows []Row) []Row {
	if s.Limit > 0 && len(rows) > s.Limit {
		s.omitted += len(rows) - s.Limit
		return rows[:s.Limit]
	}
	return rows
}

func record[Row any](rows []Row) arrow.Record {
	plain := arrowout.RecordOf(rows)
	fields := plain.Schema().Fields()
	for i := range fields {
		if unit := reflect.TypeFor[Row]().Field(i).Tag.Get(Unit); unit != "" {
			fields[i].Metadata = arrow.NewMetadata([]string{Unit}, []string{unit})
		}
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), plain.Columns(), plain.NumRows())
}
