package analysis

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/array"
	"pgregory.net/rapid"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// during returns the query of a window. Either side may be null.
func during(start, end int64) Query {
	return Query{Start: maybe.If(start != null, time.Duration(start)), End: maybe.If(end != null, time.Duration(end))}
}

func sumOf(answer Answer, column string) (sum int64) {
	values := arrowout.ValuesOf(answer.Rows, column)
	for row := range values.Len() {
		if values.IsValid(row) {
			sum += values.Int(row)
		}
	}
	return sum
}

func TestAdjacentWindowsAddUpToTheWhole(t *testing.T) {
	additive := map[string]string{
		"top_kernels": "count total untimed", "top_calls": "count total", "top_copies": "count total bytes", "all_copies": "bytes",
		"range_times": "count total", "steps": "duration kernels kernel_time copies", "launch_latency": "count",
		"queue_depth": "count untimed", "memory_use": "change", "peak_memory": "allocations allocated", "top_samples": "samples self",
		"kernel_occupancy": "count", "kernel_skew": "count", "step_skew": "ranks max",
	}
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		first := randomRank(random, 1)
		first.kernels = append(first.kernels, kernel("edges", 0, 0, 1), kernel("edges", 300, 300, 301))
		trace := writeJob(t, first, randomRank(random, arrowout.Member{Rank: 1}.Process(1)))
		a := 1 + random.Int64N(150)
		b := a + 1 + random.Int64N(140)
		for method, columns := range additive {
			whole := ask(t, trace, method, Query{})
			var parts []Answer
			for _, window := range []Query{during(null, a), during(a, b), during(b, null)} {
				answer := ask(t, trace, method, window)
				parts = append(parts, answer)
				if pieces := askInPieces(t, trace, method, window); !array.RecordEqual(answer.Rows, pieces.Rows) {
					t.Errorf("%s %s differs in pieces:\n%v\n%v", method, window.DescribeWindow(), answer.Rows, pieces.Rows)
				}
			}
			for column := range strings.FieldsSeq(columns) {
				if got := sumOf(parts[0], column) + sumOf(parts[1], column) + sumOf(parts[2], column); got != sumOf(whole, column) {
					t.Errorf("seed %d: %s.%s adds up to %d, not %d", seed, method, column, got, sumOf(whole, column))
				}
			}
		}
	}
}

// The expected values come from looking at every nanosecond.
func TestQueueDepthInAWindow(t *testing.T) {
	directory := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		all := tables{kernels: []arrowout.Kernel{kernel("first", 0, 0, 1), kernel("last", ticks, ticks, ticks+1)}}
		from, to := drawInterval(t, 60)
		for range rapid.IntRange(1, 30).Draw(t, "kernels") {
			start, end := drawInterval(t, 15)
			all.kernels = append(all.kernels, kernel("k", rapid.Int64Range(max(start-20, 0), start).Draw(t, "enqueue"), start, end))
		}
		count, area, depth := 0, 0, make([]int, to)
		for _, k := range all.kernels {
			if from <= k.Start.Value && k.Start.Value < to {
				count++
			}
			for tick := max(k.Enqueue, from); tick < min(k.End.Value, to); tick++ {
				depth[tick]++
				area++
			}
		}
		var want []string
		if area > 0 {
			want = []string{fmt.Sprint(count, slices.Max(depth), float64(area)/float64(to-from))}
		}
		expect(t, ask(t, all.write(t, directory), "queue_depth", during(from, to)), "count max_depth mean_depth", want...)
	})
}

func TestAWindowThatHoldsNothingIsRefused(t *testing.T) {
	trace := tables{kernels: []arrowout.Kernel{kernel("k", 0, 7e9, 9.5e9)}}.write(t, t.TempDir())
	for fault, window := range map[string]Query{
		"from 1 s to 1 s is empty": during(1e9, 1e9), "from 0 s to 0 s is empty": during(null, 0),
		"ends before it starts": during(2e9, 1e9), "from 3 s on starts after the last event": during(3e9, null),
		"starts before the first event": during(-1, null),
	} {
		_, err := Ask(t.Context(), trace, "top_kernels", window)
		if !errors.Is(err, ErrQuery) || !strings.Contains(err.Error(), fault) || !strings.Contains(err.Error(), "from 0 s to 2.5 s") {
			t.Errorf("%s: %v", fault, err)
		}
	}
	expect(t, ask(t, trace, "top_kernels", during(0, 1<<63-1)), "count", "1")
	untimed := tables{kernels: []arrowout.Kernel{kernel("k", 0, null, null)}}.write(t, t.TempDir())
	if _, err := Ask(t.Context(), untimed, "top_kernels", during(0, 1)); !errors.Is(err, ErrQuery) {
		t.Errorf("a trace without times: %v", err)
	}
}

