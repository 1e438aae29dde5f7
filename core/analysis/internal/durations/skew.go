package durations

import (
	"cmp"
	"maps"
	"slices"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/rows/stats"
)

// The methods of kernel_skew and step_skew.
var (
	KernelSkew = scan.Keyed(readKernelTimes, (*stats.Totals).Merge, kernelSkew)
	StepSkew   = scan.Staged(readRankSteps, scan.Append[rankStep], stepSkew)
)

type kernelSkewRow struct {
	Name           maybe.Text  `col:"name" unit:"kernel"`
	Range          maybe.Text  `col:"range"`
	Step           maybe.Int   `col:"step"`
	Ranks          int64       `col:"ranks"`
	Count          int64       `col:"count"`
	Min            maybe.Int   `col:"min" unit:"ns"`
	P50            maybe.Int   `col:"p50" unit:"ns"`
	Max            maybe.Int   `col:"max" unit:"ns"`
	Skew           maybe.Int   `col:"skew" unit:"ns"`
	Imbalance      maybe.Float `col:"imbalance" unit:"fraction"`
	Slowest        maybe.Int   `col:"slowest_rank"`
	SlowestProcess maybe.Int   `col:"slowest_process"`
	Untimed        int64       `col:"untimed"`
}

type stepSkewRow struct {
	Name           maybe.Text  `col:"name"`
	Step           int64       `col:"step"`
	Ranks          int64       `col:"ranks"`
	Start          int64       `col:"start" unit:"timestamp"`
	Min            maybe.Int   `col:"min" unit:"ns"`
	P50            maybe.Int   `col:"p50" unit:"ns"`
	Max            maybe.Int   `col:"max" unit:"ns"`
	Skew           maybe.Int   `col:"skew" unit:"ns"`
	Imbalance      maybe.Float `col:"imbalance" unit:"fraction"`
	Slowest        maybe.Int   `col:"slowest_rank"`
	SlowestProcess maybe.Int   `col:"slowest_process"`
	KernelSkew     maybe.Int   `col:"kernel_skew" unit:"ns"`
	StartSkew      maybe.Int   `col:"start_skew" unit:"ns"`
	Last           maybe.Int   `col:"last_rank"`
	Unclosed       int64       `col:"unclosed"`
}

// byRank holds the values of each rank's processes. A process without a rank counts as a rank of its own.
type byRank map[[2]int64]*rankValues // The key is {rank, null} or {null, process}.

type rankValues struct {
	stats.Totals
	process int64 // The rank's first process.
}

func (all byRank) add(s scan.Scope, process, value int64) {
	key := [2]int64{s.RankOf(process), null}
	if key[0] == null {
		key[1] = process
	}
	all[key] = cmp.Or(all[key], &rankValues{process: process})
	all[key].Add(value)
	all[key].process = min(all[key].process, process)
}

// A spread says how a value differs between ranks.
type spread struct {
	min, median, max, skew maybe.Int
	imbalance              maybe.Float
	rank, process          maybe.Int // The first rank that has the greatest value.
}

// spread compares the ranks by one statistic of their processes' values.
func (all byRank) spread(statistic func(*rankValues) int64) (o spread) {
	set := stats.Set{All: make([]stats.Distribution, 1)}
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) }) {
		value := maybe.OrNull(all[key].Known(statistic(all[key])))
		set.Add(0, value)
		if value > maybe.OrNull(o.max) {
			o.max, o.rank, o.process = maybe.Of(value), maybe.Of(key[0]), maybe.Of(all[key].process)
		}
	}
	d := &set.All[0]
	o.min, o.median, o.skew = d.Known(d.Min), d.Percentile(50), d.Known(d.Max-d.Min)
	o.imbalance = maybe.If(d.Sum > 0, float64(d.Max)/d.Average().Value-1)
	return o
}

func sum(v *rankValues) int64 { return v.Sum }

// A step is the n-th time, from 0, that a process opened a range of some name.
type step struct {
	Range  maybe.Text
	Number maybe.Int
}

// A processKey names what one process ran, and is also its key in a stepCounter.
type processKey struct {
	Process int64
	Name    maybe.Text
	In      step // It is zero unless kernels are compared step by step.
}

// A stepCounter numbers ranges, which it must be given in the order in which they opened.
type stepCounter map[processKey]int64

func (opened stepCounter) next(process int64, name maybe.Text) step {
	key := processKey{Process: process, Name: name}
	opened[key]++
	return step{name, maybe.Of(opened[key] - 1)}
}

