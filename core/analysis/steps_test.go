package analysis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wavetap/arrowout"
)

const (
	microsecond = 1000
	millisecond = 1000 * microsecond
)

// A program launches kernels on one queue, each as the one before it ends.
type program struct {
	tables
	now int64
}

func (p *program) launch(length int64, names ...string) {
	for _, name := range names {
		p.kernels = append(p.kernels, kernel(name, p.now, p.now, p.now+length))
		p.now += length
	}
}

func (p *program) launchGraph(length int64, names ...string) {
	first, launch := len(p.kernels), p.now
	p.launch(length, names...)
	for i := range names {
		p.kernels[first+i].Enqueue = launch
	}
}

func (p *program) call(name string, length int64) {
	p.calls = append(p.calls, called(name, int64(len(p.calls)+1), p.now, p.now+length))
	p.now += length
}

func TestStepsAreFoundInModelsOfAnyShape(t *testing.T) {
	directory := t.TempDir()
	names := func(t *rapid.T, prefix string, fewest, most int) []string {
		name := rapid.Map(rapid.IntRange(0, 5), func(n int) string { return fmt.Sprint(prefix, n) })
		return rapid.SliceOfN(name, fewest, most).Draw(t, prefix)
	}
	rapid.Check(t, func(t *rapid.T) {
		layers := slices.Repeat(names(t, "layer", 1, 8), rapid.IntRange(1, 12).Draw(t, "layers"))
		step := slices.Concat([]string{"embed"}, layers, names(t, "head", 0, 4))
		steps := rapid.IntRange(4, 20).Draw(t, "steps")
		var p program
		p.launch(7, names(t, "setup", 0, 3)...)
		var want []string
		for range steps {
			want = append(want, fmt.Sprint(p.now, 10*len(step), len(step), " false kernels"))
			p.launch(10, step...)
		}
		p.launch(7, names(t, "save", 0, 2)...)
		expect(t, ask(t, p.write(t, directory), "steps", Query{}), "start duration kernels warmup found_by", want...)
	})
}

func TestThreeStepsThatEndWithTheirOnlyOwnKernel(t *testing.T) {
	var p program
	for range 3 {
		p.launch(10, append(slices.Repeat([]string{"a", "b"}, 20), "evaluate")...)
	}
	expect(t, ask(t, p.write(t, t.TempDir()), "steps", Query{}), "start kernels", "0 41", "410 41", "820 41")
}

func TestWarmupIsToldFromTheSteadyState(t *testing.T) {
	var p program
	p.launch(100, "load")
	for _, length := range []int64{500, 40, 10, 10, 11, 10, 30, 10, 10, 10} { // A later slow step is no warm-up.
		p.launch(length, "a", "b")
	}
	trace := p.write(t, t.TempDir())
	expect(t, ask(t, trace, "steps", Query{Limit: 3}), "step warmup", "0 true", "1 true", "2 false")
	expect(t, ask(t, trace, "steady_state", Query{}), "start end steps warmup p50 kernels name", "1180 1382 8 2 20 2 a")
	if overview := ask(t, trace, "explain", Query{}).Overview; !strings.Contains(overview[0], "8 steps of 20 ns") {
		t.Errorf("the overview is %q", overview)
	}
}

func TestGraphsAreStepsThoughTheyDiffer(t *testing.T) {
	var p program
	p.launchGraph(10, "a", "b", "c")
	p.launch(10, "sample")
	p.launchGraph(10, "d", "e")
	expect(t, ask(t, p.write(t, t.TempDir()), "steps", Query{}), "start kernels found_by", "0 4 graphs", "40 2 graphs")
}

func TestWhereNothingRepeatsThatIsSaid(t *testing.T) {
	var p program
	p.launch(10, "a", "b", "c", "d", "b", "e", "f")
	trace := p.write(t, t.TempDir())
	for _, method := range []string{"steps", "steady_state"} {
		answer := ask(t, trace, method, Query{})
		expect(t, answer, "start")
		expectNote(t, answer, "No steps were found")
	}
}

func TestStepsByACallOrAFunction(t *testing.T) {
	var p program
	for _, kernels := range [][]string{{"a"}, {"b", "c", "d"}, {"e", "f"}} {
		start := p.now
		p.call("hipMemsetAsync", 1)
		p.launch(10, kernels...)
		p.call("hipStreamSynchronize", 2)
		p.hostCalls = append(p.hostCalls, arrowout.HostCall{Process: 1, TID: 1, Name: "advance", Start: start, End: arrowout.Some(p.now)})
	}
	trace := p.write(t, t.TempDir())
	const columns = "start duration kernels found_by"
	expect(t, ask(t, trace, "steps", Query{By: "Memset"}), columns, "0 13 1 call", "13 33 3 call", "46 21 2 call")
	expect(t, ask(t, trace, "steps", Query{By: "Synchronize"}), columns, "1 12 1 call", "13 33 3 call", "46 23 2 call")
	expect(t, ask(t, trace, "steps", Query{By: "advance"}), columns, "0 13 1 function", "13 33 3 function", "46 23 2 function")
	expectNote(t, ask(t, trace, "steps", Query{By: "retreat"}), `No call or probed function matches "retreat"`)
}
