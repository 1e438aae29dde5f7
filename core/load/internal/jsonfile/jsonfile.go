// Package jsonfile reads the two JSON layouts of rocprofiler-sdk, rocprofv3's and that of its test tool, in
// one pass. Their sections and members may come in any order.
package jsonfile

import (
	"io"
	"slices"
	"strings"

	"wavetap/core/load/internal/build"
	"wavetap/core/load/internal/jsonscan"
)

// The keys at the top of a file.
const (
	ToolKey = "rocprofiler-sdk-tool"
	SDKKey  = "rocprofiler-sdk-json-tool"
)

const writer = "rocprofv3"

type field = jsonscan.Field

// A reader reads one process.
type reader struct {
	*jsonscan.Scanner
	b           *build.Builder
	p           *build.Process
	sdk         bool
	arguments   build.Arguments
	name, value []byte // Buffers for the argument that is being read.
	terms       []term
	kinds       []build.Kind
	symbols     []*build.Symbol
	registers   map[int64][2]int64 // Each kernel's VGPRs and SGPRs, for files in which only counter records have them.
}

// Read reads a file, and flushes each process.
func Read(b *build.Builder, file io.Reader) (err error) {
	defer jsonscan.Recover(&err)
	s, found := jsonscan.New(file, writer), false
	process := func(sdk bool) {
		r := reader{Scanner: s, b: b, p: b.Process(), sdk: sdk, registers: map[int64][2]int64{}}
		r.process()
		if err == nil {
			found, err = true, b.Flush()
		}
	}
	for key := range s.Members() {
		switch sdk := string(key) == SDKKey; {
		case !sdk && string(key) != ToolKey:
			s.Skip()
		case s.Peek() == '{':
			process(sdk)
		default:
			for range s.Elements() {
				process(sdk)
			}
		}
	}
	if !s.Ended() {
		s.Fail("more follows the end of the document")
	} else if !found && err == nil {
		s.Fail("the document ends without a process under %q", ToolKey)
	}
	return err
}

func (r *reader) process() {
	r.Object([]field{
		{"metadata", r.metadata},
		{"agents", r.ArrayOf(func() { r.p.AddAgent(r.agent()) })},
		{"counters", r.ArrayOf(r.counter)},
		{"strings", r.strings},
		{"callback_records", r.callbackRecords},
		{"buffer_records", r.bufferRecords},
		{"code_objects", r.ArrayOf(func() { r.codeObject() })},
		{"kernel_symbols", r.ArrayOf(r.symbol)},
		{"host_functions", r.ArrayOf(r.hostFunction)},
	})
	for _, s := range r.symbols {
		if registers, known := r.registers[s.ID]; known && s.VGPRs == build.Unknown {
			s.VGPRs, s.SGPRs = registers[0], registers[1]
		}
		r.p.AddSymbol(s)
	}
	if r.sdk { // In the test tool's layout, this kind is the calls that open and close a range, not the range.
		for i, kind := range r.kinds {
			if kind.Name == "MARKER_CORE_API" {
				r.kinds[i].Name = "ROCTx calls"
			}
		}
	}
	r.p.NameOperations(r.kinds)
}

// kept reads a string that will stay in memory, and counts it against a limit.
func (r *reader) kept(list *build.Limit) string {
	text := r.String()
	r.p.Keep(list, text)
	return text
}

func (r *reader) metadata() {
	r.Object([]field{
		{"pid", &r.p.PID}, {"init_time", &r.p.Start}, {"fini_time", &r.p.End},
		{"emulated", func() { r.p.FromWavetap, r.p.Emulated = true, r.Int() == 1 }},
		{"command", r.ArrayOf(func() { r.p.Command = append(r.p.Command, r.kept(build.Words)) })},
		{"config", r.settings},
		{"pauses", r.ArrayOf(r.pause)},
		{"node", func() { r.Member("hostname", &r.p.Host) }},
	})
}

func (r *reader) strings() {
	r.Object([]field{{"buffer_records", r.ArrayOf(r.kind)}, {"marker_api", r.ArrayOf(r.message)}})
}

func (r *reader) kind() {
	var kind build.Kind
	operation := func() { kind.Operations = append(kind.Operations, r.kept(build.Names)) }
	r.Object([]field{{"kind", &kind.Name}, {"operations", r.ArrayOf(operation)}})
	r.p.Keep(build.Names, kind.Name)
	r.kinds = append(r.kinds, kind)
}

func (r *reader) message() {
	var correlation int64
	var text build.Text
	r.Object([]field{{"key", &correlation}, {"value", func() { text = r.p.Text(r.Bytes()) }}})
	r.p.Attach(correlation, text)
}

// isCalls reports whether an array of that name holds calls or markers.
func isCalls(name string) bool {
	return strings.HasSuffix(name, "_api") || strings.HasSuffix(name, "_api_traces")
}

func (r *reader) bufferRecords() {
	for key := range r.Members() {
		switch name := string(key); {
		case name == "names":
			r.Each(r.kind)
		case strings.HasPrefix(name, "kernel_dispatch"):
			r.Each(r.dispatch)
		case strings.HasPrefix(name, "memory_cop"):
			r.Each(r.copy)
		case strings.HasPrefix(name, "memory_allocation"), strings.HasPrefix(name, "scratch_"):
			r.Each(r.allocation)
		case isCalls(name):
			r.Each(r.call)
		default:
			r.unread(name)
		}
	}
}

// unread skips an array of records for which a trace has no table.
func (r *reader) unread(name string) {
	r.Each(func() {
		r.Skip()
		r.p.Unread(name)
	})
}

func (r *reader) callbackRecords() {
	for key := range r.Members() {
		switch name := string(key); {
		case name == "counter_collection":
			r.Each(r.counted)
		case r.sdk && (isCalls(name) || slices.Contains(callbackArrays, name)):
			r.Each(func() { r.callback(name) })
		case !r.sdk && r.Peek() == '[':
			r.unread(name)
		default:
			r.Skip()
		}
	}
}
