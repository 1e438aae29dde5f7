package build

import (
	"wavetap/arrowout"
	"wavetap/core/load/internal/paged"
)

// Pause is a time in which recording was off. Only wavetap's exports list those.
type Pause struct {
	TID, Start, End int64
	Periodic        bool
}

// Period is one of rocprofv3's collection periods. Its duration is not needed.
type Period struct{ Delay, Repeat int64 }

type pauses struct {
	listed   *paged.Array[Pause]
	switches *paged.Array[recordingSwitch]
	periods  int
	shortest int64 // The shortest delay between two periods, or 0 if there is none.
}

// A recordingSwitch is a call of roctxProfilerPause or roctxProfilerResume.
type recordingSwitch struct {
	time int64
	off  bool
}

// AddPause adds a pause that the file lists.
func (p *Process) AddPause(pause Pause) { p.pauses.listed.Add(pause) }

// AddPeriod adds the next of the collection periods.
func (p *Process) AddPeriod(period Period) {
	ps := &p.pauses
	ps.periods++
	if period.Delay > 0 && (ps.periods > 1 || period.Repeat != 1) && (ps.shortest == 0 || period.Delay < ps.shortest) {
		ps.shortest = period.Delay
	}
}

func (p *Process) writeROCTxCall(c *Call, name string) {
	row := arrowout.ROCTxCall{Process: p.key, Name: name, Time: c.Start}
	row.TID, row.Lacks.TID = p.thread(c.TID)
	arrowout.Add(p.b.out, row)
	if name != getThreadID {
		p.pauses.switches.Add(recordingSwitch{c.Start, name == profilerPause})
	}
}

func (p *Process) writePauses() {
	listed := p.pauses.listed
	if listed.Count == 0 {
		p.pauseAtSwitches()
		p.pauseBetweenPeriods()
	}
	for _, pause := range listed.All() {
		if pause.Start < 0 {
			p.Lose("pauses", noTime)
			continue
		}
		row := arrowout.Pause{Process: p.key, Cause: "ROCTX", Start: pause.Start, End: arrowout.Unless(pause.End < pause.Start, pause.End)}
		tid, lacking := p.thread(pause.TID)
		row.TID = arrowout.Unless(lacking, tid)
		if pause.Periodic {
			row.Cause = "PERIOD"
		}
		arrowout.Add(p.b.out, row)
	}
	if listed.Count > 0 {
		p.b.markPaused()
	}
}

func (b *Builder) markPaused() {
	if !b.paused {
		b.paused = true
		b.out.MarkTraced("pauses")
	}
}

// pauseAtSwitches makes pauses from ROCTx's calls. Like rocprofv3, it pauses all threads, whichever thread a call names.
func (p *Process) pauseAtSwitches() {
	ps := &p.pauses
	ps.switches.Sort(func(a, b recordingSwitch) bool { return a.time < b.time })
	off := false
	for _, s := range ps.switches.All() {
		if s.off && !off {
			p.AddPause(Pause{Start: s.time, End: Unknown})
		} else if off && !s.off {
			ps.listed.Edit(ps.listed.Count).End = s.time
		}
		off = s.off
	}
}

// pauseBetweenPeriods infers pauses from the records. rocprofv3 does not record when its periods began, and they drift
// because it sleeps through each. So every gap between records that is as long as a delay is taken for a pause.
func (p *Process) pauseBetweenPeriods() {
	if p.pauses.shortest == 0 {
		return
	}
	starts := paged.NewArray[int64](&p.b.store)
	add := func(e *Event) {
		if e.Start > 0 {
			starts.Add(e.Start)
		}
	}
	for _, c := range p.calls.All() {
		add(&c.Event)
	}
	if !p.tracedCalls { // GPU work may start long after its launch, so it is used only if there are no calls.
		for _, d := range p.dispatches.All() {
			add(&d.Event)
		}
		for _, c := range p.copies.All() {
			add(&c.Event)
		}
	}
	starts.Sort(func(a, b int64) bool { return a < b })
	for i, start := range starts.All() {
		if before := starts.Get(i - 1); i > 1 && start-before >= p.pauses.shortest {
			p.AddPause(Pause{Start: before + 1, End: start - 1, Periodic: true})
		}
	}
	p.b.Note("rocprofv3 does not write when its collection periods began, so each time without records that is as long as " +
		"their delay was taken for a pause")
}
