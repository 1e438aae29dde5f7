package threadtrace

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"wavetap/arrowout"
	"wavetap/core/counters/pmc"
	"wavetap/core/internal/amd/aqlprofile"
	"wavetap/core/internal/amd/topology"
	"wavetap/core/internal/protocol/order"
)

// defaultBandwidth is the fastest that a GPU is taken to write a trace, in bytes a second.
const defaultBandwidth = 70e9

// Plan is a thread trace that this machine can capture.
type Plan struct {
	Settings
	library      order.Library
	order        order.ThreadTrace
	counterNames []string
}

// NewPlan fits completed settings to the machine. A GPU that cannot follow them draws a warning, if another can.
func NewPlan(s Settings, m *pmc.Machine) (_ *Plan, warnings []string, _ error) {
	gpus, warnings, err := m.Chosen(s.GPUs)
	if err != nil {
		return nil, nil, err
	}
	if all, _, _ := m.Chosen(nil); len(gpus) == 0 {
		return nil, nil, fmt.Errorf("--att-gpu-index names no GPU; give indexes from 0 to %d", len(all)-1)
	}
	var host unix.Sysinfo_t
	if unix.Sysinfo(&host) == nil && s.Streamed() && s.Buffers*s.BufferBytes > host.Totalram*uint64(host.Unit)/2 {
		return nil, nil, fmt.Errorf("%d buffers of %dMiB would pin over half of this machine's memory; give fewer, or smaller ones",
			s.Buffers, s.BufferBytes>>20)
	}
	library, err := m.AQLProfile()
	if err == nil {
		err = library.Supports(aqlprofile.TraceSettings{Streamed: s.Streamed()})
	}
	if err != nil {
		return nil, nil, pmc.MachineError{Cause: err}
	}
	p := &Plan{Settings: s, library: m.OrderedLibrary(), order: order.ThreadTrace{
		GPUs: map[uint32]aqlprofile.TraceSettings{}, Filter: s.filter, SerializeAll: s.SerializeAll,
		Device: s.Mode == Device, Selective: s.Mode == Device && !s.filter.All(), Consecutive: s.Consecutive,
		Slots: max(defaultSlots, int(s.Buffers)), Poll: pollInterval(s.BufferBytes),
	}}
	var refusals []error
	for _, gpu := range gpus {
		settings, err := p.fit(gpu, m)
		if err != nil {
			refusals, warnings = append(refusals, err), append(warnings, err.Error())
			continue
		}
		p.order.GPUs[uint32(gpu.Properties["logical_node_id"])] = settings
		if uint64(settings.EngineMask) != s.EngineMask {
			warnings = append(warnings, fmt.Sprintf("%s has only the shader engines %#x of the mask", gpu.Target(), settings.EngineMask))
		}
		if err := m.PowerProblem(gpu); err != nil {
			warnings = append(warnings, "the thread trace may be empty: "+err.Error())
		}
	}
	if len(refusals) > 0 && len(p.order.GPUs) == 0 {
		return nil, nil, refusals[0]
	}
	return p, warnings, nil
}

// pollInterval is the time in which the GPU could fill a buffer.
func pollInterval(bufferBytes uint64) time.Duration {
	bandwidth, err := strconv.ParseFloat(os.Getenv("ROCPROFILER_SQTT_BANDWIDTH"), 64)
	if err != nil || !(bandwidth > 0) {
		bandwidth = defaultBandwidth
	}
	return time.Duration(min(1, float64(bufferBytes)/bandwidth) * float64(time.Second))
}

// fit returns the settings for a GPU. The limits are those of aqlprofile's sqtt_builder.h.
func (p *Plan) fit(gpu topology.Node, m *pmc.Machine) (t aqlprofile.TraceSettings, _ error) {
	const leastShare, reserved = 128 << 10, 64 << 12
	engines, family := min(32, gpu.Properties["num_shader_banks"]), gpu.Properties["gfx_target_version"]/10000
	t = aqlprofile.TraceSettings{
		TargetCU: uint32(p.TargetCU), EngineMask: uint32(p.EngineMask & (1<<engines - 1)), SIMDs: uint32(p.SIMDs),
		BufferBytes: p.BufferBytes, NoDetail: p.NoDetail, Streamed: p.Streamed(),
		CounterPeriod: uint32(p.CounterPeriod), ExcludedCUs: uint32(p.ExcludedCUs),
	}
	traced, mostShare := uint64(bits.OnesCount32(t.EngineMask)), uint64(16<<30)
	if family == 11 {
		mostShare = 512 << 20
	}
	switch target := gpu.Target(); {
	case family < 9 || family == 10:
		return t, fmt.Errorf("%s is not traced: wavetap traces the threads of gfx9, gfx11 and gfx12; choose another GPU", target)
	case traced == 0:
		return t, fmt.Errorf("%s has %d shader engines; give an --att-shader-engine-mask from 0x1 to %#x", target, engines, uint64(1)<<engines-1)
	case p.BufferBytes < traced*leastShare+reserved || p.BufferBytes > traced*mostShare:
		return t, fmt.Errorf("for %d shader engines of %s, give an --att-buffer-size from %dMiB to %dMiB",
			traced, target, (traced*leastShare+reserved-1)>>20+1, traced*mostShare>>20)
	case p.Streamed() && family == 11:
		return t, fmt.Errorf("%s cannot stream a thread trace, as gfx9 and gfx12 can; use one large buffer in place of --att-buffers", target)
	case p.HasCounters() && family != 9:
		return t, fmt.Errorf("%s has no counters in its thread trace, as gfx9 has; use --pmc", target)
	}
	counters, names, err := findCounters(p.Counters, gpu, m)
	if err == nil {
		t.Counters, p.counterNames = counters, names
	}
	return t, err
}

// findCounters returns a GPU's events for words such as NAME:MASK, and the names as its definitions spell them.
func findCounters(words []string, gpu topology.Node, m *pmc.Machine) (counters []aqlprofile.TraceCounter, names []string, _ error) {
	for _, word := range words {
		typed, mask, masked := strings.Cut(word, ":")
		simds, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(mask), "0x"), 16, 4)
		if !masked {
			simds = 0xf
		} else if err != nil || simds == 0 {
			return nil, nil, fmt.Errorf("%q has no mask of SIMDs; write %s:0x1 to %[2]s:0xf", word, typed)
		}
		c, err := m.Find(typed, gpu)
		if err == nil && (c.Hardware == nil || c.Hardware.Block != "SQ") {
			err = errors.New(c.Name + " cannot be sampled into a thread trace; choose an event of the SQ block")
		}
		if err != nil {
			return nil, nil, err
		}
		counters = append(counters, aqlprofile.TraceCounter{Event: c.Hardware.ID, SIMDs: uint32(simds)})
		names = append(names, c.Name)
	}
	return counters, names, nil
}

// AddTo makes the plan part of the agent's order.
func (p *Plan) AddTo(o *order.Order) { o.Library, o.ThreadTrace = p.library, &p.order }

// Columns returns what the rows of all its captures have in common.
func (p *Plan) Columns() arrowout.Capture {
	detail := int8(1)
	if p.NoDetail {
		detail = 0
	}
	return arrowout.Capture{
		Mode: arrowout.Some(p.Mode), TargetCU: arrowout.Some(int16(p.TargetCU)), SIMDSelect: arrowout.Some(int16(p.SIMDs)),
		EngineMask: arrowout.Some(int64(p.EngineMask)), Detail: arrowout.Some(detail), Counters: append([]string{}, p.counterNames...),
	}
}
