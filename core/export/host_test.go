package export_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"wavetap/arrowout"
	"wavetap/core/export"
)

func sampled(milliseconds int64, state string, stack ...string) arrowout.Sample {
	return arrowout.Sample{TID: 7, Time: milliseconds * 1e6, Period: 10e6, State: state, Stack: stack}
}

// sampledThreads has the samples of two threads that had the same tid, one after the other.
var sampledThreads = []tableFiller{
	table(arrowout.Process{PID: arrowout.Some[int32](5), Start: at(1e6), End: at(110e6)}),
	table(arrowout.Thread{TID: 7, Index: 2, Start: at(80e6)}, arrowout.Thread{TID: 7, Index: 1, Start: at(1e6), End: at(70e6)}),
	table(sampled(20, "RUNNING", "main", "work"), sampled(31, "RUNNING", "main", "work"), sampled(40, "WAITING", "main", "sleep"),
		sampled(50, "RUNNING", "main"), sampled(100, "RUNNING", "main", "work")),
}

func expectStacks(t *testing.T, tables []tableFiller, types, folded string, samples ...string) {
	t.Helper()
	e := exportOf(t, traceOf(t, tables...), export.Options{Formats: []string{"pprof", "folded"}})
	if got := string(must(os.ReadFile(string(e) + ".folded"))(t)); got != folded {
		t.Errorf("the folded stacks are\n%s, not\n%s", got, folded)
	}
	p := must(profile.ParseData(must(os.ReadFile(string(e) + ".pb.gz"))(t)))(t)
	var names, got []string
	for _, kind := range p.SampleType {
		names = append(names, kind.Type)
	}
	for _, s := range p.Sample {
		var stack []string
		for _, l := range s.Location {
			stack = append(stack, l.Line[0].Function.Name)
		}
		got = append(got, fmt.Sprint(s.Label["thread"], stack, s.Value))
	}
	if strings.Join(names, " ") != types || !slices.Equal(got, samples) {
		t.Errorf("pprof has %q of %q, not %q of %q", got, names, samples, types)
	}
}

func TestStacksComeFromTheSamples(t *testing.T) {
	expectStacks(t, append(slices.Clip(sampledThreads), twoWorkers), "samples wall cpu", "main 10000000\nmain;sleep 10000000\nmain;work 30000000\n",
		"[1] [work main] [2 20000000 20000000]", "[1] [sleep main] [1 10000000 0]", "[1] [main] [1 10000000 10000000]",
		"[2] [work main] [1 10000000 10000000]")
}

func TestWithoutSamplesStacksComeFromTheCallTree(t *testing.T) {
	tree := treeOf(callNode(0, 0, "app", 9), callNode(0, 1, "pthread_create", 1), callNode(1, 2, "start_thread", 7), callNode(1, 3, "a;b\n", 2, 3))
	expectStacks(t, []tableFiller{tree}, "calls wall", "app 8000000\napp;pthread_create 1000000\nstart_thread 2000000\nstart_thread;a:b  5000000\n",
		"[0] [app] [1 8000000]", "[0] [pthread_create app] [1 1000000]", "[1] [start_thread] [1 2000000]", "[1] [a;b\n start_thread] [2 5000000]")
}

func TestHostFormatsWriteNothingOfAGPUTrace(t *testing.T) {
	o := export.Options{Formats: []string{"pprof", "folded", "rocprof-sys"}}
	if files := must(export.Write(t.Context(), traceOf(t, oneGPU), exported(t.TempDir()+"/out").prefix, o))(t); len(files) > 0 {
		t.Errorf("it wrote %q", files)
	}
}

func TestTimelinesHaveProbedCallsAndAFlameChartOfSamples(t *testing.T) {
	const calls, samples = "THREAD 1 (7)", "THREAD 1 (7) SAMPLES"
	trace := traceOf(t, append(slices.Clip(sampledThreads),
		table(arrowout.HostCall{TID: 7, Name: "inner", Depth: 1, Start: 2e6, End: at(9e6)}, arrowout.HostCall{TID: 7, Name: "never left", Start: 2e6}),
		table(arrowout.Call{TID: 7, Domain: "HIP_RUNTIME_API", Name: "hipFree", Correlation: 1, Start: 2e6, End: at(9e6)}))...)
	want := []slice{
		{"start_thread", calls, 1e6, 70e6, 0},
		{"never left", calls, 2e6, 70e6, 1}, {"inner", calls, 2e6, 9e6, 2}, {"hipFree", calls, 2e6, 9e6, 3},
		{"main", samples, 10e6, 50e6, 0}, {"work", samples, 10e6, 31e6, 1}, {"sleep", samples, 31e6, 40e6, 1},
		{"start_thread", calls, 80e6, 110e6, 0}, {"main", samples, 90e6, 100e6, 0}, {"work", samples, 90e6, 100e6, 1},
	}
	if got := slicesOf(t, trace); !slices.Equal(got, want) {
		t.Errorf("the slices are %v, not %v", got, want)
	}
	var inChrome, inPerfetto []string
	for _, e := range chromeEvents(t, trace, "X") {
		inChrome = append(inChrome, fmt.Sprint(e.at("name").text(), decimal(e.at("ts").String())*1e3, decimal(e.at("dur").String())*1e3))
	}
	for _, s := range want {
		inPerfetto = append(inPerfetto, fmt.Sprint(s.name, float64(s.start), float64(s.end-s.start)))
	}
	slices.Sort(inChrome)
	if !slices.Equal(inChrome, slices.Sorted(slices.Values(inPerfetto))) {
		t.Errorf("Chrome's events are %q, not %q", inChrome, inPerfetto)
	}
}

func TestSamplesThatComeLateOrOverlapStillNest(t *testing.T) {
	const track = "THREAD 1 (7) SAMPLES"
	got := slicesOf(t, traceOf(t, table(arrowout.Process{Start: at(1)}),
		table(sampled(24, "WAITING", "main", "sleep"), sampled(20, "RUNNING", "main", "work"), sampled(34, "WAITING", "main", "sleep"))))
	want := []slice{{"main", track, 10e6, 34e6, 0}, {"work", track, 10e6, 20e6, 1}, {"sleep", track, 20e6, 34e6, 1}}
	if !slices.Equal(got, want) {
		t.Errorf("the slices are %v, not %v", got, want)
	}
}

func chromeEvents(t *testing.T, trace *arrowout.Trace, phase string) []node {
	file := must(os.Open(string(exportOf(t, trace, export.Options{Formats: []string{"chrome"}})) + ".pt.trace.json.gz"))(t)
	defer file.Close()
	events := parse(t, string(must(io.ReadAll(must(gzip.NewReader(file))(t)))(t))).at("traceEvents").list()
	return slices.DeleteFunc(events, func(e node) bool { return e.at("ph").text() != phase })
}

func TestCPUUseIsThatBetweenTwoReadings(t *testing.T) {
	trace := traceOf(t, oneProcess, table(arrowout.Usage{Time: 1000, User: 100},
		arrowout.Usage{Time: 2000, User: 1100, System: 500}, arrowout.Usage{Time: 4000, User: 1600, System: 500}))
	var got []string
	for _, e := range chromeEvents(t, trace, "C") {
		if strings.HasPrefix(e.at("name").text(), "CPU") {
			got = append(got, e.at("ts").String(), e.at("args.percent").String())
		}
	}
	if want := []string{"1.000", "150", "2.000", "25"}; !slices.Equal(got, want) {
		t.Errorf("the times and shares are %q, not %q", got, want)
	}
}
