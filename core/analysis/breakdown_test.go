package analysis

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"wavetap/arrowout"
)

const collective = "ncclDevKernel_Generic"

// The expected values come from looking at every nanosecond. The rows are stored in no order.
func TestTheBreakdownAgreesWithCounting(t *testing.T) {
	const idle, copying, communicating, computing = 0, 1, 2, 3
	directory := t.TempDir()
	kinds := map[string]int{"k": computing, collective: communicating, "__amd_rocclr_copyBuffer": copying, "": copying}
	rapid.Check(t, func(t *rapid.T) {
		all := tables{kernels: []arrowout.Kernel{kernel("k", 0, 0, 1), kernel("k", ticks-1, ticks-1, ticks)}}
		state := [ticks]int{0: computing, ticks - 1: computing}
		for range rapid.IntRange(0, 30).Draw(t, "events") {
			start, end := drawInterval(t, 20)
			name := rapid.SampledFrom([]string{"k", collective, "__amd_rocclr_copyBuffer", ""}).Draw(t, "name")
			launch := rapid.Int64Range(0, start).Draw(t, "launch")
			if name == "" {
				all.copies = append(all.copies, upload(1, launch, start, end))
			} else {
				all.kernels = append(all.kernels, kernel(name, launch, start, end))
			}
			for tick := start; tick < end; tick++ {
				state[tick] = max(state[tick], kinds[name])
			}
			start, end = drawInterval(t, 20)
			call := rapid.SampledFrom([]string{"hipDeviceSynchronize", "hipMalloc"}).Draw(t, "call")
			all.calls = append(all.calls, called(call, int64(len(all.calls)+1), start, end))
		}
		trace := all.write(t, directory)
		from, to := drawInterval(t, 150)
		for _, window := range [][2]int64{{0, ticks}, {from, to}} {
			var times [4]int64
			for _, s := range state[window[0]:window[1]] {
				times[s]++
			}
			query := during(window[0], window[1])
			expect(t, ask(t, trace, "gpu_breakdown", query), "compute exposed_communication exposed_copies idle total",
				fmt.Sprint(times[computing], times[communicating], times[copying], times[idle], window[1]-window[0]))
			if causes := sumOf(ask(t, trace, "idle_causes", query), "idle"); causes != times[idle] {
				t.Fatalf("the causes add up to %d of %d", causes, times[idle])
			}
		}
	})
}

func TestAPauseIsNotIdle(t *testing.T) {
	trace := tables{
		kernels: []arrowout.Kernel{kernel("k", 0, 0, 10), kernel("k", 15, 60, 70), kernel("k", 50, 100, 110), kernel("k", 110, 115, 120)},
		pauses:  []arrowout.Pause{{Process: 1, Cause: "ROCTX", Start: 20, End: arrowout.Some[int64](40)}},
	}.write(t, t.TempDir())
	// Until the first work that was launched after the pause starts, the GPU may run what was launched in it.
	expect(t, ask(t, trace, "gpu_breakdown", Query{}), "compute idle total", "35 15 50")
	expect(t, ask(t, trace, "idle_gaps", Query{}), "duration", "5")
	expect(t, ask(t, trace, "idle_causes", Query{}), "idle", "15")
}

func TestEachGapHasItsCause(t *testing.T) {
	var p program
	p.launch(millisecond, "first")
	p.now += 30 * microsecond
	p.launch(millisecond, "soon")
	p.call("hipMalloc", 3*millisecond)
	p.launch(millisecond, "allocated")
	p.now += 5 * millisecond
	p.launch(millisecond, "late")
	p.kernels = append(p.kernels, kernel("queued", p.now-1, p.now+2*millisecond, p.now+3*millisecond))
	expect(t, ask(t, p.write(t, t.TempDir()), "idle_causes", Query{}), "cause call idle gaps",
		"host_work null 5000000 1", "call hipMalloc 3000000 1", "dependency null 2000000 1", "launch_bound null 30000 1")
}