func TestTimesAsPeopleTypeThem(t *testing.T) {
	for given, want := range map[string]time.Duration{
		"1.5": 1500 * time.Millisecond, "250ms": 250 * time.Millisecond, " 1.50 US ": 1500, "3 µs": 3000, "1e-05": 10_000,
		"2 min": 2 * time.Minute, "1m30s": 90 * time.Second, "7 msec": 7 * time.Millisecond, "12.000000001": 12*time.Second + 1,
		"": -1, "-1": -1, "nan": -1, "1,5": -1, "1 5": -1, "soon": -1, "5%": -1, "1e99": -1,
	} {
		var q Query
		if err := q.Set("start", given); (err != nil) != (want < 0) || err == nil && q.Start != arrowout.Some(want) {
			t.Errorf("%q gives %v, %v", given, q.Start, err)
		}
	}
}

func TestMemoryFromBeforeAWindowIsInUse(t *testing.T) {
	change := func(operation string, address uint64, bytes, at int64) arrowout.Allocation {
		return arrowout.Allocation{Process: 1, Operation: operation, Address: address, Bytes: maybe.Of(bytes), Start: at, End: at}
	}
	trace := tables{allocations: []arrowout.Allocation{
		change("ALLOCATE", 1, 1000, 100), change("FREE", 1, null, 110), change("ALLOCATE", 2, 50, 120), change("ALLOCATE", 3, 7, 125),
		change("FREE", 2, null, 140), change("ALLOCATE", 4, 20, 150), change("ALLOCATE", 5, 500, 160),
	}}.write(t, t.TempDir())
	expect(t, ask(t, trace, "memory_use", during(30, 60)), "time change in_use", "140 -50 7", "150 20 27")
	expect(t, ask(t, trace, "peak_memory", during(30, 60)), "peak time allocations frees allocated unfreed", "57 130 1 1 20 27")
}

func TestCountersOfLaterPassesFollowTheirLaunch(t *testing.T) {
	all := tables{processes: []arrowout.Process{{Process: 1}, {Process: 2, PassIndex: 1}}}
	for process := int64(1); process <= 2; process++ {
		for launch := int64(1); launch <= 3; launch++ {
			start := 1000*process + 10*launch*process // The later pass is slower.
			k := kernel("k", start, start, start+5)
			k.Process, k.Dispatch, k.Launch = process, launch+7*process, maybe.Of(launch)
			all.kernels = append(all.kernels, k)
			all.counters = append(all.counters, arrowout.Counter{
				Process: process, Dispatch: k.Dispatch, Launch: k.Launch, Counter: fmt.Sprint("C", process), Value: arrowout.Some(float64(launch)),
			})
		}
	}
	expect(t, selected(t, all, "counter C1", during(10, 20)), "count value", "1 2")
	expect(t, selected(t, all, "counter C2", during(10, null)), "count value", "1 2", "1 3")
}

