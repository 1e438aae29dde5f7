package export_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"wavetap/arrowout"
	"wavetap/core/export"
)

func at(time int64) arrowout.Maybe[int64] { return arrowout.Some(time) }

func kernelRun(dispatch, start, end int64) arrowout.Kernel {
	return arrowout.Kernel{
		TID: 7, Dispatch: dispatch, KernelID: arrowout.Some[int32](2), Agent: 1, Enqueue: max(1, start-5),
		Start: arrowout.NonZero(start), End: arrowout.NonZero(end),
	}
}

var (
	oneGPU    = table(arrowout.Agent{Type: "CPU"}, arrowout.Agent{Agent: 1, Type: "GPU", Node: 1, ComputeUnits: 104})
	oneSymbol = table(arrowout.Symbol{KernelID: 2, Mangled: "_Z4fillPf"})
	amdFiles  = export.Options{Formats: []string{"csv", "json", "sdk-json"}, Stats: true}
)

func expectColumn(t *testing.T, rows []map[string]string, name string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range rows {
		got = append(got, row[name])
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s is %q, not %q", name, got, want)
	}
}

// stderrOf returns what run prints on os.Stderr.
func stderrOf(t *testing.T, run func()) string {
	file := must(os.Create(filepath.Join(t.TempDir(), "stderr")))(t)
	defer func(original *os.File) { os.Stderr = original; file.Close() }(os.Stderr)
	os.Stderr = file
	run()
	return string(must(os.ReadFile(file.Name()))(t))
}

func TestCountersAreJoinedAndUnknownValuesLeftOut(t *testing.T) {
	value := func(dispatch int64, name string, v float64) arrowout.Counter {
		return arrowout.Counter{Dispatch: dispatch, Counter: name, Value: arrowout.Maybe[float64]{Value: v, Valid: v >= 0}}
	}
	term := func(dispatch int64, xcc, engine int16, v float64) arrowout.CounterInstance {
		return arrowout.CounterInstance{
			Dispatch: dispatch, Counter: "WAVES", XCC: arrowout.Some(xcc), ShaderEngine: arrowout.Some(engine), Value: v,
		}
	}
	two := arrowout.Some[int16](2)
	trace := traceOf(t, oneGPU, oneSymbol,
		table(kernelRun(2, 10, 20), kernelRun(1, 30, 40), kernelRun(3, 0, 0), kernelRun(5, 50, 60), kernelRun(4, 70, 80)),
		table(value(2, "WAVES", 10), value(2, "BUSY", 0.5), value(3, "WAVES", 9), value(5, "WAVES", -1),
			value(4, "WAVES", -1), value(4, "BUSY", 0)),
		table(term(2, 1, 1, 4), term(2, 0, 0, 1), term(2, 1, 0, 3), term(2, 0, 1, 2), term(3, 0, 0, 9)),
		table(arrowout.CounterDefinition{Agent: 1, Counter: "WAVES", XCCs: two, ShaderEngines: two},
			arrowout.CounterDefinition{Agent: 1, Counter: "BUSY", Expression: arrowout.Some("A/B")}))
	var e exported
	said := stderrOf(t, func() { e = exportOf(t, trace, amdFiles) })
	if !strings.Contains(said, "3 of the rows of counters") || !strings.Contains(said, "1 of the rows of kernels") {
		t.Error("it said", said)
	}
	rows := e.csv(t, "counter_collection")
	expectColumn(t, rows, "Dispatch_Id", "2", "2", "4")
	expectColumn(t, rows, "Counter_Name", "BUSY", "WAVES", "BUSY")
	expectColumn(t, rows, "Counter_Value", "5.00000000e-01", "10.000000", "0.00000000e+00")
	expectColumn(t, e.csv(t, "kernel_trace"), "Dispatch_Id", "2", "1", "5", "4")
	expectColumn(t, e.csv(t, "kernel_stats"), "Calls", "4")

	results := e.results(t)
	counted := results.at("callback_records.counter_collection")
	counted.expect(t, "dispatch_data.dispatch_info.dispatch_id", "[2,5,4]")
	counted.expect(t, "dispatch_data.correlation_id.internal", "[2,5,4]")
	counted.expect(t, "records.value", "[[0.5,1.0,2.0,3.0,4.0],[],[0.0]]")
	counted.expect(t, "records.counter_id.handle", "[[1,2,2,2,2],[],[1]]")
	results.expect(t, "buffer_records.kernel_dispatch.correlation_id.internal", "[2,1,5,4]")
	results.expect(t, "counters.id.handle", "[2,1]")
	results.expect(t, "counters.is_derived", "[0,1]")
	results.expect(t, "counters.instances.dimensions.index", "[[[0,0],[0,1],[1,0],[1,1]],[[]]]")
	results.expect(t, "strings.counters.dimension_ids.name", `["DIMENSION_XCC","DIMENSION_SHADER_ENGINE"]`)
}

