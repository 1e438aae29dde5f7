package arrowout

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"wavetap/arrowout/internal/journal"
	"wavetap/arrowout/internal/tracedir"
)

// OpenRanks opens the parts of some ranks, which must be in ascending order, and reads nothing of the other parts. If
// no job shares the trace, it opens all of it.
func OpenRanks(path string, ranks ...int) (*Trace, error) {
	job, err := tracedir.ReadJob(path)
	if err != nil || job.Ranks == 0 {
		return Open(path)
	}
	t := &Trace{Name: path, path: path, job: job, someRanks: true, remembered: new(sync.Map)}
	for _, rank := range ranks {
		p := journal.NewPart(filepath.Join(path, job.PartName(rank)), rank)
		t.parts = append(t.parts, p)
		if err := cmp.Or(p.ReadJournal(), p.ReadCheckpoint(mayBeOpen)); err != nil {
			return t, err
		}
	}
	return t, nil
}

// Present returns the ranks that have parts, in order. A trace that no job shares has rank 0.
func (t *Trace) Present() (ranks []int) {
	for _, p := range t.parts {
		ranks = append(ranks, p.Rank)
	}
	return slices.Compact(ranks)
}

// Ranks returns the size of the job that shares the trace, or 0 if none does.
func (t *Trace) Ranks() int { return t.job.Ranks }

// Run returns an id that distinguishes the job's trace from a later trace that replaces it.
func (t *Trace) Run() string { return t.job.Owner() }

// Directory returns where the trace is stored.
func (t *Trace) Directory() string { return t.path }

// Rank returns the rank that OpenRanks opened, if it opened exactly one.
func (t *Trace) Rank() Maybe[int] {
	if !t.someRanks || len(t.parts) != 1 {
		return Maybe[int]{}
	}
	return Some(t.parts[0].Rank)
}

// RankOf returns the rank whose part holds a process, or 0 if no job shares the trace. If that rank is a launcher
// such as torchrun, the process's own rank in the processes table may differ.
func (t *Trace) RankOf(process int64) int {
	if t.job.Ranks == 0 {
		return 0
	}
	return int(process / processesPerRank)
}

// ofProcess returns a view of the trace that has only the part of the rank which holds a process.
func (t *Trace) ofProcess(process int64) *Trace {
	view := *t
	if p := t.partOf(process); p != nil {
		view.parts, view.someRanks = []*journal.Part{p}, true
	}
	return &view
}

// partOf returns the part that holds a process. It returns nil unless a job shares the trace.
func (t *Trace) partOf(process int64) *journal.Part {
	i, found := slices.BinarySearchFunc(t.parts, t.RankOf(process), func(p *journal.Part, rank int) int { return p.Rank - rank })
	if !found || t.job.Ranks == 0 {
		return nil
	}
	return t.parts[i]
}

// absentRanks returns the job's ranks that have no part.
func (t *Trace) absentRanks() (absent []int) {
	if t.someRanks {
		return nil
	}
	for rank := range t.job.Ranks {
		if t.partOf(Member{Rank: rank}.Process(0)) == nil {
			absent = append(absent, rank)
		}
	}
	return absent
}

// Unfinished returns those sentences of Damage that need only the journals, and so no reading of the tables.
func (t *Trace) Unfinished() (found []string) {
	const why = " unfinished: wavetap is still running, was killed, or could not write"
	if len(t.parts) == 0 {
		found = append(found, "it holds no tables")
	}
	var ranks []int
	for _, p := range t.parts {
		if p.Ended && !p.Trailing {
			continue
		}
		ranks = append(ranks, p.Rank)
		if t.job.Ranks == 0 {
			found = append(found, filepath.Base(p.Dir)+" is"+why)
		}
	}
	if t.job.Ranks > 0 && ranks != nil {
		found = append(found, listRanks(ranks)+why)
	}
	if absent := t.absentRanks(); absent != nil {
		found = append(found, fmt.Sprintf("%s of %d missing: not started yet, not profiled, or writing elsewhere; "+
			"for a trace of each rank's own, put %%rank%% in its name", listRanks(absent), t.job.Ranks))
	}
	return found
}

// listRanks returns text such as "ranks 0-3, 7". The ranks must be in ascending order.
func listRanks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	var runs []string
	for i, first := 0, 0; i < len(ranks); i++ {
		if i+1 < len(ranks) && ranks[i+1] == ranks[i]+1 {
			continue
		}
		run := strconv.Itoa(ranks[first])
		if i > first {
			run += fmt.Sprint("-", ranks[i])
		}
		runs, first = append(runs, run), i+1
	}
	return "ranks " + strings.Join(runs, ", ")
}

// Notes returns the sentences that the trace's writers left for its readers, each once. If only some ranks left a
// note, it begins with a list of those ranks.
func (t *Trace) Notes() (notes []string) {
	ranks := map[string][]int{}
	for _, p := range t.parts {
		for _, note := range p.AllNotes() {
			if ranks[note] == nil {
				notes = append(notes, note)
			}
			ranks[note] = append(ranks[note], p.Rank)
		}
	}
	for i, note := range notes {
		if t.job.Ranks > 0 && len(ranks[note]) < len(t.parts) {
			notes[i] = listRanks(ranks[note]) + ": " + note
		}
	}
	return notes
}

// Claim reports whether this is the first of the job's ranks to ask for a name, such as that of a file. If the
// file system gives no answer, it reports true.
func (t *Trace) Claim(name string) bool { return t.job.Claim(t.path, name) }
