// Package kineto reads the Chrome traces of torch.profiler, which its library Kineto writes, in one pass. It also
// reads wavetap's own Chrome export, which has the same layout. Members and events may come in any order.
package kineto

import (
	"bytes"
	"io"
	"strconv"

	"wavetap/core/internal/lazy"
	"wavetap/core/load/internal/build"
	"wavetap/core/load/internal/jsonscan"
)

var (
	ownCategory = lazy.Regexp(`"cat"\s*:\s*"(?:cpu_op|Operator|cuda_runtime|user_annotation|python_function|ac2g|kernel)"`)
	rankInfo    = lazy.Regexp(`"distributedInfo"\s*:\s*\{[^{}]*?"rank"\s*:\s*(\d{1,9})`)
	rankInName  = lazy.Regexp(`(?i)rank[-_]?(\d{1,9})(?:\D|$)`)
)

// Recognise reports whether the head of a JSON file is that of one of these traces.
func Recognise(head []byte) bool {
	has := func(key string) bool { return bytes.Contains(head, []byte(`"`+key+`"`)) }
	return has("deviceProperties") || has("schemaVersion") && has("traceEvents") || has("ph") && ownCategory().Match(head)
}

// Rank returns the rank that the head of a file gives, or else that in its name, or build.Unknown.
func Rank(head []byte, name string) int64 {
	var match [][]byte
	if at := bytes.Index(head, []byte(`"distributedInfo"`)); at >= 0 {
		match = rankInfo().FindSubmatch(head[at:min(len(head), at+1<<10)])
	}
	if match == nil {
		match = rankInName().FindSubmatch([]byte(name))
	}
	if match == nil {
		return build.Unknown
	}
	rank, _ := strconv.ParseInt(string(match[1]), 10, 64)
	return rank
}

type reader struct {
	*jsonscan.Scanner
	b *build.Builder
	p *build.Process
	e event

	events   int64
	mixed    bool // Several pids were seen.
	hasLines bool // Some frame has a line of the user's.
	given    build.Arguments
	gpus     gpus
	started  map[int64]build.Call // The asynchronous ranges that are open, by id.

	// These remember what was made of texts that come again and again.
	words, lists memo[build.Word]
	frames       memo[build.Frame]
	functions    memo[function]
	symbols      memo[build.SymbolRef]
	directions   memo[build.Operation]
}

// Read reads a file as one process of the builder's, which has that rank unless the file says otherwise.
func Read(b *build.Builder, file io.Reader, rank int64) (err error) {
	defer jsonscan.Recover(&err)
	r := &reader{Scanner: jsonscan.New(file, "torch.profiler"), b: b, p: b.Process(), started: map[int64]build.Call{}}
	r.gpus.used = map[int64]build.AgentRef{}
	r.Lenient, r.p.Rank, r.p.NoRangeIDs = true, rank, true
	if r.Peek() == '[' {
		r.Each(r.event)
	} else {
		r.document()
	}
	if !r.Ended() {
		r.Fail("more follows the end of the document")
	} else if r.events == 0 && !r.p.FromWavetap {
		r.Fail("the document ends without an operator, a call or a kernel, so the profiler was never active")
	}
	r.finish()
	return nil
}

func (r *reader) document() {
	p := r.p
	onROCm := func() {
		r.Skip()
		r.gpus.amd = true
	}
	r.Object([]jsonscan.Field{
		{"traceEvents", r.ArrayOf(r.event)},
		{"baseTimeNanoseconds", &p.Base},
		{"deviceProperties", r.ArrayOf(r.device)},
		{"distributedInfo", func() { r.Member("rank", &p.Rank) }},
		{"host_name", &p.Host},
		{"hip_runtime_version", onROCm},
		{"starts_late", func() { p.StartsLate = r.Int() == 1 }},
		{"emulated", func() { p.FromWavetap, p.Emulated = true, r.Int() == 1 }},
	})
}

func (r *reader) finish() {
	const year2001 = 1e18
	p := r.p
	p.Base = max(p.Base, 0)
	if p.Start >= 0 {
		p.Start, p.End = p.Start+p.Base, p.End+p.Base
	}
	p.SinceEpoch = !p.FromWavetap && max(p.Base, p.Start) > year2001
	if p.StartsLate = p.StartsLate || !p.FromWavetap; r.hasLines {
		r.b.Note("torch.profiler gives the line at which a function begins, so `source` names the function that launched the work, " +
			"and not the line in it; --pytorch-trace with --lines records that line")
	}
	for _, open := range r.started {
		p.AddCall(&open)
	}
	r.gpus.describe(p)
	if len(r.gpus.used) > 0 && !p.FromWavetap { // torch.profiler records both or neither.
		r.b.MarkTraced("kernels")
		r.b.MarkTraced("copies")
	}
}

// A memo remembers a value for each text. It forgets them all when the texts take too much memory.
type memo[V any] struct {
	values map[string]V
	bytes  int
}

func (m *memo[V]) get(text []byte, create func([]byte) V) V {
	const most, overhead = 16 << 20, 64
	value, known := m.values[string(text)]
	if !known {
		if m.values == nil || m.bytes > most {
			*m = memo[V]{values: map[string]V{}}
		}
		value = create(text)
		m.values[string(text)], m.bytes = value, m.bytes+len(text)+overhead
	}
	return value
}
