package analysis

import (
	"fmt"
	"testing"

	"wavetap/arrowout"
)

// loop returns ten steps, in which the host works for 2 ms and the GPU for 8. If the host waits, they take turns.
func loop(wait string) (p program) {
	var free int64
	for range 10 {
		p.now += 2 * millisecond
		start := max(p.now, free)
		free = start + 8*millisecond
		p.kernels = append(p.kernels, kernel("k", p.now, start, free))
		p.call("hipLaunchKernel", 0)
		if wait != "" {
			p.call(wait, free-p.now)
		}
	}
	return p
}

func TestTheSavingIsWhatTheMendedProgramSaves(t *testing.T) {
	mended := loop("")
	expect(t, ask(t, mended.write(t, t.TempDir()), "explain", Query{}), "kind")
	for wait, kind := range map[string]string{"hipStreamSynchronize": "synchronization", "hipMemcpy": "synchronization", "hipFree": "allocation"} {
		p := loop(wait)
		saved := p.kernels[9].End.Value - mended.kernels[9].End.Value
		expect(t, ask(t, p.write(t, t.TempDir()), "explain", Query{}), "kind subject saving", fmt.Sprint(kind, " ", wait, " ", saved))
	}
}

func TestIdleTimeOfUnknownCauseIsAFinding(t *testing.T) {
	p := loop("hipStreamSynchronize")
	p.calls = nil
	for i := range p.kernels {
		p.kernels[i].Enqueue = null
	}
	expect(t, ask(t, p.write(t, t.TempDir()), "explain", Query{}), "kind saving", "idle 18000000")
}

// job returns ranks that compute for so many milliseconds in each of ten steps, and then meet in a collective of 1 ms.
func job(t *testing.T, computing ...int64) *arrowout.Trace {
	var ranks []tables
	for rank, length := range computing {
		var p program
		for range 10 {
			p.launch(length*millisecond, "k")
			p.launch((max(computing[0], computing[1], computing[2])-length+1)*millisecond, collective)
		}
		process := arrowout.Member{Rank: rank}.Process(1)
		for i := range p.kernels {
			p.kernels[i].Process = process
		}
		p.processes = []arrowout.Process{{Process: process, Rank: arrowout.Some(int32(rank)), Host: arrowout.Some(fmt.Sprint("node", rank))}}
		p.agents = []arrowout.Agent{gpuAgent(process, 1, 0, "gfx90a")}
		ranks = append(ranks, p.tables)
	}
	return writeJob(t, ranks...)
}

func TestTheWaitForAStragglerIsNotBlamedOnCommunication(t *testing.T) {
	expect(t, ask(t, job(t, 30, 50, 30), "explain", Query{}), "kind subject saving", "straggler rank 1 200000000")
	expect(t, askInPieces(t, job(t, 30, 30, 50), "explain", Query{}), "kind subject", "straggler rank 2")
	expect(t, ask(t, job(t, 30, 30, 30), "explain", Query{}), "kind")
	expect(t, ask(t, job(t, 3, 3, 3), "explain", Query{}), "kind saving", "communication 10000000")
}

func TestEachGPUOfAProcessHasItsOwnSteadyState(t *testing.T) {
	gpus := func(first, second []int64) *arrowout.Trace {
		var a, b program
		for i := range first {
			a.launch(first[i]*millisecond, "k")
			b.launch(second[i]*millisecond, "k")
			b.kernels[i].Agent = 2
		}
		agents := []arrowout.Agent{gpuAgent(1, 1, 0, "gfx90a"), gpuAgent(1, 2, 1, "gfx90a")}
		return tables{agents: agents, kernels: append(a.kernels, b.kernels...)}.write(t, t.TempDir())
	}
	expect(t, ask(t, gpus([]int64{1, 1, 1, 1}, []int64{4, 4, 4, 4}), "explain", Query{}), "kind subject saving", "straggler GPU 1 12000000")
	expect(t, ask(t, gpus([]int64{9, 4, 4, 4}, []int64{4, 4, 4, 4}), "explain", Query{}), "kind")
}
