package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"

	"wavetap/arrowout"
	"wavetap/core/analysis/internal/efficiency"
	"wavetap/core/analysis/internal/occupancy"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// A metricKey names a resource, metric, counter or stall of a kernel. The kernel's name is withoutSpaces.
type metricKey struct {
	kernel maybe.Text
	metric string
}

// A measurement is a metric's value in one trace, over count dispatches or instructions.
type measurement struct {
	kernel maybe.Text
	value  float64
	count  int64
	unit   string // Empty for a plain number.
}

type measurements map[metricKey]*measurement

func (all measurements) of(kernel maybe.Text, metric string) *measurement {
	m := scan.Entry(all, metricKey{withoutSpaces(kernel), metric})
	m.kernel = kernel
	return m
}

// HasThreadTraces reports whether a trace has thread traces, decoded or not.
func HasThreadTraces(trace *arrowout.Trace) bool {
	return trace.Has(arrowout.TableOf[arrowout.Chunk]()) || trace.Has(arrowout.TableOf[arrowout.Hotspot]())
}

// compareMetrics compares the kernels' resources, and their metrics, counters and stalls from every pass.
func (d *Diff) compareMetrics() {
	resources := d.metricRows("resource", 0, readResources(d.Before), readResources(d.After))
	ldsBefore, ldsAfter := readStaticLDS(d.Before), readStaticLDS(d.After)
	d.Rows = append(d.Rows, slices.DeleteFunc(resources, func(r Row) bool {
		from, to := ldsBefore[withoutSpaces(cmp.Or(r.NameBefore, r.Name))], ldsAfter[withoutSpaces(r.Name)]
		return r.Status == "same" || r.Metric.Value == "lds_bytes" &&
			(from.isRounded(r.ValueBefore.Value, r.ValueAfter.Value, to) || to.isRounded(r.ValueAfter.Value, r.ValueBefore.Value, from))
	})...)
	tracedBefore, tracedAfter := HasThreadTraces(d.Before.Trace), HasThreadTraces(d.After.Trace)
	if !d.Before.Has("counters") && !d.After.Has("counters") && !tracedBefore && !tracedAfter {
		return
	} else if !d.timed {
		d.Note("Only one of the traces is emulated, so their counters and stalls are not compared.")
		return
	}
	d.compareMeans("metric", readMetrics(d.Before), readMetrics(d.After))
	takenBefore, takenAfter := dispatchesOfAllPasses(d.Before), dispatchesOfAllPasses(d.After)
	d.compareMeans("counter", readCounters(d.Before, takenBefore), readCounters(d.After, takenAfter))
	if tracedBefore && tracedAfter {
		d.compareMeans("stall", readStalls(d.Before, takenBefore), readStalls(d.After, takenAfter))
	} else if tracedBefore || tracedAfter {
		d.Note("Only one of the traces has thread traces, so stalls are not compared.")
	}
}

// compareMeans adds the rows of some metrics, and a note on those that a kernel has in only one trace.
func (d *Diff) compareMeans(kind string, before, after measurements) {
	d.Rows = append(d.Rows, d.metricRows(kind, d.Threshold, before, after)...)
	unpaired := map[string]bool{}
	for _, side := range []measurements{before, after} {
		for key := range side {
			if before[key] == nil || after[key] == nil {
				unpaired[key.metric] = true
			}
		}
	}
	if len(unpaired) > 0 {
		names := strings.Join(slices.Sorted(maps.Keys(unpaired)), ", ")
		d.Note(fmt.Sprintf("Not compared for the kernels that have them in only one trace: %s.", names))
	}
}

// metricRows compares the metrics that both traces have, the greatest change first.
func (d *Diff) metricRows(kind string, threshold float64, before, after measurements) (rows []Row) {
	d.Matched = d.Matched || len(before) > 0
	applyPairs(d.pairings, before, after, func(key *metricKey) *maybe.Text { return &key.kernel })
	for key, from := range before {
		to := after[key]
		if to == nil {
			continue
		}
		rise := to.value - from.value
		row := Row{
			Kind: kind, Name: to.kernel, Status: "same", CountBefore: from.count, CountAfter: to.count,
			Change: maybe.If(from.value != 0, rise/math.Abs(from.value)),
			Metric: arrowout.Some(key.metric), ValueBefore: arrowout.Some(from.value), ValueAfter: arrowout.Some(to.value),
			Unit: arrowout.NonZero(to.unit), NameBefore: otherName(from.kernel, to.kernel),
		}
		const rounding = 1e-9 // The order of a sum changes its last digits.
		if least := max(threshold, rounding) * math.Abs(from.value); rise > least {
			row.Status = "higher"
		} else if -rise > least {
			row.Status = "lower"
		} else if !d.Unchanged {
			continue
		}
		rows = append(rows, row)
	}
	sortRows(rows, func(r Row) float64 {
		if !r.Change.Valid && r.Status != "same" { // The value was 0.
			return math.Inf(1)
		}
		return r.Change.Value
	})
	return rows
}

// readResources returns the most of each resource that any dispatch of a kernel took.
func readResources(r *scan.Reader) measurements {
	all := measurements{}
	for c, use := range occupancy.Corrected(r, occupancy.Read(r), 0) {
		scratch := maybe.OrNull(use.Scratch.Known(use.Scratch.Max))
		for name, amount := range map[string]int64{
			"vgprs": c.VGPRs, "agprs": c.AGPRs, "sgprs": c.SGPRs, "lds_bytes": c.LDS, "scratch_bytes": scratch,
		} {
			if amount != maybe.Null {
				m := all.of(c.Name, name)
				m.value, m.count = max(m.value, float64(amount)), m.count+use.Durations.Count
			}
		}
	}
	return all
}

