package analysis

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"wavetap/arrowout"
)

func repeated(name string, count int, duration int64) []arrowout.Kernel {
	return slices.Repeat([]arrowout.Kernel{kernel(name, 0, 0, duration)}, count)
}

func diffOf(t *testing.T, before, after tables, options Comparison) Answer {
	t.Helper()
	answer, _, err := Diff(context.Background(), before.write(t, t.TempDir()), after.write(t, t.TempDir()), options)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestDiff(t *testing.T) {
	const ms = 1_000_000
	before := tables{
		kernels: slices.Concat(repeated("slow", 10, ms), repeated("fast", 10, 3*ms), repeated("gone", 1, ms), repeated("often", 100, 2000),
			repeated("f<g<int> >", 10, ms), repeated("once", 1, ms), repeated("tail", 100, ms), repeated("hangs", 1, 10)),
		copies: []arrowout.Copy{upload(100, 0, 0, 10)},
		calls:  []arrowout.Call{called("hipMalloc", 1, 0, ms)},
	}
	after := tables{
		kernels: slices.Concat(repeated("slow", 10, 2*ms), repeated("fast", 10, ms), repeated("often", 101, 2000),
			repeated("f<g<int>>", 10, ms*102/100), repeated("once", 1, ms*115/100), repeated("tail", 80, ms), repeated("tail", 20, 3*ms),
			repeated("big", 1, 50*ms), repeated("small", 1, 5000), []arrowout.Kernel{kernel("hangs", 0, null, null)}),
		copies:  []arrowout.Copy{upload(200, 0, 0, 10)},
		calls:   []arrowout.Call{called("hipMalloc", 1, 0, 9*ms)},
		markers: []arrowout.Marker{pushed("step", 0, 5)},
	}
	answer := diffOf(t, before, after, Comparison{Threshold: 0.05})
	expect(t, answer, "kind name status regression",
		"kernel big appeared true", "kernel tail slower true", "kernel fast faster false", "kernel slow slower true",
		"kernel gone vanished false", "kernel small appeared false", "kernel often more false", "kernel hangs untimed true",
		"copy HOST_TO_DEVICE larger true", "call hipMalloc slower false")
	expectNote(t, answer, "`markers`, so they are not compared")
	expect(t, diffOf(t, before, after, Comparison{Query: Query{Pattern: "slow"}, Threshold: 1.5, Unchanged: true}), "status change", "same 1")

	after.emulated = true
	answer = diffOf(t, before, after, Comparison{Query: Query{Pattern: "slow"}, Threshold: 0.05, Unchanged: true})
	expect(t, answer, "status change", "same null")
	expectNote(t, answer, "emulated")
}

func TestDiffLeavesOutADomainThatWasNotTraced(t *testing.T) {
	in := func(domain, name string, id int64) arrowout.Call {
		call := called(name, id, 0, 10)
		call.Domain = domain
		return call
	}
	before := tables{calls: []arrowout.Call{in("HIP_RUNTIME_API", "hipMalloc", 1), in("HSA_CORE_API", "hsa_init", 2)}}
	after := tables{calls: []arrowout.Call{in("HIP_RUNTIME_API", "hipFree", 1)}}
	answer := diffOf(t, before, after, Comparison{})
	expect(t, answer, "name status", "hipFree appeared", "hipMalloc vanished")
	expectNote(t, answer, "calls of HSA_CORE_API, so")
}

func TestDiffPairsKernelsOfDifferentNames(t *testing.T) {
	run := func(kernels ...[]arrowout.Kernel) tables { return tables{kernels: slices.Concat(kernels...)} }
	naive, tiled, tiled2 := repeated("naive(int)", 20, 900), repeated("tiled(int)", 20, 300), repeated("tiled2(int)", 20, 100)
	const columns = "name_before name status p50_before p50_after"
	pair := Comparison{Threshold: 0.05, Pairs: []Pair{{Before: "naive", After: "tiled"}}}
	expect(t, diffOf(t, run(naive), run(tiled), pair), columns, "naive(int) tiled(int) faster 900 300")
	all := run(naive, tiled, tiled2)
	expect(t, diffOf(t, all, all, pair), columns, "naive(int) tiled(int) faster 900 300")

	trace := all.write(t, t.TempDir())
	for pattern, want := range map[string]string{"til": "is in the names of 2 kernels", "gemm": "no kernel that is compared"} {
		pair.Pairs[0].After = pattern
		if _, _, err := Diff(t.Context(), trace, trace, pair); !errors.Is(err, ErrQuery) || !strings.Contains(err.Error(), want) {
			t.Errorf("pairing with %s gave %v, want %q", pattern, err, want)
		}
	}
}
