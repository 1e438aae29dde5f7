package main

import (
	"errors"

	"github.com/spf13/pflag"

	"wavetap/core/att"
)

// threadTraceFlags are those that shape a thread trace without asking for one, as in rocprofv3.
const threadTraceFlags = "att-target-cu att-shader-engine-mask att-simd-select att-buffer-size att-gpu-index " +
	"att-serialize-all att-consecutive-kernels att-perfcounters att-perfcounter-ctrl att-perfcounter-exclude " +
	"att-perfcounter-target-only att-activity"

// declareThreadTrace declares the --att flags, and returns what reads them into a job that has its request for counters.
func declareThreadTrace(flags *pflag.FlagSet, j *job) func() error {
	s := att.Settings{BufferBytes: att.DefaultBufferBytes}
	on := flags.Bool("att", false, "capture a thread trace of the first launch of each kernel, or as the filters say")
	flags.BoolVar(on, "advanced-thread-trace", false, "")
	flags.Lookup("advanced-thread-trace").Hidden = true
	flags.StringVar(&s.Mode, "att-mode", "", "`MODE` dispatch captures kernels one by one, and device whatever runs")
	flags.Uint64Var(&s.Buffers, "att-buffers", 1, "stream the trace through `N` buffers on the host, from 3; implies device mode")
	flags.BoolVar(&s.NoDetail, "att-no-detail", false, "keep occupancy and shader data, but no instructions")
	flags.Uint64Var(&s.TargetCU, "att-target-cu", 1, "trace the instructions of this `CU` or WGP of each engine")
	flags.Uint64Var(&s.EngineMask, "att-shader-engine-mask", 1, "trace the shader engines in this `MASK`")
	flags.Uint64Var(&s.SIMDs, "att-simd-select", 0xf, "trace these `SIMDS`: a mask on gfx9, later an index")
	flags.Var((*size)(&s.BufferBytes), "att-buffer-size", "the buffer on each GPU, which its engines share")
	flags.UintSliceVar(&s.GPUs, "att-gpu-index", nil, "trace only the GPUs with these `INDEXES`")
	flags.BoolVar(&s.SerializeAll, "att-serialize-all", false, "let no other kernel run beside one that is traced")
	flags.Uint64Var(&s.Consecutive, "att-consecutive-kernels", 0, "capture `N` kernels in a row from each that is chosen")
	flags.StringArrayVar(&s.Counters, "att-perfcounters", nil, "sample up to 8 `COUNTERS` of SQ into the trace, each NAME[:SIMD_MASK] (gfx9)")
	flags.Uint64Var(&s.CounterPeriod, "att-perfcounter-ctrl", 0, "their `PERIOD`, from 1 to 32")
	flags.Uint64Var(&s.ExcludedCUs, "att-perfcounter-exclude", 0, "leave the CUs in this `MASK` out of them")
	targetOnly := flags.Bool("att-perfcounter-target-only", false, "leave all but the target CU out of them")
	flags.Uint64Var(&s.Activity, "att-activity", 0, "sample the usual counters of activity, with this `PERIOD`")
	return func() error {
		implied := flags.Changed("att-mode") || flags.Changed("att-buffers") || s.NoDetail
		if !*on && (!implied || flags.Changed("att") || flags.Changed("advanced-thread-trace")) {
			return nil
		}
		if s.Filter = j.request.Filter; *targetOnly {
			s.ExcludedCUs |= 0xffff &^ (1 << s.TargetCU)
		}
		if err := s.Complete(); err != nil {
			return err
		}
		if s.HasCounters() && !j.request.Empty() {
			return errors.New("counters in the thread trace and --pmc need the same registers; collect them in separate runs")
		}
		// A command line that rocprofv3 would take gets the files that rocprofv3 would write.
		if j.threadTrace = &s; !implied {
			j.output.Formats = append(j.output.Formats, "att", "att-ui")
		}
		return nil
	}
}
