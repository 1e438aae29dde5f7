package scan

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
)

// Passes is what the table `processes` says of hosts, ranks and passes. Collecting counters may run the
// program several times; counts and times are those of the first pass. Its zero value is ready to use.
type Passes struct {
	Count, InFirst int64                // The number of passes, and of processes in the first.
	Later          map[int64]bool       // The processes of the other passes.
	Hosts          map[int64]maybe.Text // By process.
	ranks          map[int64]int64      // By process.
	backlogged     map[int64]bool       // The processes whose unknown launches were all before the recording.
}

// Add reads a record batch of `processes`.
func (p *Passes) Add(batch arrow.Record) {
	if p.Hosts == nil {
		p.backlogged = map[int64]bool{}
		p.Later, p.Hosts, p.ranks = map[int64]bool{}, map[int64]maybe.Text{}, map[int64]int64{}
	}
	key, pass := arrowout.ValuesOf(batch, "process"), arrowout.ValuesOf(batch, "pass_index")
	host, rank := arrowout.ValuesOf(batch, "host"), arrowout.ValuesOf(batch, "rank")
	backlog := arrowout.ValuesOf(batch, "backlog")
	for row := range key.Len() {
		process := key.Int(row)
		if backlog.IsValid(row) {
			p.backlogged[process] = true
		}
		p.Count, p.Hosts[process] = max(p.Count, pass.Int(row)+1), maybe.If(host.IsValid(row), strings.Clone(host.Text(row)))
		if rank.IsValid(row) {
			p.ranks[process] = rank.Int(row)
		}
		if pass.Int(row) > 0 {
			p.Later[process] = true
		} else {
			p.InFirst++
		}
	}
}

// InBacklog reports whether some work was launched before the recording began.
func (p *Passes) InBacklog(l Launch) bool { return l.Time == maybe.Null && p.backlogged[l.Process] }

// HostOf returns a process's host. The trace knows it even for a process of a parallel job that has no
// row, because its wavetap was killed.
func (r *Reader) HostOf(process int64) maybe.Text {
	if host, known := r.Passes.Hosts[process]; known {
		return host
	}
	return arrowout.NonZero(r.Trace.Host(process))
}

// RankOf returns a process's rank, or maybe.Null. Like HostOf, it knows the processes that have no row.
func (r *Reader) RankOf(process int64) int64 {
	if rank, known := r.Passes.ranks[process]; known {
		return rank
	}
	return maybe.OrNull(maybe.If(r.Trace.Ranks() > 0, int64(r.Trace.RankOf(process))))
}

// OneClock reports whether all processes have their times on one clock, as those of a parallel job do.
func (r *Reader) OneClock() bool {
	return r.Trace.Ranks() > 0 || len(slices.Compact(slices.Collect(maps.Values(r.Passes.Hosts)))) <= 1
}

// Takes reports whether the query selects a process.
func (r *Reader) Takes(process int64) bool {
	if r.Processes != nil {
		return slices.Contains(r.Processes, process)
	}
	return !r.Passes.Later[process]
}

// TakeAllPasses makes later scans include the processes of every pass.
func (r *Reader) TakeAllPasses() {
	r.Passes.Later, r.calls, r.rangeStarts = nil, nil, nil
	r.ReadQueryRanges()
}
