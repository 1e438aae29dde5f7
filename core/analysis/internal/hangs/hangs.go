// Package hangs tells where the processes of a job stood at the end of its trace, and which rank is behind.
package hangs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

// Method is that of hangs.
var Method = scan.Staged(Read, scan.Append[Process], func(s scan.Scope, all []Process) (rows []Row) {
	ranks, why := Behind(all)
	if why != "" {
		s.Introduce([]string{why})
	}
	for _, p := range all {
		for _, row := range p.Rows {
			row.Behind = maybe.If(why != "" && row.Rank.Valid, slices.Contains(ranks, row.Rank.Value))
			rows = append(rows, row)
		}
	}
	if rows == nil {
		s.Note("The trace has no work or thread that was unfinished at its end.")
	}
	return rows
})

// The kinds of Row, in the order in which a process's are listed.
const (
	Dispatch = "dispatch"
	Copy     = "copy"
	Thread   = "thread"
)

// A Row is the oldest unfinished dispatch of a queue, a process's oldest unfinished copy, or a thread. A thread
// is named after its open call or, if it is in none, after its innermost function.
type Row struct {
	Rank    maybe.Int            `col:"rank"`
	Behind  arrowout.Maybe[bool] `col:"behind"`
	PID     maybe.Int            `col:"pid"`
	Kind    string               `col:"kind"`
	Queue   maybe.Int            `col:"queue"`
	TID     maybe.Int            `col:"tid"`
	Stalled maybe.Int            `col:"stalled" unit:"ns"`
	Waiting maybe.Int            `col:"waiting"` // How much more work is queued behind it.
	Name    maybe.Text           `col:"name" unit:"kernel"`
	Range   []string             `col:"range" null:"true"`
	Source  maybe.Text           `col:"source"`
	Stack   []string             `col:"stack" null:"true"`
}

// A Process is one that used a GPU.
type Process struct {
	Rank         maybe.Int
	Launched     int64 // The id of its last dispatch.
	InCollective bool  // A collective's kernel is at the head of one of its queues.
	Rows         []Row
}

// least is the shortest standstill that is called a hang. A job that is killed as it runs has unfinished work too.
const least = time.Second

// Hung reports whether the row has stood still for long. A thread has only if it is in a traced call.
func (r Row) Hung() bool { return r.Stalled.Value >= int64(least) }

func (p Process) stuckOnGPU() bool {
	return slices.ContainsFunc(p.Rows, func(r Row) bool { return r.Kind != Thread && r.Hung() })
}

// Behind returns the ranks that the others wait for, and a sentence that says so. It returns none unless something hangs.
func Behind(all []Process) (_ []int64, why string) {
	byRank := map[int64]*Process{}
	for _, p := range all {
		if p.Rank.Valid {
			r := scan.Entry(byRank, p.Rank.Value)
			r.Launched, r.InCollective, r.Rows = r.Launched+p.Launched, r.InCollective || p.InCollective, append(r.Rows, p.Rows...)
		}
	}
	var most int64
	var ranks []*Process
	for _, r := range byRank {
		most, ranks = max(most, r.Launched), append(ranks, r)
	}
	if !slices.ContainsFunc(ranks, func(r *Process) bool { return slices.ContainsFunc(r.Rows, Row.Hung) }) {
		return nil, ""
	}
	fewest := slices.MinFunc(ranks, func(a, b *Process) int { return cmp.Compare(a.Launched, b.Launched) }).Launched
	for _, rule := range []struct {
		behind func(*Process) bool
		reason string
	}{
		{func(r *Process) bool { return !r.InCollective }, "the others wait in a collective"},
		{(*Process).stuckOnGPU, "the others have finished their work on the GPUs"},
		{func(r *Process) bool { return r.Launched == fewest }, fmt.Sprintf("it launched %d kernels, and another rank %d", fewest, most)},
	} {
		behind := slices.DeleteFunc(slices.Sorted(maps.Keys(byRank)), func(rank int64) bool { return !rule.behind(byRank[rank]) })
		if len(behind) > 0 && len(behind) < len(byRank) {
			return behind, fmt.Sprintf("%s behind: %s.", ranksAre(behind), rule.reason)
		}
	}
	return nil, ""
}

func ranksAre(ranks []int64) string {
	const named = 8
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(ranks[:min(len(ranks), named)]), "[]"), " ", ", ")
	switch {
	case len(ranks) == 1:
		return "Rank " + list + " is"
	case len(ranks) > named:
		list += fmt.Sprintf(" and %d more", len(ranks)-named)
	}
	return "Ranks " + list + " are"
}

// Sentence describes a row.
func (r Row) Sentence(s scan.Scope) string {
	const frames = 8
	who := fmt.Sprint("process ", r.PID.Value)
	if r.Rank.Valid {
		who = fmt.Sprint("rank ", r.Rank.Value)
	}
	name, stalled := cmp.Or(s.ShortName(r.Name).Value, scan.Unknown), text.Duration(r.Stalled.Value)
	words := fmt.Sprintf("Queue %d of %s has been at %s for %s", r.Queue.Value, who, name, stalled)
	switch {
	case r.Kind == Copy:
		words = fmt.Sprintf("A copy %s of %s has been unfinished for %s", name, who, stalled)
	case r.Kind == Thread && r.Stalled.Valid:
		words = fmt.Sprintf("Thread %d of %s has been in %s for %s", r.TID.Value, who, r.Name.Value, stalled)
	case r.Kind == Thread:
		words = fmt.Sprintf("Thread %d of %s is in no traced call", r.TID.Value, who)
	}
	if len(r.Range) > 0 {
		words += ", in the range " + strings.Join(r.Range, " > ")
	}
	if r.Source.Valid {
		words += ", from " + r.Source.Value
	}
	if len(r.Stack) > 0 {
		end := cmp.Or(slices.Index(r.Stack, r.Name.Value)+1, len(r.Stack)) // The runtime's own frames say little.
		words += "; its stack ends in " + strings.Join(r.Stack[max(end-frames, 0):end], " > ")
	}
	return words + "."
}