// readMetrics returns the metrics of speed_of_light that have values. Of a kernel that ran on several kinds of GPU, it
// takes those of the kind that it spent the most time on.
func readMetrics(r *scan.Reader) measurements {
	all := measurements{}
	for _, k := range slices.Backward(efficiency.Kernels(r)) {
		for _, m := range k.Metrics {
			if m.Value.Valid {
				*all.of(k.Name, m.Metric) = measurement{k.Name, m.Value.Value, k.Count, m.Unit}
			}
		}
	}
	return all
}

// staticLDS is the LDS size in a kernel's symbols.
type staticLDS struct {
	bytes   int64
	fromCSV bool // CSV files have whole blocks, and rocprofv3's leave out dynamic LDS.
}

func readStaticLDS(r *scan.Reader) map[maybe.Text]staticLDS {
	kernels := map[maybe.Text]staticLDS{}
	r.Scan("symbols", func(b *scan.Batch) {
		names, lds, kernarg := b.Names("name"), b.Ints("lds_bytes"), b.Ints("kernarg_bytes")
		for _, row := range b.Rows {
			if key := withoutSpaces(r.Text(names[row])); lds[row] != maybe.Null {
				kernels[key] = staticLDS{max(kernels[key].bytes, lds[row]), kernarg[row] == maybe.Null}
			}
		}
	})
	return kernels
}

// isRounded reports whether a size from CSV is just the other trace's total or static size, in whole blocks.
func (l staticLDS) isRounded(size, otherTotal float64, other staticLDS) bool {
	const block = 512
	return l.fromCSV && (size == math.Ceil(otherTotal/block)*block || size == math.Ceil(float64(other.bytes)/block)*block)
}

// dispatchesOfAllPasses makes the Reader take every pass, and returns a test for the dispatches in its ranges.
func dispatchesOfAllPasses(r *scan.Reader) func(dispatch scan.ID) bool {
	r.TakeAllPasses()
	within := map[scan.ID]bool{}
	if r.Within != nil {
		r.ScanWithin("kernels", func(b *scan.Batch) {
			process, dispatch := b.Ints("process"), b.Ints("dispatch_id")
			for _, row := range b.Rows {
				within[scan.ID{process[row], dispatch[row]}] = true
			}
		})
	}
	return func(dispatch scan.ID) bool { return r.Within == nil || within[dispatch] }
}

// sums adds up values by the numbers of their kernel and metric, so that no string is hashed for a row.
type sums map[[2]scan.Name]*measurement

func (s sums) add(kernel, metric scan.Name, value float64, count int64) {
	m := scan.Entry(s, [2]scan.Name{kernel, metric})
	m.value, m.count = m.value+value, m.count+count
}

func (s sums) means(r *scan.Reader) measurements {
	all := measurements{}
	for key, sum := range s {
		if kernel := r.Text(key[0]); sum.count > 0 && r.Matches(kernel) {
			m := all.of(kernel, r.Text(key[1]).Value)
			m.value, m.count = m.value+sum.value, m.count+sum.count
		}
	}
	for _, m := range all {
		m.value /= float64(m.count)
	}
	return all
}

// readCounters returns each counter's mean over the dispatches of each kernel.
func readCounters(r *scan.Reader, taken func(scan.ID) bool) measurements {
	s := sums{}
	r.Scan("counters", func(b *scan.Batch) {
		process, dispatch, kernel, counter := b.Ints("process"), b.Ints("dispatch_id"), b.Names("name"), b.Names("counter")
		values := b.Column("value").(*array.Float64)
		for _, row := range b.Rows {
			v := values.Value(row)
			if values.IsValid(row) && !math.IsNaN(v) && !math.IsInf(v, 0) && taken(scan.ID{process[row], dispatch[row]}) {
				s.add(kernel[row], counter[row], v, 1)
			}
		}
	})
	return s.means(r)
}

// readStalls returns each kernel's mean stall cycles per instruction. Unlike their sum, the mean does not
// depend on how many waves happened to be traced.
func readStalls(r *scan.Reader, taken func(scan.ID) bool) measurements {
	captures := map[int64]bool{}
	r.Scan("captures", func(b *scan.Batch) {
		capture, process, dispatch := b.Ints("capture"), b.Ints("process"), b.Ints("dispatch_id")
		for _, row := range b.Rows {
			captures[capture[row]] = taken(scan.ID{process[row], dispatch[row]})
			if r.Within != nil && dispatch[row] == maybe.Null {
				r.Note("Thread traces that are not of one dispatch lie in no range, and are left out.")
			}
		}
	})
	s, stall := sums{}, r.Intern("stall_per_instruction")
	r.ScanAll("hotspots", func(b *scan.Batch) {
		capture, kernel, hits, cycles := b.Ints("capture"), b.Names("name"), b.Ints("hits"), b.Ints("stall")
		for _, row := range b.Rows {
			if captures[capture[row]] {
				s.add(kernel[row], stall, float64(cycles[row]), hits[row])
			}
		}
	})
	return s.means(r)
}