func readKernelTimes(r *scan.Reader) map[processKey]*stats.Totals {
	type key struct {
		process int64
		name    scan.Name
		in      int // An index into the query's ranges, or -1.
	}
	totals := map[key]*stats.Totals{}
	r.ScanWithin("kernels", func(b *scan.Batch) {
		launches, process, names, duration := r.LaunchesForRanges(b), b.Ints("process"), b.Names("name"), b.Ints("duration")
		for _, row := range b.Rows {
			if !r.PerStep {
				scan.Entry(totals, key{process[row], names[row], -1}).Add(duration[row])
				continue
			}
			for in := range r.Within.Around(launches(row)) {
				scan.Entry(totals, key{process[row], names[row], in}).Add(duration[row])
			}
		}
	})
	steps, counter := map[int]step{}, stepCounter{}
	if r.PerStep {
		for i, one := range r.Within.All {
			steps[i] = counter.next(one.Process, r.Text(one.Name))
		}
	}
	named := map[processKey]*stats.Totals{}
	for k, total := range totals {
		if name := r.Text(k.name); r.Matches(name) {
			named[processKey{k.process, name, steps[k.in]}] = total
		}
	}
	return named
}

func kernelSkew(s scan.Scope, byProcess map[processKey]*stats.Totals) (rows []kernelSkewRow) {
	times, totals := map[processKey]byRank{}, map[processKey]*stats.Totals{}
	for one, total := range byProcess {
		key := processKey{Name: one.Name, In: one.In}
		if times[key] == nil {
			times[key] = byRank{}
		}
		times[key].add(s, one.Process, maybe.OrNull(total.Known(total.Sum)))
		scan.Entry(totals, key).Merge(total)
	}
	for key, ranks := range times {
		o := ranks.spread(sum)
		rows = append(rows, kernelSkewRow{
			key.Name, key.In.Range, key.In.Number, int64(len(ranks)), totals[key].Count,
			o.min, o.median, o.max, o.skew, o.imbalance, o.rank, o.process, totals[key].Untimed(),
		})
	}
	slices.SortFunc(rows, func(a, b kernelSkewRow) int {
		return cmp.Or(cmp.Compare(b.Skew.Value, a.Skew.Value), cmp.Compare(a.Name.Value, b.Name.Value),
			cmp.Compare(a.Range.Value, b.Range.Value), cmp.Compare(a.Step.Value, b.Step.Value))
	})
	return rows
}

// A rankStep is one process's part in a step. The ranks are compared in the steps that the first of them opens in the window.
type rankStep struct {
	Row      stepRow
	InWindow bool
}

func readRankSteps(r *scan.Reader) (steps []rankStep) {
	for _, row := range readSteps(r).Rows {
		steps = append(steps, rankStep{row, r.Window(row.Process).Contains(row.Start)})
	}
	return steps
}

// stepSkew takes a step to last until its range has closed and its work on the GPU has ended.
func stepSkew(s scan.Scope, steps []rankStep) (rows []stepSkewRow) {
	type values struct {
		time, kernelTime, start byRank
		unclosed                int64
		first                   rankStep
	}
	all, counter := map[step]*values{}, stepCounter{}
	for _, one := range steps {
		row := one.Row
		key := counter.next(row.Process, row.Name)
		if all[key] == nil {
			all[key] = &values{byRank{}, byRank{}, byRank{}, 0, one}
		} else if row.Start < all[key].first.Row.Start {
			all[key].first = one
		}
		v, time := all[key], maybe.OrNull(row.Duration)
		if time == null {
			v.unclosed++
		} else if row.GPUEnd.Valid {
			time = max(time, row.GPUEnd.Value-row.Start)
		}
		v.time.add(s, row.Process, time)
		v.kernelTime.add(s, row.Process, maybe.OrNull(row.KernelTime))
		v.start.add(s, row.Process, row.Start)
	}
	oneClock := s.OneClock()
	if !oneClock {
		s.Note("The hosts share no clock, so when their steps start is not compared.")
	}
	for key, v := range all {
		if !v.first.InWindow {
			continue
		}
		o := v.time.spread(func(v *rankValues) int64 { return v.Max })
		start := v.start.spread(func(v *rankValues) int64 { return v.Min })
		if !oneClock {
			start.skew, start.rank = maybe.Int{}, maybe.Int{}
		}
		rows = append(rows, stepSkewRow{
			key.Range, key.Number.Value, int64(len(v.time)), start.min.Value, o.min, o.median, o.max, o.skew, o.imbalance,
			o.rank, o.process, v.kernelTime.spread(sum).skew, start.skew, start.rank, v.unclosed,
		})
	}
	slices.SortFunc(rows, func(a, b stepSkewRow) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Name.Value, b.Name.Value), cmp.Compare(a.Step, b.Step))
	})
	return rows
}
