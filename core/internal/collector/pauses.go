package collector

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/collector/internal/tracee"
	"wavetap/core/internal/protocol/wire"
)

// maxPeriodPauses limits a process's rows when periods last only microseconds. The last pause then lasts to the end.
const maxPeriodPauses = 1 << 16

// pauses are the times in which a process's launches and calls were not recorded.
type pauses struct {
	open    map[uint64]arrowout.Pause // By thread; 0 stands for all.
	periods int                       // How many pauses between periods have been written.
	reached int64                     // When the last of those pauses ended.
}

func (p *process) pause(r *wire.Pause, _ string) {
	if _, paused := p.pauses.open[r.TID]; r.Head.Flags&wire.FlagHidden != 0 && !paused {
		row := arrowout.Pause{Process: p.ID, Cause: "ROCTX", Start: r.Time}
		if r.TID == wire.PauseAtStart {
			row.Cause, row.Start = arrowout.PauseWindow, p.Row.Start.Value
		} else if r.TID == wire.PauseAtEnd {
			row.Cause = arrowout.PauseWindow
		} else if r.TID != 0 {
			row.TID = arrowout.Some(p.Thread(uint32(r.TID)))
		}
		p.pauses.open[r.TID] = row
	} else if r.Head.Flags&wire.FlagHidden == 0 {
		for tid, row := range p.pauses.open {
			if r.TID == 0 && row.Cause != arrowout.PauseWindow || r.TID == tid {
				row.End = arrowout.Some(max(r.Time, row.Start))
				arrowout.Add(p.Out, row)
				delete(p.pauses.open, tid)
			}
		}
	}
}

// paused reports whether some of the process's launches may be going unrecorded now.
func (p *process) paused() bool {
	if p.Traces(wire.TracePeriods) {
		elapsed := time.Duration(p.Now() - p.Began)
		if start, _ := p.Pass.NextPause(elapsed); start <= elapsed {
			return true
		}
	}
	return len(p.pauses.open) > 0
}

// writePauses writes the pauses between periods that have ended, and all other pauses as unfinished rows.
func (p *process) writePauses() {
	if since := p.watch.since; p.Row.Start.Value < since {
		tracee.AddUnfinished(p.Process, arrowout.Pause{Process: p.ID, Cause: arrowout.PauseDiscarded, Start: p.Row.Start.Value, End: arrowout.Some(since)})
	}
	if !p.recordsAnything() {
		return
	}
	if p.Pass.Watched && !p.Final {
		tracee.AddUnfinished(p.Process, arrowout.Pause{Process: p.ID, Cause: arrowout.PauseUnwritten, Start: p.watch.drained})
	}
	ps, now := &p.pauses, p.Now()
	for _, tid := range slices.Sorted(maps.Keys(ps.open)) {
		tracee.AddUnfinished(p.Process, ps.open[tid])
	}
	for p.Traces(wire.TracePeriods) {
		from := cmp.Or(ps.reached, p.Row.Start.Value, p.Began)
		start, end := p.Pass.NextPause(time.Duration(from - p.Began))
		row := arrowout.Pause{Process: p.ID, Cause: "PERIOD", Start: p.Began + int64(start)}
		switch elapsed := time.Duration(now - p.Began); {
		case start >= elapsed:
			return
		case end > elapsed || ps.periods == maxPeriodPauses:
			tracee.AddUnfinished(p.Process, row)
			return
		}
		ps.periods, ps.reached = ps.periods+1, p.Began+int64(end)
		row.End = arrowout.Some(ps.reached)
		arrowout.Add(p.Out, row)
	}
}
