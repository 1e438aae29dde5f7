package threadtrace

import (
	"github.com/spf13/pflag"

	"wavetap/core/internal/settings/size"
)

// AddFlags declares the --att flags, and returns what gives their settings, or nil if they ask for no thread trace.
func AddFlags(flags *pflag.FlagSet) func() *Settings {
	s := Defaults()
	on := flags.Bool("att", false, "capture a thread trace of the first launch of each kernel, or as the filters say")
	flags.BoolVar(on, "advanced-thread-trace", false, "")
	flags.Lookup("advanced-thread-trace").Hidden = true
	flags.StringVar(&s.Mode, "att-mode", "", "`MODE` dispatch captures kernels one by one, and device whatever runs")
	flags.Uint64Var(&s.Buffers, "att-buffers", s.Buffers, "stream the trace through `N` buffers on the host, from 3; implies device mode")
	flags.BoolVar(&s.NoDetail, "att-no-detail", false, "keep occupancy and shader data, but no instructions")
	flags.Uint64Var(&s.TargetCU, "att-target-cu", s.TargetCU, "trace the instructions of this `CU` or WGP of each engine")
	flags.Uint64Var(&s.EngineMask, "att-shader-engine-mask", s.EngineMask, "trace the shader engines in this `MASK`")
	flags.Uint64Var(&s.SIMDs, "att-simd-select", s.SIMDs, "trace these `SIMDS`: a mask on gfx9, later an index")
	flags.Var((*size.Flag)(&s.BufferBytes), "att-buffer-size", "the buffer on each GPU, which its engines share")
	flags.UintSliceVar(&s.GPUs, "att-gpu-index", nil, "trace only the GPUs with these `INDEXES`")
	flags.BoolVar(&s.SerializeAll, "att-serialize-all", false, "let no other kernel run beside one that is traced")
	flags.Uint64Var(&s.Consecutive, "att-consecutive-kernels", 0, "capture `N` kernels in a row from each that is chosen")
	flags.StringArrayVar(&s.Counters, "att-perfcounters", nil, "sample up to 8 `COUNTERS` of SQ into the trace, each NAME[:SIMD_MASK] (gfx9)")
	flags.Uint64Var(&s.CounterPeriod, "att-perfcounter-ctrl", 0, "their `PERIOD`, from 1 to 32")
	flags.Uint64Var(&s.ExcludedCUs, "att-perfcounter-exclude", 0, "leave the CUs in this `MASK` out of them")
	targetOnly := flags.Bool("att-perfcounter-target-only", false, "leave all but the target CU out of them")
	flags.Uint64Var(&s.Activity, "att-activity", 0, "sample the usual counters of activity, with this `PERIOD`")
	return func() *Settings {
		refused := flags.Changed("att") || flags.Changed("advanced-thread-trace")
		if !*on && (refused || !BeyondRocprofv3(flags)) {
			return nil
		}
		if *targetOnly {
			s.ExcludedCUs |= 0xffff &^ (1 << s.TargetCU)
		}
		return s
	}
}

// BeyondRocprofv3 reports whether a flag was given that rocprofv3 lacks. Each of those implies --att.
func BeyondRocprofv3(flags *pflag.FlagSet) bool {
	noDetail, _ := flags.GetBool("att-no-detail")
	return flags.Changed("att-mode") || flags.Changed("att-buffers") || noDetail
}
