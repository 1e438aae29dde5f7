package record

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/counters/metric"
	"wavetap/core/counters/pmc"
	"wavetap/core/export"
	"wavetap/core/internal/settings/size"
	"wavetap/core/internal/threadtrace"
)

// Options say what to record. The zero Options trace HIP calls, kernels, copies and markers.
type Options struct {
	// The trace is DIRECTORY/NAME.wavetap, and exports are DIRECTORY/NAME_*. Both take rocprofv3's placeholders,
	// such as %pid%. The default is a new name in the working directory.
	Directory, Name string

	// These hold for the whole run, and are read from its first job.
	Path      string   // The trace's path as it stands, in place of Directory and Name.
	Overwrite bool     // Replace a trace of that name.
	Env       []string // The command's environment; nil for this process's.
	Libraries string   // The directory of the probe and the agent; by default, what `wavetap --libraries` prints.

	// Domains are named as in `wavetap run --trace`, such as "hip" or "kernel". A name after a minus, such as
	// "-hsa", is taken out of the domains before it, or out of the default.
	Domains    []string
	Arguments  bool // Record the arguments and result of each call.
	Lines      bool // Record the Python line of each kernel, copy and HIP call.
	Host       Host
	SensorHz   float64  // How many times a second to read the GPUs' sensors; 0 for not at all.
	SensorGPUs []uint   // The indexes of the GPUs whose sensors are read; nil for all.
	Preload    []string // Libraries to put first in LD_PRELOAD.

	BufferBytes    uint64 // Of each thread's buffer, rounded up to a power of two; 0 for 2 MiB.
	WatermarkBytes uint64 // The fill at which a buffer is emptied at once; 0 for a quarter.
	Discard        bool   // Drop records and count them when a buffer is full, and do not wait.

	KeepLast  arrowout.Keep // Keep only the last stretch of the run, as a flight recorder.
	HangAfter time.Duration // Call Plan.OnHang when there has been no progress for so long. It turns on Lines and slow sampling.

	Periods         []Period // Record only in these; none for the whole run.
	SelectedRegions bool     // Record only between roctxProfilerResume(0) and roctxProfilerPause(0).
	NestedRegions   bool     // Like SelectedRegions, but each resume needs a pause of its own.
	SelectedRanges  []string // Record only while a ROCTx range or a PyTorch label with one of these names is open.

	Counters      []string    // NAME, or NAME:device=N. The command is run as many times as they need.
	Presets       []string    // Such as "roofline", or a metric. Their counters for each GPU are added to Counters.
	CounterGroups [][]string  // In place of Counters: groups that alternate within one run.
	ReplayMode    string      // "kernel" runs each dispatch once for each pass; "application" or "" runs the command so.
	GroupInterval uint64      // For how many dispatches each group is counted; 0 for 1.
	GPUs          []uint      // The indexes of the GPUs to count on; none for all.
	Sources       pmc.Sources // Where aqlprofile and the counters' definitions are.
	ThreadTrace   *ThreadTrace

	// These choose the dispatches that are counted or thread-traced.
	KernelInclude, KernelExclude string   // Regular expressions.
	Iterations, Dispatches       []string // Of each kernel's launches, and of dispatch ids, as in "1,3-5".
	Ranges                       []string // The names of ROCTx ranges.

	Export     export.Options // What Run exports when the command has ended.
	PassPrefix string         // What the folder of each pass's exports begins with. If set, a lone pass of counters has one too.
}

// ThreadTrace is the settings of a thread trace. Begin with NewThreadTrace.
type ThreadTrace = threadtrace.Settings

// NewThreadTrace returns the default settings of a thread trace.
func NewThreadTrace() *ThreadTrace { return threadtrace.Defaults() }

// An OptionError says that the options are at fault, and not the machine or the command.
type OptionError struct{ Cause error }

func (e OptionError) Error() string { return e.Cause.Error() }
func (e OptionError) Unwrap() error { return e.Cause }

