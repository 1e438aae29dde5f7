// Package runs joins separate runs of one program into one trace, in which they are passes.
package runs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
)

// A run is one of the traces to join.
type run struct {
	*arrowout.Trace
	processes []arrowout.Process // By pass, and then by key.
	gpus      map[int64][]int32  // The agents on which each process dispatched, in ascending order.
	targets   []string           // The names of those agents, sorted.
	known     known
	damage    []string
}

// known says which parts of a dispatch's identity a run has. Only those that every run has are compared.
type known struct {
	shapes, gpus bool
	exact        bool // wavetap recorded it. Other profilers round the size of LDS, and keep only some ranges.
	ranges       bool
}

func (k known) and(other known) known {
	return known{k.shapes && other.shapes, k.gpus && other.gpus, k.exact && other.exact, k.ranges && other.ranges}
}

// survey reads what must be known of a run before any of it is written.
func survey(ctx context.Context, trace *arrowout.Trace) (_ *run, err error) {
	kernels := arrowout.TableOf[arrowout.Kernel]()
	if !trace.Has(kernels) {
		return nil, fmt.Errorf("%s has no kernel dispatches, by which runs are joined; open it by itself", trace.Name)
	}
	r := &run{Trace: trace.ByProcess(), gpus: map[int64][]int32{}, known: known{shapes: true, gpus: true, exact: trace.Traced(kernels.Name)}}
	if r.damage, err = trace.Damage(ctx); err != nil {
		return nil, err
	} else if r.damage == nil {
		r.Trace = r.Unverified()
	}
	if err := r.Scan(ctx, kernels, r.addKernels); err != nil {
		return nil, err
	}
	if r.processes, err = arrowout.Read[arrowout.Process](ctx, trace).Collect(); err != nil {
		return nil, err
	}
	slices.SortFunc(r.processes, func(a, b arrowout.Process) int {
		return cmp.Or(cmp.Compare(a.PassIndex, b.PassIndex), cmp.Compare(a.Process, b.Process))
	})
	agents, err := arrowout.Read[arrowout.Agent](ctx, trace).Collect()
	targets := map[string]bool{}
	for _, a := range agents {
		if slices.Contains(r.gpus[a.Process], a.Agent) && strings.HasPrefix(a.Name, "gfx") {
			targets[a.Name] = true
		}
	}
	r.targets = slices.Sorted(maps.Keys(targets))
	return r, err
}

func (r *run) addKernels(batch arrow.Record) {
	column := func(name string) arrow.Array { return batch.Column(batch.Schema().FieldIndices(name)[0]) }
	r.known.shapes = r.known.shapes && column("grid_x").NullN()+column("workgroup_x").NullN() == 0
	r.known.gpus = r.known.gpus && column("agent").NullN() == 0
	r.known.ranges = r.known.ranges || r.known.exact && column("range").Data().Children()[0].Len() > 0
	processes, agents := arrowout.ValuesOf(batch, "process").Int64s(), arrowout.ValuesOf(batch, "agent")
	for row, process := range processes {
		if row > 0 && process == processes[row-1] && agents.Int(row) == agents.Int(row-1) {
			continue
		}
		agent := int32(agents.Int(row))
		if at, found := slices.BinarySearch(r.gpus[process], agent); !found {
			r.gpus[process] = slices.Insert(r.gpus[process], at, agent)
		}
	}
}

// serialized reports whether the run's kernels waited for counters or a thread trace.
func (r *run) serialized() bool {
	return r.Has(arrowout.TableOf[arrowout.Counter]()) || r.Has(arrowout.TableOf[arrowout.Chunk]())
}

// checkAgainst refuses a run whose values would mean nothing beside the times of the first.
func (r *run) checkAgainst(first *run) error {
	const remedy = "open each by itself, or compare them with `wavetap diff`"
	switch {
	case r.Emulated() != first.Emulated():
		return fmt.Errorf("only one of %s and %s ran on the virtual GPU; %s", first.Name, r.Name, remedy)
	case r.targets != nil && first.targets != nil && !slices.ContainsFunc(r.targets, func(t string) bool { return slices.Contains(first.targets, t) }):
		return fmt.Errorf("%s ran on %s, but %s on %s; %s",
			first.Name, strings.Join(first.targets, " and "), r.Name, strings.Join(r.targets, " and "), remedy)
	}
	return nil
}

// byRank sorts the run's processes into the parts of the first run. Where the run says nothing of ranks, its
// processes that dispatched are taken to be in the order of their ranks.
func (r *run) byRank(first *run) (map[int][]arrowout.Process, error) {
	parts, present := map[int][]arrowout.Process{}, first.Present()
	launchers := map[int32]int{} // By pass.
	for _, p := range r.processes {
		rank := present[0]
		switch {
		case first.Ranks() == 0:
		case r.Ranks() > 0:
			rank = r.RankOf(p.Process)
		case p.Rank.Valid:
			rank = int(p.Rank.Value)
		case r.gpus[p.Process] != nil:
			rank = launchers[p.PassIndex]
			launchers[p.PassIndex]++
		}
		if _, found := slices.BinarySearch(present, rank); !found {
			return nil, fmt.Errorf("%s has rank %d, which %s lacks; give runs with the same ranks", r.Name, rank, first.Name)
		}
		parts[rank] = append(parts[rank], p)
	}
	return parts, nil
}
