// Package threadtrace checks the settings of a thread trace against this machine's GPUs, before a command starts.
package threadtrace

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"

	"wavetap/core/internal/settings/filter"
)

// The modes.
const (
	Dispatch = "dispatch"
	Device   = "device"
)

// Sizes of the buffer.
const (
	defaultBufferBytes = 256 << 20
	minBufferBytes     = 1 << 20
	maxBufferBytes     = 64 << 30
	maxStreamedBytes   = 1 << 30
)

const (
	maxSlots, defaultSlots = 64, 3
	maxCounters            = 8
	maxPeriod              = 32
)

// activityCounters are those of rocprofv3's --att-activity.
const activityCounters = "SQ_BUSY_CU_CYCLES SQ_VALU_MFMA_BUSY_CYCLES SQ_ACTIVE_INST_VALU SQ_ACTIVE_INST_LDS " +
	"SQ_ACTIVE_INST_VMEM SQ_ACTIVE_INST_FLAT SQ_ACTIVE_INST_SCA SQ_ACTIVE_INST_MISC"

// Settings are the user's, as the flags --att-* name them.
type Settings struct {
	Mode                        string // Empty for the one that the others imply.
	TargetCU, EngineMask, SIMDs uint64
	BufferBytes, Buffers        uint64
	GPUs                        []uint // None for all.
	SerializeAll, NoDetail      bool
	Consecutive                 uint64

	Counters                             []string // NAME or NAME:MASK, with blanks or commas between.
	CounterPeriod, Activity, ExcludedCUs uint64

	filter filter.Rules
}

// Streamed reports whether the trace leaves the GPU while it runs.
func (s Settings) Streamed() bool { return s.Buffers > 1 }

// HasCounters reports whether counters are sampled into the trace.
func (s Settings) HasCounters() bool { return len(s.Counters) > 0 }

// Defaults returns the settings of a bare --att.
func Defaults() *Settings {
	return &Settings{TargetCU: 1, EngineMask: 1, SIMDs: 0xf, BufferBytes: defaultBufferBytes, Buffers: 1}
}

// Completed returns the settings with a filter and with what they imply, or says what is wrong with them on any GPU.
func (s Settings) Completed(rules filter.Rules) (*Settings, error) {
	s.filter = rules
	return &s, s.complete()
}

func (s *Settings) complete() error {
	s.Mode = strings.ToLower(s.Mode)
	if s.Mode == "" {
		s.Mode = Dispatch
		if s.Streamed() || s.Consecutive > 0 {
			s.Mode = Device
		}
	}
	s.Counters = strings.Fields(strings.ReplaceAll(strings.Join(s.Counters, " "), ",", " "))
	if err := s.checkRanges(); err != nil {
		return err
	}
	if s.Activity > 0 {
		if s.HasCounters() || s.CounterPeriod > 0 {
			return errors.New("--att-activity chooses the counters and their period; leave out --att-perfcounters and --att-perfcounter-ctrl")
		}
		s.Counters, s.CounterPeriod = strings.Fields(activityCounters), s.Activity
	}
	// As in rocprofv3, where tracing every launch would take too long.
	if (s.Mode == Dispatch || s.Consecutive > 0) && s.filter.Iterations == nil && s.filter.Dispatches == nil {
		s.filter.Iterations = filter.Numbers{{1, 1}}
	}
	return s.checkCombination()
}

func (s *Settings) checkRanges() error {
	largest := uint64(maxBufferBytes)
	if s.Streamed() {
		largest = maxStreamedBytes
	}
	for _, r := range []struct {
		flag               string
		value, least, most uint64
		valid              string
	}{
		{"target-cu", s.TargetCU, 0, 15, "0 to 15"},
		{"simd-select", s.SIMDs, 0, 15, "0 to 15: a mask on gfx9, and an index on later GPUs"},
		{"shader-engine-mask", s.EngineMask, 1, math.MaxUint32, "0x1 to 0xffffffff"},
		{"buffer-size", s.BufferBytes, minBufferBytes, largest, "1MiB to 64GiB, or to 1GiB if it is streamed; a bare number is bytes"},
		{"buffers", s.Buffers, 0, maxSlots, "1 for a single buffer, or 3 to 64 to stream"},
		{"perfcounter-ctrl", s.CounterPeriod, 0, maxPeriod, "1 to 32"},
		{"activity", s.Activity, 0, maxPeriod, "1 to 32"},
		{"perfcounter-exclude", s.ExcludedCUs, 0, math.MaxUint16, "0 to 0xffff"},
	} {
		if r.value < r.least || r.value > r.most || r.flag == "buffers" && r.value == 2 {
			return fmt.Errorf("--att-%s is %d; give %s", r.flag, r.value, r.valid)
		}
	}
	return nil
}

func (s *Settings) checkCombination() error {
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{s.Mode != Dispatch && s.Mode != Device, fmt.Sprintf("--att-mode is %q; give dispatch or device", s.Mode)},
		{s.Streamed() && s.Mode != Device, "only device mode can stream; give --att-mode device, or --att-buffers 1"},
		{s.Consecutive > 0 && s.Mode != Device, "--att-consecutive-kernels needs device mode; give --att-mode device"},
		{s.SerializeAll && s.Mode != Dispatch, "device mode serialises nothing; leave out --att-serialize-all"},
		{s.Streamed() && bits.OnesCount64(s.EngineMask) > 1,
			"only one shader engine can be streamed; give an --att-shader-engine-mask with one bit, such as 0x1"},
		{len(s.Counters) > maxCounters, fmt.Sprintf("--att-perfcounters has %d counters; give up to 8", len(s.Counters))},
		{s.HasCounters() && s.CounterPeriod == 0, "--att-perfcounters needs a period; give --att-perfcounter-ctrl from 1 to 32"},
		{!s.HasCounters() && (s.CounterPeriod > 0 || s.ExcludedCUs > 0), "no counters are named; give --att-perfcounters"},
	} {
		if rule.broken {
			return errors.New(rule.text)
		}
	}
	return nil
}
