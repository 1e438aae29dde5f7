package efficiency_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"wavetap/arrowout"
	"wavetap/core/analysis"
	"wavetap/core/counters/metric"
)

// A dispatch is one of a kernel called k. A counter whose value is negative is null.
type dispatch struct {
	pass, launch, microseconds int64
	counters                   map[string]float64
}

// write returns a trace of a GPU with 100 compute units at 1 GHz. Each pass is one process.
func write(t *testing.T, target string, emulated bool, dispatches ...dispatch) *arrowout.Trace {
	path := filepath.Join(t.TempDir(), "t.wavetap")
	w := must(arrowout.Create(path, false))
	if emulated {
		w.MarkEmulated()
	}
	for i, d := range dispatches {
		if i == 0 || d.pass != dispatches[i-1].pass {
			arrowout.Add(w, arrowout.Process{Process: d.pass, PassIndex: int32(d.pass)})
			arrowout.Add(w, arrowout.Agent{
				Process: d.pass, Type: "GPU", Name: target, ComputeUnits: 100, ClockMHz: arrowout.Some[int32](1000),
				Topology: []arrowout.Argument{{Name: "num_xcc", Value: "2"}},
			})
		}
		start, duration := int64(i)*int64(time.Second), 1000*d.microseconds
		k := arrowout.Kernel{
			Process: d.pass, Dispatch: int64(i), Launch: arrowout.NonZero(d.launch), Name: arrowout.Some("k"),
			Enqueue: start, Start: arrowout.Some(start), End: arrowout.Some(start + duration), Duration: arrowout.Some(duration),
		}
		arrowout.Add(w, k)
		for name, value := range d.counters {
			arrowout.Add(w, arrowout.Counter{
				Process: k.Process, Dispatch: k.Dispatch, Launch: k.Launch, Name: k.Name, Counter: name,
				Value: arrowout.Unless(value < 0, value), Reason: arrowout.Unless(value >= 0, "it could not be read"),
			})
		}
	}
	must(0, w.Close())
	return must(arrowout.Open(path))
}

// preset returns the counters of the roofline, which are 0 unless they are given.
func preset(target string, given map[string]float64) map[string]float64 {
	for _, name := range metric.Counters("roofline", target) {
		given[name] += 0
	}
	return given
}

func TestPassesAreJoinedByLaunchAndTimedByTheFirst(t *testing.T) {
	type c = map[string]float64
	trace := write(t, "gfx90a", false,
		dispatch{0, 1, 10, nil}, dispatch{0, 2, 30, nil}, dispatch{0, 3, 500, nil},
		dispatch{1, 2, 99, c{"TCC_HIT": 10, "FETCH_SIZE": 3000}}, dispatch{1, 1, 99, c{"TCC_HIT": 50, "FETCH_SIZE": 1000}},
		dispatch{2, 1, 99, c{"TCC_MISS_sum": 50, "SQ_WAVES": -1}}, dispatch{2, 2, 99, c{"TCC_MISS_sum": 290}},
		dispatch{2, 0, 99, c{"TCC_MISS_sum": 1e6}},
	)
	rows, notes := ask(trace, "speed_of_light", analysis.Query{})
	expect(t, rows, row{"metric": "l2_hit_rate"}, row{"value": 60.0 / 400, "count": 2.0, "total": 40e3, "dispatch_id": nil})
	expect(t, rows, row{"metric": "memory_read_bandwidth"}, row{"value": 4000 * 1024 / 40e-6, "peak": 1638.4e9})
	expect(t, rows, row{"metric": "waves"}, row{"value": nil, "reason": "it could not be read"})
	if !strings.Contains(notes, "that the first pass does not have") {
		t.Error(notes)
	}
	rows, _ = ask(trace, "speed_of_light", analysis.Query{By: "dispatch"})
	expect(t, rows, row{"metric": "l2_hit_rate", "dispatch_id": 0.0}, row{"value": 0.5})
	rows, _ = ask(trace, "speed_of_light", analysis.Query{Start: arrowout.Some(time.Second)})
	expect(t, rows, row{"metric": "l2_hit_rate"}, row{"value": 10.0 / 300, "count": 1.0})
}

func TestCyclesAreThoseOfOneXCC(t *testing.T) {
	trace := write(t, "gfx942", false, dispatch{0, 1, 1, map[string]float64{"GRBM_GUI_ACTIVE": 2000, "SQ_ACTIVE_INST_VALU": 25000}})
	rows, _ := ask(trace, "speed_of_light", analysis.Query{})
	expect(t, rows, row{"metric": "valu_utilization"}, row{"value": 0.25})
	rows, _ = ask(trace, "derived_counters", analysis.Query{})
	expect(t, rows, row{"counter": "VALUBusy"}, row{"value": 25.0})
}

// The GPU's matrix units do 204.8 TFLOP/s in FP16 and 25.6 in FP32, and its vector units 12.8.
func TestTheComputeRoofFitsTheMixOfPrecisions(t *testing.T) {
	const flops = 25.6e6 // So each takes 0.125, 1 and 2 microseconds.
	counters := preset("gfx942", map[string]float64{
		"SQ_INSTS_VALU_MFMA_MOPS_F16": flops / 512, "SQ_INSTS_VALU_MFMA_MOPS_F32": flops / 512, "TCC_EA0_RDREQ_sum": 100,
	})
	rows, _ := ask(write(t, "gfx942", false, dispatch{0, 1, 4, counters}), "roofline", analysis.Query{})
	expect(t, rows, row{"limiting": true},
		row{"bound": "compute", "precision": "matrix FP32", "compute_roof": 2 * flops / 1.125e-6, "share_of_roof": 1.125 / 4, "bytes": 6400.0})
	counters["SQ_INSTS_VALU_FMA_F32"] = flops / 128
	rows, _ = ask(write(t, "gfx942", false, dispatch{0, 1, 4, counters}), "roofline", analysis.Query{})
	expect(t, rows, row{"limiting": true}, row{"precision": "vector FP32", "flops": 3 * flops, "share_of_roof": 0.5})
}

func TestWhatAGPUCannotCountIsNull(t *testing.T) {
	trace := write(t, "gfx1100", false, dispatch{0, 1, 1, preset("gfx1100", map[string]float64{"GL2C_EA_RDREQ_128B_sum": 10})})
	rows, _ := ask(trace, "roofline", analysis.Query{})
	expect(t, rows, row{"level": "hbm"},
		row{"bytes": 1280.0, "flops": nil, "bound": nil, "reason": "the FLOPs are unknown: gfx1100 has no counters for this"})
}

func TestTheVirtualGPUsValuesAreMarked(t *testing.T) {
	counters := preset("gfx90a", map[string]float64{"SQ_INSTS_VALU_FMA_F32": 10, "TCP_TOTAL_CACHE_ACCESSES_sum": 16})
	trace := write(t, "gfx90a", true, dispatch{0, 1, 1, counters})
	rows, _ := ask(trace, "speed_of_light", analysis.Query{})
	expect(t, rows, row{"metric": "flops"}, row{"value": 1280.0, "modelled": false})
	expect(t, rows, row{"metric": "valu_flops"}, row{"value": 1280e6, "modelled": true})
	expect(t, rows, row{"metric": "l1_hit_rate"}, row{"value": nil, "reason": "the virtual GPU does not model this"})
	rows, _ = ask(trace, "roofline", analysis.Query{})
	expect(t, rows, row{"level": "l1"}, row{"bytes": 1024.0, "modelled": true})
}