func TestWhatTheTraceDoesNotTellIsNotZero(t *testing.T) {
	nameless := kernelRun(1, 10, 20)
	nameless.KernelID = arrowout.Maybe[int32]{}
	e := exportOf(t, traceOf(t, oneGPU, oneSymbol, table(nameless)), amdFiles)
	expectColumn(t, e.csv(t, "kernel_trace"), "Kernel_Name", "(unknown)")
	expectColumn(t, e.csv(t, "kernel_trace"), "VGPR_Count", "")
	expectColumn(t, e.csv(t, "agent_info"), "Simd_Count", "0", "")
	expectColumn(t, e.csv(t, "agent_info"), "Cu_Count", "", "104")
	results := e.results(t)
	results.expect(t, "buffer_records.kernel_dispatch.dispatch_info.kernel_id", "[3]")
	results.expect(t, "kernel_symbols.formatted_kernel_name", `["","","fill(float*)","(unknown)"]`)
	results.expect(t, "kernel_symbols.group_segment_size", "[0,0,0,null]")
}

func TestWarningsGoToTheCallersFunctionAndNotToStderr(t *testing.T) {
	trace := traceOf(t, oneGPU, oneSymbol, table(kernelRun(1, 10, 20), kernelRun(2, 0, 0)),
		table(arrowout.Loss{Table: "api", Count: at(2), Reason: "full"}, arrowout.Loss{Table: "api", Count: at(3), Reason: "full"}))
	var warnings []string
	o, dir := amdFiles, t.TempDir()
	o.Warn = func(sentence string) { warnings = append(warnings, sentence) }
	printed := stderrOf(t, func() { must(export.Trace(t.Context(), trace, o, dir, "out"))(t) })
	want := []string{"loss in api (5): full", dir + "/out leaves out 1 of the rows of kernels: their times or values are unknown"}
	if printed != "" || !slices.Equal(warnings, want) {
		t.Errorf("it printed %q, and the warnings are %q", printed, warnings)
	}
}

func TestAgentIndexes(t *testing.T) {
	hidden := arrowout.Agent{Agent: 1, Type: "GPU", Node: 2, Topology: []arrowout.Argument{
		{Name: "node_id", Value: "5"}, {Name: "logical_node_id", Value: "2"}, {Name: "logical_node_type_id", Value: "1"},
	}}
	trace := traceOf(t, table(hidden), oneSymbol, table(kernelRun(1, 10, 20)))
	for index, want := range map[string]string{"": "Agent 2", "absolute": "Agent 5", "type-relative": "GPU 1"} {
		e := exportOf(t, trace, export.Options{Formats: []string{"CSV"}, AgentIndex: index})
		expectColumn(t, e.csv(t, "kernel_trace"), "Agent_Id", want)
	}
}

func TestAwkwardKernelNamesStayText(t *testing.T) {
	const own, renamed = "=f(\"a\",\n1)", "\t@step, \x1b[2J"
	inRange := kernelRun(2, 30, 35)
	inRange.Range = []string{"outer", renamed}
	trace := traceOf(t, oneGPU, table(arrowout.Symbol{KernelID: 2, Mangled: own}), table(kernelRun(1, 10, 20), inRange),
		table(arrowout.Counter{Dispatch: 1, Counter: "-C", Value: arrowout.Some(-1.0)}))
	o := amdFiles
	o.Rename = true
	e := exportOf(t, trace, o)
	expectColumn(t, e.csv(t, "kernel_trace"), "Kernel_Name", "'"+own, "'"+renamed)
	expectColumn(t, e.csv(t, "kernel_stats"), "Name", "'"+own, "'"+renamed)
	expectColumn(t, e.csv(t, "counter_collection"), "Kernel_Name", "'"+own)
	expectColumn(t, e.csv(t, "counter_collection"), "Counter_Name", "'-C")
	expectColumn(t, e.csv(t, "counter_collection"), "Counter_Value", "-1.00000000e+00")
	results := e.results(t)
	results.expect(t, "kernel_symbols.formatted_kernel_name", node{[]string{"", "", own}}.String())
	results.expect(t, "strings.correlation_id.external.value", node{[]string{renamed}}.String())
}

func TestStatisticsOfLongDurationsDoNotOverflow(t *testing.T) {
	const second = 1_000_000_000
	trace := traceOf(t, oneGPU, oneSymbol, table(kernelRun(1, 1, 1+10*second), kernelRun(2, 1, 1+20*second), kernelRun(3, 1, 1+30*second)))
	e := exportOf(t, trace, amdFiles)
	expectColumn(t, e.csv(t, "kernel_stats"), "StdDev", "10000000000.000000")
	e.results(t).expect(t, "summary.stats.sqr", "[1400000000000000000000]")
}

