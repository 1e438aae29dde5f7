package analysis

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
)

// writeJob gives each rank one process, in place of process 1 in its kernels and markers.
func writeJob(t *testing.T, ranks ...tables) *arrowout.Trace {
	t.Helper()
	path := filepath.Join(t.TempDir(), "t.wavetap")
	for rank, all := range ranks {
		m := arrowout.Member{Job: "job", Rank: rank, Ranks: len(ranks)}
		w, err := arrowout.Join(path, m, false)
		if err != nil {
			t.Fatal(err)
		}
		process := m.Process(1)
		all.processes = []arrowout.Process{{Process: process, Rank: arrowout.Some(int32(rank))}}
		all.agents = []arrowout.Agent{{Process: process, Type: "CPU"}, gpuAgent(process, 1, int32(rank%2), "gfx90a")}
		for i := range all.kernels {
			all.kernels[i].Process = process
		}
		for i := range all.markers {
			all.markers[i].Process = process
		}
		all.store(t, w)
	}
	trace, err := arrowout.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func randomRank(random *rand.Rand, process int64) (all tables) {
	label := func() string { return string(rune('a' + random.IntN(4))) }
	for i := range random.Int64N(12) { // Some ranks have nothing.
		start, end := random.Int64N(300), random.Int64N(10)
		end += start
		k, c, call := kernel(label(), start-random.Int64N(9), start, end), upload(i, start-3, start+2, end+3), called(label(), i, start, end)
		if random.IntN(8) == 0 {
			k = kernel("", start, null, null)
		}
		k.Dispatch, k.WorkgroupX, c.Process, call.Process = i, int16(64<<random.IntN(3)), process, process
		k.Line = arrowout.Some(label())
		k.Operator, k.OperatorID = arrowout.Some(label()), arrowout.Unless(i%4 == 0, i+1)
		all.operators = append(all.operators, arrowout.Operator{
			Process: process, TID: 1, ID: i + 1, Parent: arrowout.NonZero(i % 3), Name: k.Operator.Value, Start: start,
		})
		all.kernels, all.copies, all.calls = append(all.kernels, k), append(all.copies, c), append(all.calls, call)
		if process%3 != 0 {
			all.markers = append(all.markers, pushed(label(), start-20, end+20))
		}
		all.allocations = append(all.allocations,
			arrowout.Allocation{Process: process, Operation: "ALLOCATE", Address: uint64(i), Bytes: arrowout.Some(end), Start: start, End: end})
		all.samples = append(all.samples,
			arrowout.Sample{Process: process, TID: 1, Time: end, Period: 5, State: "RUNNING", Stack: []string{label(), label()}})
		all.nodes = append(all.nodes, arrowout.CallNode{Process: process, Name: label(), Count: i + 1, Total: end, Self: start})
		all.counters = append(all.counters,
			arrowout.Counter{Process: process, Name: k.Name, Dispatch: i, Counter: label(), Value: arrowout.Some(float64(end))},
			arrowout.Counter{Process: process, Name: k.Name, Dispatch: i, Counter: "SQ_WAVES", Value: arrowout.Some(float64(start))})
		all.sensors = append(all.sensors, arrowout.Sensor{
			Process: process, GPU: int32(process % 2), Time: 32 * (i + 1), Period: 32, Energy: arrowout.Some(float64(end)), Power: arrowout.Some(float64(start)),
		})
		all.usage = append(all.usage, arrowout.Usage{Process: process, User: end})
	}
	for i := range 40 * random.Int64N(3) { // Some have a steady state.
		start := 400 + 30*i + random.Int64N(10)
		k := kernel([]string{"even", "odd"}[i%2], start-3, start, start+1+random.Int64N(10))
		k.Dispatch = 100 + i
		all.kernels = append(all.kernels, k)
	}
	return all
}

func askInPieces(t *testing.T, trace *arrowout.Trace, method string, query Query) Answer {
	t.Helper()
	must := func(partial []byte, err error) []byte {
		t.Helper()
		if err != nil {
			t.Fatal(method, err)
		}
		return partial
	}
	pieces, err := Split(context.Background(), trace, method, query)
	must(nil, err)
	all := must(Combine(method, nil))
	for _, p := range pieces {
		part, err := arrowout.OpenRanks(trace.Directory(), p.Ranks...)
		must(nil, err)
		all = must(Combine(method, [][]byte{all, must(ReadPiece(context.Background(), part, method, p))}))
	}
	answer, err := Conclude(context.Background(), trace, method, query, all)
	must(nil, err)
	return answer
}

func TestPiecesGiveTheAnswerOfTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var ranks []tables
	for rank := range 7 {
		ranks = append(ranks, randomRank(random, arrowout.Member{Rank: rank}.Process(1)))
	}
	counted := writeJob(t, ranks...)
	for i := range ranks {
		ranks[i].counters = nil
	}
	timed := writeJob(t, ranks...)
	some := []int64{1, arrowout.Member{Rank: 2}.Process(1)}
	for _, q := range Questions {
		trace := timed
		if q.table == "counters" {
			trace = counted
		}
		for i, query := range []Query{{}, {Pattern: "[ab]", Range: "[bc]", PerStep: true}, {Processes: some}, {Processes: []int64{}}, {Limit: 2}} {
			whole, pieced := ask(t, trace, q.Method, query), askInPieces(t, trace, q.Method, query)
			if i == 0 && whole.Rows.NumRows() == 0 {
				t.Errorf("%s has nothing to compare", q.Method)
			}
			if !array.RecordEqual(whole.Rows, pieced.Rows) || whole.Omitted != pieced.Omitted ||
				!slices.Equal(slices.Sorted(slices.Values(whole.Notes)), slices.Sorted(slices.Values(pieced.Notes))) {
				t.Errorf("%s of %+v is\n%v\nand in pieces\n%v", q.Method, query, whole, pieced)
			}
		}
	}
}

func TestSkew(t *testing.T) {
	rank := func(late, first, second int64) tables {
		return tables{
			markers: []arrowout.Marker{pushed("step", late, 50), pushed("step", 200, 250)},
			kernels: []arrowout.Kernel{kernel("k", 20, 30, 30+first), kernel("k", 210, 220, 220+second)},
		}
	}
	last := rank(0, 10, 10)
	last.kernels = append(last.kernels, kernel("hung", 211, null, null))
	trace := writeJob(t, rank(0, 10, 10), rank(7, 10, 70), last)
	const columns = "name step ranks min p50 max skew slowest_rank "
	expect(t, ask(t, trace, "kernel_skew", Query{}), columns+"imbalance count untimed",
		"k null 3 20 20 80 60 1 1 6 0", "hung null 1 null null null null null null 1 1")
	expect(t, ask(t, trace, "kernel_skew", Query{Pattern: "k", Range: "step", PerStep: true}), columns+"range",
		"k 1 3 10 10 70 60 1 step", "k 0 3 10 10 10 0 0 step")
	expect(t, ask(t, trace, "step_skew", Query{}), columns+"kernel_skew start_skew last_rank",
		"step 0 3 43 50 50 7 0 0 7 1", "step 1 3 50 50 90 40 1 60 0 0")
}
