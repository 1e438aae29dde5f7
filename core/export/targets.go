package export

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/export/internal/run"
	"wavetap/core/internal/settings/placeholder"
	"wavetap/core/internal/threadtrace/raw"
)

// A target is a process that gets files.
type target struct {
	row     arrowout.Process
	asked   string // The prefix that the caller gave it.
	prefix  string // The same, made unique.
	several bool   // Other processes get files too.
}

// findTargets returns the processes that used a GPU or recorded something. If none did, it returns the command's
// own process, so that the files which a script expects still exist.
func findTargets(
	ctx context.Context, trace *arrowout.Trace, without []string, threadTraces []raw.Capture,
	prefix func(placeholder.Process) (string, bool),
) ([]target, error) {
	active, err := activeProcesses(ctx, trace, without)
	if err != nil {
		return nil, err
	}
	for _, r := range threadTraces {
		active[r.Process] = true
	}
	rows, err := arrowout.Read[arrowout.Process](ctx, trace.Aligned()).Collect()
	if err != nil {
		return nil, err
	}
	// A process's row is written when it ends, so a process that was running when wavetap was killed has none.
	rowless := maps.Clone(active)
	for _, row := range rows {
		delete(rowless, row.Process)
	}
	for key := range rowless {
		rows = append(rows, arrowout.Process{Process: key, Host: arrowout.NonZero(trace.Host(key))})
	}
	slices.SortFunc(rows, func(a, b arrowout.Process) int { return cmp.Compare(a.Process, b.Process) })
	var targets, command []target
	for i, described := range placeholder.Describe(rows) {
		row := rows[i]
		switch path, ok := prefix(described); {
		case !ok:
		case active[row.Process]:
			targets = append(targets, target{row: row, asked: path, prefix: path})
		case command == nil || row.PID.Valid && row.PID == command[0].row.PID: // The same pid again means an exec.
			command = []target{{row: row, asked: path, prefix: path}}
		}
	}
	if targets == nil {
		return command, nil
	}
	return targets, nil
}

func activeProcesses(ctx context.Context, trace *arrowout.Trace, without []string) (map[int64]bool, error) {
	active := map[int64]bool{}
	for _, table := range arrowout.TablesWith(arrowout.Activity) {
		if slices.Contains(without, table.Name) {
			continue
		}
		isTree := table == arrowout.TableOf[arrowout.CallNode]()
		if err := trace.Scan(ctx, table, func(batch arrow.Record) { markOwners(active, batch, isTree) }); err != nil {
			return nil, err
		}
	}
	return active, nil
}

// markOwners marks the processes that have rows in a batch. A call tree's root does not count, since every process has one.
func markOwners(active map[int64]bool, batch arrow.Record, isTree bool) {
	owners, last := arrowout.ValuesOf(batch, "process"), arrowout.Maybe[int64]{}
	for row := range owners.Len() {
		if owner := arrowout.Some(owners.Int(row)); owner != last && (!isTree || arrowout.ValuesOf(batch, "depth").Int(row) > 0) {
			active[owner.Value], last = true, owner
		}
	}
}

// makePrefixesUnique adds the pid to prefixes that are shared, and then a number from 2 to those that still are,
// since exec keeps the pid and two hosts may use the same pid. The ranks of a job count as sharing their prefixes.
func makePrefixesUnique(targets []target, trace *arrowout.Trace) {
	sharing, taken := map[string]int{}, map[string]bool{}
	for _, t := range targets {
		sharing[t.asked]++
	}
	for i, t := range targets {
		amongRanks, pid := trace.Rank().Valid, fmt.Sprint(run.PID(t.row))
		targets[i].several = len(targets) > 1 || amongRanks
		if sharing[t.asked] == 1 && !amongRanks {
			continue
		}
		withPID := t.asked
		if sharing[t.asked] > 1 || filepath.Base(t.asked) != pid {
			withPID += "_" + pid
		}
		unique := withPID
		for n := 2; taken[unique] || unique != t.asked && sharing[unique] == 1 || !claim(trace, unique); n++ {
			unique = fmt.Sprint(withPID, "_", n)
		}
		targets[i].prefix, taken[unique] = unique, true
	}
}

// claim reserves a name for this rank's files. It reports false if another rank has reserved it.
func claim(trace *arrowout.Trace, name string) bool { return !trace.Rank().Valid || trace.Claim(name) }
