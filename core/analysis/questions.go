package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/core/analysis/internal/counted"
	"wavetap/core/analysis/internal/durations"
	"wavetap/core/analysis/internal/efficiency"
	"wavetap/core/analysis/internal/energy"
	"wavetap/core/analysis/internal/findings"
	"wavetap/core/analysis/internal/hangs"
	"wavetap/core/analysis/internal/occupancy"
	"wavetap/core/analysis/internal/operators"
	"wavetap/core/analysis/internal/repeats"
	"wavetap/core/analysis/internal/utilization"
	"wavetap/core/internal/rows/hostprofile"
	"wavetap/core/internal/rows/scan"
)

//go:generate go run ./internal/pymethods

// Question is something that can be asked of any trace. The options of `wavetap show` and the methods of
// Python's Trace follow from it.
type Question struct {
	Method string // Its name for Ask, and in Python.
	Option string // Its option on the command line.
	Title  string
	Doc    string // The docstring of its Python method, to which the columns are added.

	// Arguments are the fields of Query that apply, by their names in Python. Those in Everywhere need not be listed.
	// Any of "pattern", "limit" and "by" at the head of the list may be given by position.
	Arguments []string
	Limit     int      // The default of the argument "limit".
	Choices   []string // The values of the argument "by", its default first. Nil allows any, and the default is none.

	table  string // The table whose Remedy explains an empty answer.
	byHost bool   // Its rows are about GPUs, which the ranks on a host may share.
	method scan.Method
}

// Everywhere lists the arguments that every question takes.
var Everywhere = []string{"start", "end", "processes"}

var (
	byName        = []string{"pattern", "any_thread"}
	inRange       = []string{"range", "any_thread"}
	byNameInRange = []string{"pattern", "range", "any_thread"}
	ofCounters    = []string{"pattern", "by", "target", "range", "any_thread"}

	kernelOrDispatch = []string{"kernel", "dispatch"}
)

