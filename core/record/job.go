package record

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"wavetap/core/counters/pmc"
	"wavetap/core/internal/protocol/ring"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/settings/filter"
)

const (
	defaultBufferBytes = 2 << 20
	minBufferBytes     = 4 << 10
)

// The default and the limit of Options.SensorHz. The driver asks the firmware at most once in a millisecond.
const (
	DefaultSensorHz = 20
	MaxSensorHz     = 1000
)

// A job is Options that have been checked, with their defaults filled in.
type job struct {
	Options
	domains  domains
	counters pmc.Request
}

func newJob(o Options) (*job, error) {
	j := &job{Options: o}
	j.BufferBytes = cmp.Or(o.BufferBytes, defaultBufferBytes)
	for _, step := range []func() error{j.Export.Validate, j.chooseDispatches, j.chooseReplay, j.chooseDomains, j.checkLimits, j.chooseWatch, func() error { return j.Host.validate() }} {
		if err := step(); err != nil {
			return nil, OptionError{err}
		}
	}
	return j, nil
}

// chooseDispatches gives the counters and the thread trace their filter.
func (j *job) chooseDispatches() (err error) {
	rules := filter.Rules{
		Include: j.KernelInclude, Exclude: j.KernelExclude, InRange: len(j.Ranges) > 0,
		Mangled: j.Export.Mangled, Truncate: j.Export.Truncate,
	}
	if rules.Iterations, err = filter.ParseNumbers(strings.Join(j.Iterations, ",")); err != nil {
		return fmt.Errorf("--kernel-iteration-range: %w", err)
	}
	if rules.Dispatches, err = filter.ParseNumbers(strings.Join(j.Dispatches, ",")); err != nil {
		return fmt.Errorf("--dispatch-range: %w", err)
	}
	if j.Presets, err = pmc.ParsePresets(j.Presets); err != nil {
		return err
	}
	j.counters = pmc.Request{
		Counters: j.Counters, Presets: j.Presets, Groups: j.CounterGroups, Interval: max(j.GroupInterval, 1), GPUs: j.GPUs, Filter: rules,
	}
	if _, err := filter.New(rules); err != nil || j.ThreadTrace == nil {
		return err
	}
	j.ThreadTrace, err = j.ThreadTrace.Completed(rules)
	if err == nil && j.ThreadTrace.HasCounters() && j.UsesCounters() {
		return errors.New("counters in the thread trace and --pmc need the same registers; collect them in separate runs")
	}
	return err
}

func (j *job) chooseReplay() error {
	mode := strings.ToLower(strings.TrimSpace(j.ReplayMode))
	if mode != "" && mode != "application" && mode != "kernel" {
		return fmt.Errorf("unknown replay mode %q; choose application or kernel", j.ReplayMode)
	}
	j.counters.Replay = mode == "kernel"
	return nil
}

// chooseDomains adds the domains that other options need. The exports leave those out, so that they hold what
// rocprofv3's would.
func (j *job) chooseDomains() error {
	chosen, named, err := parseDomains(j.Domains)
	if err != nil {
		return err
	}
	j.domains = chosen
	var unasked []string
	if j.UsesAQLProfile() {
		j.domains |= wire.TraceKernels
		if !named && !j.Export.Stats && !j.Export.Summarises() { // Statistics need something to add up.
			unasked = []string{"api", "kernels", "copies", "markers"}
		} else if chosen&wire.TraceKernels == 0 {
			unasked = []string{"kernels"}
		}
	}
	if j.Export.Rename && chosen&wire.TraceMarkers == 0 { // Kernels are renamed after marks too.
		j.domains |= wire.TraceMarkers
		unasked = append(unasked, "markers")
	}
	j.Export.Without = slices.Concat(j.Export.Without, unasked)
	if j.domains == 0 {
		return errors.New("nothing is left to trace; turn on a domain, such as --kernel-trace")
	}
	return nil
}

func (j *job) checkLimits() error {
	switch {
	case j.BufferBytes < minBufferBytes || j.BufferBytes > ring.MaxBytes:
		return badBuffer(j.BufferBytes)
	case j.SensorHz != 0 && !(j.SensorHz >= MinSampleHz && j.SensorHz <= MaxSensorHz):
		return fmt.Errorf("cannot read the sensors at %g Hz; give a rate from %g to %d", j.SensorHz, MinSampleHz, MaxSensorHz)
	case j.WatermarkBytes > j.BufferBytes:
		return fmt.Errorf("the watermark, %d bytes, is above the buffer's size; give at most %d", j.WatermarkBytes, j.BufferBytes)
	case strings.ContainsRune(strings.Join(slices.Concat(j.Ranges, j.SelectedRanges), ""), wire.RangeEnd):
		return fmt.Errorf("no option can name a range that has character %#x in its name; rename the range", wire.RangeEnd)
	}
	return checkPeriods(j.Periods)
}

func badBuffer(bytes uint64) error {
	return fmt.Errorf("a buffer of %d bytes is out of range; give a size from 4KiB to 1GiB", bytes)
}