func TestSDKRecordsHaveDenseIDsWhateverTheTraceLost(t *testing.T) {
	call := func(id int64, domain, name string, end int64) arrowout.Call {
		return arrowout.Call{TID: 7, Domain: domain, Name: name, Start: id, End: arrowout.NonZero(end), Correlation: id}
	}
	kernels := []arrowout.Kernel{kernelRun(9, 100, 100), kernelRun(4, 200, 210), kernelRun(7, 300, 310), kernelRun(8, 0, 0)}
	kernels[0].Correlation, kernels[1].Correlation = at(6), at(3) // The second kernel's call never returned.
	trace := traceOf(t, oneGPU, oneSymbol, table(kernels...),
		table(call(6, "HIP_RUNTIME_API", "hipOfTheFuture", 50), call(2, "RCCL_API", "ncclAllReduce", 50),
			call(3, "HIP_RUNTIME_API", "hipLaunchKernel", 0), call(5, "HSA_CORE_API", "hsa_init", 50)),
		table(arrowout.Marker{TID: 7, Kind: "MARK", Name: "here", Start: 1, End: at(1)}),
		table(arrowout.Copy{TID: 8, Direction: "HOST_TO_DEVICE", Enqueue: 400, Start: at(400), End: at(410)}))
	var e exported
	stderrOf(t, func() { e = exportOf(t, trace, amdFiles) })
	sdk := parse(t, e.text(t, "sdk.json")).at("rocprofiler-sdk-json-tool")
	records := sdk.at("buffer_records")
	for array, want := range map[string]string{
		"hsa_api_traces": "[2]", "hip_api_traces": "[3,4,5,6]", "marker_api_traces": "[1]", "rccl_api_traces": "[7]",
		"kernel_dispatch": "[3,4,5]", "memory_copies": "[6]",
	} {
		records.expect(t, array+".correlation_id.internal", want)
	}
	records.expect(t, "kernel_dispatch.dispatch_info.dispatch_id", "[3,1,2]")
	records.expect(t, "kernel_dispatch.end_timestamp", "[101,210,310]")
	sdk.expect(t, "callback_records.hip_api_traces.timestamp", "[6,50,195,195,295,295,399,399]")
	sdk.expect(t, "callback_records.hip_api_traces.correlation_id.external", "[7,7,7,7,7,7,8,8]")
	var names []string
	for _, r := range records.at("hip_api_traces").list() {
		names = append(names, records.at("names").list()[r.at("kind").int()].at("operations").list()[r.at("operation").int()].text())
	}
	if want := "hipOfTheFuture" + strings.Repeat(",(untraced call)", 3); strings.Join(names, ",") != want {
		t.Errorf("the calls are %q", names)
	}
}

func TestWhichProcessesGetWhichNames(t *testing.T) {
	process := func(key int64, pid int32) arrowout.Process {
		return arrowout.Process{Process: key, PID: arrowout.Some(pid)}
	}
	processes := table(process(4, 11), process(3, 11), process(2, 10), process(1, 10), process(5, 12))
	for _, c := range []struct {
		marking []int64
		want    string
	}{
		{nil, "out:10"},
		{[]int64{5}, "out:12"},
		{[]int64{3, 4, 5}, "out_11:11 out_11_2:11 out_12:12"},
		{[]int64{2, 6}, "out_10:10 out_6:null"}, // wavetap was killed before process 6 had a row.
	} {
		var markers []arrowout.Marker
		for _, key := range c.marking {
			markers = append(markers, arrowout.Marker{Process: key, Kind: "MARK", End: at(0)})
		}
		o, e := export.Options{Formats: []string{"json"}}, exported(filepath.Join(t.TempDir(), "new", "out"))
		var got []string
		for _, file := range must(export.Write(t.Context(), traceOf(t, processes, table(markers...)), e.prefix, o))(t) {
			prefix := strings.TrimSuffix(file, "_results.json")
			got = append(got, fmt.Sprint(filepath.Base(prefix), ":", exported(prefix).results(t).at("metadata.pid")))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("with markers in %v, the files are %q, not %q", c.marking, got, c.want)
		}
	}
}

// expiring is a context that is cancelled once its Err has been called a given number of times.
type expiring struct {
	context.Context
	left int
}

func (c *expiring) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestAnExportThatIsCancelledAtAnyPointChangesNothing(t *testing.T) {
	trace := traceOf(t, oneGPU, oneSymbol, table(kernelRun(1, 10, 20)))
	e := exported(filepath.Join(t.TempDir(), "out"))
	if err := os.WriteFile(string(e)+"_results.json", []byte("older"), 0o666); err != nil {
		t.Fatal(err)
	}
	for asks := 0; ; asks++ {
		files, err := export.Write(&expiring{t.Context(), asks}, trace, e.prefix, amdFiles)
		if err == nil {
			e.results(t).expect(t, "buffer_records.kernel_dispatch.end_timestamp", "[20]")
			return
		}
		left := must(os.ReadDir(filepath.Dir(string(e))))(t)
		if !errors.Is(err, context.Canceled) || files != nil || len(left) != 1 || e.text(t, "results.json") != "older" {
			t.Fatalf("after %d asks: %v, with files %v and %v", asks, err, files, left)
		}
	}
}