// Questions lists every question.
var Questions = []Question{{
	Method: "top_kernels", Option: "kernels", Title: "Kernels", Arguments: byNameInRange,
	Doc:   "Return a row for each kernel name, the greatest total time first.",
	table: "kernels", method: durations.Kernels,
}, {
	Method: "top_categories", Option: "categories", Title: "Kernels by category", Arguments: byNameInRange,
	Doc: "Return a row for each category of kernels, such as GEMM, the greatest total time first.\n\n" +
		"`kernels` is the number of its names, and `top_kernel` the one that took most time.",
	table: "kernels", method: durations.Categories,
}, {
	Method: "top_operators", Option: "operators", Title: "Operators", Arguments: []string{"pattern", "by_shape", "range", "any_thread"},
	Doc: "Return a row for each PyTorch operator that led to work on a GPU, the greatest `kernel_time` first.\n\n" +
		"`kernels` and `kernel_time` are the kernels and copies that it launched itself, and `inclusive_time`\n" +
		"adds those of the operators that it called. With `by_shape`, there is a row for each set of inputs,\n" +
		"with the FLOPs and bytes that their shapes imply.",
	table: "operators", method: operators.Top,
}, {
	Method: "top_lines", Option: "lines", Title: "The GPU's time by Python line", Arguments: byNameInRange,
	Doc:   "Return a row for each Python line that launched kernels or copies, the greatest total time first.",
	table: "kernels", method: durations.Lines,
}, {
	Method: "top_copies", Option: "copies", Title: "Copies", Arguments: byNameInRange,
	Doc:   "Return a row for each direction of the copies in `all_copies`.",
	table: "copies", method: durations.Copies,
}, {
	Method: "all_copies", Option: "all-copies", Title: "Each copy", Arguments: byNameInRange,
	Doc: "Return a row for each copy, whether an engine, a kernel of HIP's or the CPU made it.\n\n" +
		"`pattern` is found in the direction.",
	table: "copies", method: durations.AllCopies,
}, {
	Method: "top_calls", Option: "calls", Title: "Calls", Arguments: byNameInRange,
	Doc:   "Return a row for each function in `api`, the greatest total time first.",
	table: "api", method: durations.Calls,
}, {
	Method: "range_times", Option: "ranges", Title: "Ranges, with what was launched in them", Arguments: byName,
	Doc: "Return a row for each name of a marker range, with the work that was launched in it.\n\n" +
		"The columns from `total` to `max` are times on the host.",
	table: "markers", method: durations.Ranges,
}, {
	Method: "steps", Option: "steps", Title: "Steps", Arguments: []string{"pattern", "any_thread", "by"},
	Doc: "Return a row for each step, in order, with the work that was launched in it.\n\n" +
		"The steps are the marker ranges, or else repeats of kernels. `by` is \"kernels\", or names a function.",
	table: "markers", method: durations.Steps,
}, {
	Method: "steady_state", Option: "steady", Title: "Steady state",
	Doc:   "Return a row for each process whose kernels repeat: its steps after warm-up.",
	table: "kernels", method: repeats.SteadyState,
}, {
	Method: "gpu_breakdown", Option: "breakdown", Title: "Where the GPU's time goes", Arguments: inRange,
	Doc:   "Return a row for each GPU: its time divided among computing, communicating, copying and idling.",
	table: "kernels", byHost: true, method: utilization.Breakdown,
}, {
	Method: "idle_causes", Option: "idle-causes", Title: "Idle time by cause", Arguments: inRange,
	Doc:   "Return a row for each GPU and cause of its idle time, the greatest first.",
	table: "kernels", byHost: true, method: utilization.Causes,
}, {
	Method: "explain", Option: "findings", Title: "Findings", Arguments: append([]string{"target"}, inRange...),
	Doc: "Return a row for each reason why the program is slow, the greatest saving first.\n\n" +
		"`explanation` gives the same as a page of text.",
	table: "kernels", byHost: true, method: findings.Explain,
}, {
	Method: "hangs", Option: "hangs", Title: "Where the program stood at the end",
	Doc: "Return a row for each queue's oldest unfinished dispatch, and each thread that had not ended.\n\n" +
		"`stalled` is how long the queue or the thread's open call had stood still, and `waiting` how many\n" +
		"dispatches are behind it. `behind` is true for the ranks that the others wait for.",
	method: hangs.Method,
}, {
	Method: "gpu_busy", Option: "busy", Title: "Busy and idle time", Arguments: inRange,
	Doc:   "Return a row for each GPU: how long a kernel or copy ran, between its first and its last.",
	table: "kernels", byHost: true, method: utilization.Busy,
}, {
	Method: "idle_gaps", Option: "gaps", Title: "Longest idle gaps", Arguments: []string{"limit", "any_thread"}, Limit: 10,
	Doc:   "Return the longest times in which a GPU had no work, and what the thread that ended each did.",
	table: "kernels", byHost: true, method: utilization.Gaps,
}, {
	Method: "launch_latency", Option: "latency", Title: "Time from launch to start", Arguments: byNameInRange,
	Doc:   "Return a row for each kernel name: the time from its launch to its start on the GPU.",
	table: "kernels", method: durations.Latency,
}, {
	Method: "queue_depth", Option: "queues", Title: "Queue depth", Arguments: inRange,
	Doc:   "Return a row for each queue: how many dispatches were launched and not yet finished.",
	table: "kernels", method: utilization.Queues,
}, {
	Method: "copy_overlap", Option: "overlap", Title: "Overlap of copies and kernels", Arguments: inRange,
	Doc:   "Return a row for each GPU: how much of its copying was hidden behind kernels.",
	table: "kernels", byHost: true, method: utilization.Overlap,
}, {
	Method: "peak_memory", Option: "memory", Title: "Peak memory",
	Doc:   "Return a row for each process and agent whose memory it used, the highest peak first.",
	table: "allocations", method: utilization.PeakMemory,
}, {
	Method: "memory_use", Option: "memory-use", Title: "Memory in use over time",
	Doc:   "Return a row for each allocation and free, in order, with the bytes in use after it.",
	table: "allocations", method: utilization.MemoryUse,
}, {
	Method: "gpu_sensors", Option: "sensors", Title: "Power, clocks and temperature",
	Doc:   "Return a row for each GPU: the energy that it used, and the means and peaks of its sensors.",
	table: "sensors", byHost: true, method: energy.Summary,
}, {
	Method: "kernel_occupancy", Option: "occupancy", Title: "Theoretical occupancy",
	Arguments: []string{"pattern", "target", "range", "any_thread"},
	Doc: "Return a row for each kernel and way of launching it: the waves that fit, and what limits them.\n\n" +
		"`target`, such as \"gfx942\", stands in for the GPU of a trace that names none.",
	table: "kernels", method: occupancy.Kernels,
}, {
	Method: "kernel_counters", Option: "counters", Title: "Counters, for a dispatch", Arguments: []string{"pattern"},
	Doc:   "Return a row for each kernel name and counter, from every pass: its values for a dispatch.",
	table: "counters", method: counted.Kernels,
}, {
	Method: "derived_counters", Option: "derived-counters", Title: "Derived counters, for a dispatch",
	Arguments: ofCounters, Choices: kernelOrDispatch,
	Doc:   "Return a row for each kernel and derived counter, such as FETCH_SIZE, that its counters give.",
	table: "counters", method: efficiency.Derived,
}, {
	Method: "speed_of_light", Option: "speed-of-light", Title: "Speed of light", Arguments: ofCounters, Choices: kernelOrDispatch,
	Doc: "Return a row for each kernel and metric: its value, the GPU's peak, and its share of that.\n\n" +
		"`by=\"dispatch\"` gives the rows for each dispatch. `reason` says why a value is null.",
	table: "counters", method: efficiency.SpeedOfLight,
}, {
	Method: "roofline", Option: "roofline", Title: "Roofline", Arguments: ofCounters, Choices: kernelOrDispatch,
	Doc: "Return a row for each kernel and level of memory: which roof bounds it, and how near it is.\n\n" +
		"`flops` and `bytes` are totals of `count` dispatches. The `limiting` row has the kernel's verdict.",
	table: "counters", method: efficiency.Roofline,
}, {
	Method: "roofs", Option: "roofs", Title: "Roofs", Arguments: []string{"target"},
	Doc:   "Return a row for each roof of the GPUs that counted: a level's bandwidth, or a precision's rate.",
	table: "counters", method: efficiency.Roofs,
}, {
	Method: "top_functions", Option: "functions", Title: "Probed host functions", Arguments: []string{"pattern"},
	Doc:   "Return a row for each probed host function, the greatest time of its own first.",
	table: "call_tree", method: hostprofile.Functions,
}, {
	Method: "top_samples", Option: "samples", Title: "Sampled host functions", Arguments: []string{"pattern"},
	Doc:   "Return a row for each host function in the sampled stacks, the greatest time on a CPU first.",
	table: "samples", method: hostprofile.Samples,
}, {
	Method: "host_usage", Option: "usage", Title: "Host memory and CPU time",
	Doc:   "Return a row for each process whose memory and CPU time were sampled.",
	table: "usage", method: hostprofile.Usage,
}, {
	Method: "kernel_skew", Option: "kernel-skew", Title: "Kernel time compared between ranks",
	Arguments: []string{"pattern", "range", "per_step", "any_thread"},
	Doc: "Return a row for each kernel name: how its total time differs between ranks, the most skewed first.\n\n" +
		"With `per_step`, there is a row for each opening of `range` too.",
	table: "kernels", method: durations.KernelSkew,
}, {
	Method: "step_skew", Option: "step-skew", Title: "Steps compared between ranks", Arguments: byName,
	Doc:   "Return a row for each opening of a marker range, in order: how the ranks differ in it.",
	table: "markers", method: durations.StepSkew,
}}

// Find returns the question that has a Method.
func Find(method string) (Question, error) {
	i := slices.IndexFunc(Questions, func(q Question) bool { return q.Method == method })
	if i < 0 {
		return Question{}, fmt.Errorf("%w: there is no question %q", ErrQuery, method)
	}
	return Questions[i], nil
}

// findFor is Find, and also checks the query's By and gives it the question's default.
func findFor(method string, query *Query) (Question, error) {
	q, err := Find(method)
	if q.Choices == nil {
		return q, err
	}
	query.By = cmp.Or(query.By, q.Choices[0])
	if !slices.Contains(q.Choices, query.By) {
		return q, fmt.Errorf("%w: %s makes no row by %q; choose from %s", ErrQuery, method, query.By, strings.Join(q.Choices, ", "))
	}
	return q, nil
}

// Schema returns the columns of the question's answer.
func (q Question) Schema() *arrow.Schema { return q.method.Schema() }