func TestTheHostInAWindow(t *testing.T) {
	node := func(number, parent, depth int32, name string) arrowout.CallNode {
		return arrowout.CallNode{Process: 1, Node: number, Parent: maybe.If(parent >= 0, parent), Depth: depth, Name: name, Count: 9, Total: 999}
	}
	call := func(name string, depth int32, start, end int64) arrowout.HostCall {
		return arrowout.HostCall{Process: 1, TID: 1, Name: name, Depth: depth, Start: start, End: maybe.Of(end)}
	}
	all := tables{
		threads: []arrowout.Thread{{Process: 1, TID: 1, Start: maybe.Of(0), End: maybe.Of(100)}},
		nodes:   []arrowout.CallNode{node(0, -1, 0, "app"), node(1, 0, 1, "f"), node(2, 1, 2, "f"), node(3, 1, 2, "g"), node(4, 0, 1, "late")},
		hostCalls: []arrowout.HostCall{
			call("f", 1, 15, 25), call("g", 1, 30, 34), call("g", 1, 36, 55), call("f", 0, 0, 60), call("late", 0, 70, null),
		},
		usage: []arrowout.Usage{
			{Process: 1, Time: 10, RSS: 5, PeakRSS: 90, User: 3}, {Process: 1, Time: 25, RSS: 40, PeakRSS: 90, User: 10},
			{Process: 1, Time: 35, RSS: 30, PeakRSS: 90, User: 14}, {Process: 1, Time: 80, RSS: 20, PeakRSS: 95, User: 50},
		},
	}
	trace := all.write(t, t.TempDir())
	expect(t, ask(t, trace, "top_functions", during(20, 40)), "name count total self", "f 2 20 12", "g 2 8 8", "app 1 20 0")
	expect(t, ask(t, trace, "top_functions", during(65, null)), "name count total self", "late 1 30 30", "app 1 35 5")
	expect(t, ask(t, trace, "host_usage", during(20, 40)), "peak_rss user_time", "40 11")
	expect(t, ask(t, trace, "host_usage", during(40, null)), "peak_rss user_time", "95 36")

	all.hostCalls = nil
	answer := ask(t, all.write(t, t.TempDir()), "top_functions", during(20, 40))
	expect(t, answer, "name")
	expectNote(t, answer, "no `host_calls`")
}

func TestAConsistentViewHasWhatItsRowsDependOn(t *testing.T) {
	launched := func(id, enqueue, start int64) arrowout.Kernel {
		k := kernel("k", enqueue, start, start+5)
		k.Dispatch, k.Correlation = id, maybe.Of(id)
		return k
	}
	inner := called("inner", 3, 12, 13)
	inner.Parent = maybe.Of(2)
	trace := tables{
		threads: []arrowout.Thread{{Process: 1, TID: 1}},
		calls:   []arrowout.Call{called("early", 1, 0, 1), called("outer", 2, 11, 14), inner, called("inside", 4, 55, 56), called("late", 5, 70, 71)},
		kernels: []arrowout.Kernel{launched(1, 0, 48), launched(3, 12, 53), launched(4, 55, 60)},
		markers: []arrowout.Marker{pushed("early", 0, 2), pushed("launching", 10, 15), pushed("open", 40, 52), pushed("late", 60, 80)},
		allocations: []arrowout.Allocation{
			{Process: 1, TID: 1, Operation: "ALLOCATE", Address: 1, Start: 1, End: 1}, {Process: 1, TID: 1, Operation: "FREE", Address: 1, Start: 2, End: 2},
			{Process: 1, TID: 1, Operation: "ALLOCATE", Address: 1, Start: 3, End: 3},
		},
		counters: []arrowout.Counter{{Process: 1, Dispatch: 1}, {Process: 1, Dispatch: 3}, {Process: 1, Dispatch: 4}},
	}.write(t, t.TempDir())
	r, err := scan.Open(t.Context(), trace, during(50, 60))
	if err != nil {
		t.Fatal(err)
	}
	view := r.ConsistentView()
	if err := view.Check(t.Context()); err != nil {
		t.Error(err)
	}
	got := fmt.Sprint(
		column(t, view, func(c arrowout.Call) any { return c.Name }), column(t, view, func(k arrowout.Kernel) any { return k.Dispatch }),
		column(t, view, func(m arrowout.Marker) any { return m.Name }), column(t, view, func(a arrowout.Allocation) any { return a.Start }),
		column(t, view, func(c arrowout.Counter) any { return c.Dispatch }))
	if want := "[outer inner inside] [3] [launching open] [3] [3]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func column[Row any](t *testing.T, trace *arrowout.Trace, of func(Row) any) (values []any) {
	t.Helper()
	rows, err := arrowout.Read[Row](t.Context(), trace).Collect()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		values = append(values, of(row))
	}
	return values
}