// AddFlags declares the flags of `wavetap run` that say what one job records. Call what it returns after parsing.
func (o *Options) AddFlags(flags *pflag.FlagSet) (finish func() error) {
	flags.StringVarP(&o.Directory, "output-directory", "d", "", "write in `DIR` (default the working directory)")
	flags.StringVarP(&o.Name, "output-file", "o", "",
		"call the trace `NAME`.wavetap, and exports NAME_*; both options take placeholders, such as %pid% and %rank%")
	domains := addDomainFlags(flags)
	flags.BoolVar(&o.Arguments, "arguments", false, "record the arguments and result of each call")
	flags.BoolVar(&o.Lines, "lines", false, "record the Python file and line of each kernel, copy and HIP call")

	o.BufferBytes = defaultBufferBytes
	flags.Var((*size.Flag)(&o.BufferBytes), "buffer-size", "the buffer of each thread, from 4KiB to 1GiB")
	flags.Var((*size.Flag)(&o.WatermarkBytes), "buffer-watermark", "the fill at which it is emptied at once (default a quarter)")
	policy := flags.String("buffer-policy", "lossless",
		"when a buffer is full, `POLICY` lossless waits, and discard drops records and counts them")

	flags.Var((*keepFlag)(&o.KeepLast), "keep-last", "record all the time, and keep only the last stretch, such as 30s or 500MiB")
	flags.Var((*TimeFlag)(&o.HangAfter), "hang-after", "report where the program is when it has made no progress for so long")

	periods := flags.StringArrayP("collection-period", "P", nil,
		"record only in each `DELAY:DURATION:REPEAT`, one after another; a repeat of 0 is for ever")
	unit := flags.String("collection-period-unit", "sec", "their `UNIT`: hour, min, sec, msec, usec or nsec")
	flags.BoolVar(&o.SelectedRegions, "selected-regions", false,
		"record only between roctxProfilerResume(0) and roctxProfilerPause(0)")
	flags.BoolVar(&o.NestedRegions, "selected-regions-ref-count", false, "likewise, but each resume needs a pause of its own")
	flags.StringArrayVar(&o.SelectedRanges, "selected-ranges", nil, "record only while a range called `NAME` is open in the process")

	flags.StringArrayVar(&o.Counters, "pmc", nil,
		"collect these `COUNTERS`, in as many runs as they need; NAME:device=N is for one GPU")
	flags.StringArrayVar(&o.Presets, "preset", nil,
		"collect the counters for these `PRESETS`: "+strings.Join(metric.Presets, ", ")+", or a metric")
	flags.StringVar(&o.ReplayMode, "replay-mode", "",
		"for each further pass, run the command again (`MODE` application, the default) or each dispatch (kernel)")
	flags.Uint64Var(&o.GroupInterval, "pmc-group-interval", 1, "go on to the next of the pmc_groups every `N` dispatches")
	o.Sources.AddFlags(flags)
	flags.StringVar(&o.KernelInclude, "kernel-include-regex", "", "count or thread-trace only kernels whose names match `REGEX`")
	flags.StringVar(&o.KernelExclude, "kernel-exclude-regex", "", "and not those that match `REGEX`")
	flags.StringArrayVar(&o.Iterations, "kernel-iteration-range", nil, "only these `LAUNCHES` of each kernel, as in [1,3-5]")
	flags.StringArrayVar(&o.Dispatches, "dispatch-range", nil, "only the dispatches with these `IDS`, as in 10-20")
	flags.StringArrayVar(&o.Ranges, "range", nil, "only what is launched in a ROCTx range called `NAME`")
	flags.UintSliceVar(&o.GPUs, "gpu-index", nil, "count only on the GPUs with these `INDEXES`")
	threadTrace := threadtrace.AddFlags(flags)
	o.Export.AddFlags(flags)
	flags.StringArrayVar(&o.Preload, "preload", nil, "put these `LIBRARIES` first in LD_PRELOAD (default $ROCPROF_PRELOAD)")

	return func() (err error) {
		o.Domains, o.ThreadTrace, o.Discard = domains(), threadTrace(), strings.EqualFold(*policy, "discard")
		switch {
		case !o.Discard && !strings.EqualFold(*policy, "lossless"):
			return fmt.Errorf("unknown buffer policy %q; choose lossless or discard", *policy)
		case o.BufferBytes == 0:
			return badBuffer(0)
		case o.GroupInterval == 0:
			return errors.New("--pmc-group-interval is 0; give a number of dispatches from 1 up")
		}
		o.Periods, err = parsePeriods(strings.Fields(strings.Join(*periods, " ")), *unit)
		return err
	}
}

// Validate returns what is wrong with the options on any machine, as an OptionError.
func (o Options) Validate() error {
	_, err := newJob(o)
	return err
}

// UsesAQLProfile reports whether counters or a thread trace are asked for.
func (o Options) UsesAQLProfile() bool { return o.UsesCounters() || o.ThreadTrace != nil }

// UsesCounters reports whether any counter is asked for.
func (o Options) UsesCounters() bool {
	return !pmc.Request{Counters: o.Counters, Presets: o.Presets, Groups: o.CounterGroups}.Empty()
}
