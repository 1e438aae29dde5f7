package analysis

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

const null = maybe.Null

// testingT is what testing and rapid have in common.
type testingT interface {
	Helper()
	Fatalf(string, ...any)
}

// tables is the rows of a trace. Unless they are given, it has one process, with a CPU and a gfx90a as agent 1.
type tables struct {
	processes   []arrowout.Process
	threads     []arrowout.Thread
	hostCalls   []arrowout.HostCall
	agents      []arrowout.Agent
	kernels     []arrowout.Kernel
	copies      []arrowout.Copy
	requests    []arrowout.CopyRequest
	calls       []arrowout.Call
	markers     []arrowout.Marker
	allocations []arrowout.Allocation
	symbols     []arrowout.Symbol
	samples     []arrowout.Sample
	nodes       []arrowout.CallNode
	usage       []arrowout.Usage
	counters    []arrowout.Counter
	captures    []arrowout.Capture
	hotspots    []arrowout.Hotspot
	pauses      []arrowout.Pause
	operators   []arrowout.Operator
	sensors     []arrowout.Sensor
	emulated    bool
}

func addAll[Row any](w *arrowout.Writer, rows []Row) {
	table := arrowout.RowsOf[Row](w)
	for i, row := range rows {
		table.Add(row)
		if i == len(rows)/2 {
			w.Commit() // So that there are two batches.
		}
	}
}

func (all tables) write(t testingT, directory string) *arrowout.Trace {
	t.Helper()
	directory, err := os.MkdirTemp(directory, "")
	if err != nil {
		t.Fatalf("%v", err)
	}
	path := filepath.Join(directory, "t.wavetap")
	w, err := arrowout.Create(path, false)
	if err != nil {
		t.Fatalf("%v", err)
	}
	all.store(t, w)
	trace, err := arrowout.Open(path)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return trace
}

func (all tables) store(t testingT, w *arrowout.Writer) {
	t.Helper()
	if all.processes == nil {
		all.processes = []arrowout.Process{{Process: 1}}
	}
	if all.agents == nil {
		all.agents = []arrowout.Agent{{Process: 1, Type: "CPU"}, gpuAgent(1, 1, 0, "gfx90a")}
	}
	if all.emulated {
		w.MarkEmulated()
	}
	addAll(w, all.processes)
	addAll(w, all.threads)
	addAll(w, all.hostCalls)
	addAll(w, all.agents)
	addAll(w, all.kernels)
	addAll(w, all.copies)
	addAll(w, all.requests)
	addAll(w, all.calls)
	addAll(w, all.markers)
	addAll(w, all.pauses)
	addAll(w, all.operators)
	addAll(w, all.allocations)
	addAll(w, all.symbols)
	addAll(w, all.samples)
	addAll(w, all.nodes)
	addAll(w, all.usage)
	addAll(w, all.sensors)
	addAll(w, all.counters)
	addAll(w, all.captures)
	addAll(w, all.hotspots)
	if err := w.Close(); err != nil {
		t.Fatalf("%v", err)
	}
}

func gpuAgent(process int64, agent, index int32, target string) arrowout.Agent {
	return arrowout.Agent{Process: process, Agent: agent, Type: "GPU", Name: target, GPUIndex: arrowout.Some(index)}
}

// kernel returns a dispatch by thread 1 of process 1. Its start and end may be null.
func kernel(name string, enqueue, start, end int64) arrowout.Kernel {
	return arrowout.Kernel{
		Process: 1, TID: 1, Agent: 1, Queue: 1, Name: arrowout.NonZero(name), Enqueue: enqueue,
		Start: maybe.Of(start), End: maybe.Of(end), Duration: maybe.If(end != null, end-start),
	}
}

func upload(bytes, enqueue, start, end int64) arrowout.Copy {
	return arrowout.Copy{
		Process: 1, TID: 1, Direction: "HOST_TO_DEVICE", Bytes: bytes, Source: arrowout.Some[int32](0), Destination: arrowout.Some[int32](1),
		Enqueue: enqueue, Start: maybe.Of(start), End: maybe.Of(end), Duration: maybe.Of(end - start),
	}
}

func pushed(name string, start, end int64) arrowout.Marker {
	return arrowout.Marker{Process: 1, TID: 1, Kind: "PUSH", Name: name, Start: start, End: maybe.Of(end), Duration: maybe.If(end != null, end-start)}
}

func called(name string, id, start, end int64) arrowout.Call {
	return arrowout.Call{Process: 1, TID: 1, Name: name, Correlation: id, Start: start, End: maybe.Of(end), Duration: maybe.If(end != null, end-start)}
}

func ask(t testingT, trace *arrowout.Trace, method string, query Query) Answer {
	t.Helper()
	answer, err := Ask(context.Background(), trace, method, query)
	if err != nil {
		t.Fatalf("%s: %v", method, err)
	}
	return answer
}

// expect compares some columns of an answer with rows of JSON values that are separated by spaces.
func expect(t testingT, answer Answer, columns string, want ...string) {
	t.Helper()
	var encoded bytes.Buffer
	if err := array.RecordToJSON(answer.Rows, &encoded); err != nil {
		t.Fatalf("%v", err)
	}
	var got []string
	for line := range bytes.Lines(encoded.Bytes()) {
		var row map[string]json.RawMessage
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatalf("%v", err)
		}
		var cells []string
		for _, column := range strings.Fields(columns) {
			cells = append(cells, strings.ReplaceAll(string(row[column]), `"`, ""))
		}
		got = append(got, strings.Join(cells, " "))
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Fatalf("%s:\n got %q\nwant %q", columns, got, want)
	}
}

func expectNote(t testingT, answer Answer, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(answer.Notes, "\n"), part) {
		t.Fatalf("no note has %q: %q", part, answer.Notes)
	}
}
