package record

import (
	"encoding/json"
	"fmt"
	"math/bits"

	"wavetap/core/counters/pmc"
	"wavetap/core/internal/collector"
	"wavetap/core/internal/protocol/order"
	"wavetap/core/internal/protocol/wire"
	"wavetap/core/internal/settings/filter"
	"wavetap/core/internal/threadtrace"
)

// maxMessageBytes is Linux's limit for an entry of the environment, less some space for wire.TextKept.
const maxMessageBytes = 124 << 10

// A Pass is one run of the command.
type Pass struct {
	Job         int      // The position of its Options.
	Counters    []string // The names of those that it collects.
	AQLProfile  string   // The path of the library that programs them.
	Definitions string   // The file that defines them; empty for the built-in table.

	job         *job
	counters    *pmc.Pass         // Nil if it collects none.
	threadTrace *threadtrace.Plan // Nil if it captures none.
	folder      string            // The directory of its exports within the job's, if it has one.
}

func (p Pass) checkSize() error {
	message := p.message()
	message.Patched = make([]wire.PatchedModule, len(p.job.Host.Patches))
	if len(message.Encode()) > maxMessageBytes {
		return fmt.Errorf("the counters, groups and filters take more than %d KiB to describe; give fewer", maxMessageBytes>>10)
	}
	return nil
}

func (p Pass) forCollector(index int) collector.Pass {
	return collector.Pass{
		Index: int32(index), Settings: p.settings(), Counters: p.counters, ThreadTrace: p.threadTrace,
		Host: p.job.Host.pass(), NextPause: p.job.nextPause, Sensors: collector.Sensors{Hz: p.job.SensorHz, GPUs: p.job.SensorGPUs},
		Watched: p.job.watched(), HangAfter: p.job.HangAfter,
	}
}

func (p Pass) settings() wire.Settings {
	j := p.job
	s := wire.Settings{
		Traced: uint64(j.domains), RingBytes: 1 << bits.Len64(j.BufferBytes-1), Watermark: j.WatermarkBytes,
		Host: j.Host.pass().HostSettings,
	}
	if s.Watermark == 0 {
		s.Watermark = s.RingBytes / 4
	}
	nested := j.NestedRegions || len(j.SelectedRanges) > 0
	for bit, on := range map[uint64]bool{
		wire.TraceArguments: j.Arguments, wire.TraceOrder: p.counters != nil || p.threadTrace != nil,
		wire.TracePeriods: len(j.Periods) > 0, wire.TraceResumed: j.SelectedRegions || nested, wire.TraceNested: nested,
		wire.TraceHost: j.Host.on(), wire.TraceLines: j.Lines, wire.TraceReplay: p.counters != nil && p.counters.Replay,
	} {
		if on {
			s.Traced |= bit
		}
	}
	if j.Discard {
		s.Discard = 1
	}
	return s
}

// message returns what the probes are told, apart from what is known only once the pass starts.
func (p Pass) message() wire.Message {
	m := wire.Message{Settings: p.settings()}
	var o order.Order
	if p.counters != nil {
		p.counters.AddTo(&o)
	}
	if p.threadTrace != nil {
		p.threadTrace.AddTo(&o)
	}
	if o != (order.Order{}) {
		text, _ := json.Marshal(o) // It holds only numbers and strings.
		m.Texts[wire.TextOrder] = string(text)
	}
	m.Texts[wire.TextRanges], m.Texts[wire.TextRegions] = filter.ForProbe(p.job.Ranges), filter.ForProbe(p.job.SelectedRanges)
	for _, period := range p.job.Periods {
		m.Periods = append(m.Periods, wire.Period{Delay: int64(period.Delay), Duration: int64(period.Duration), Repeat: period.Repeat})
	}
	return m
}
