package build

import (
	"cmp"
	"slices"
	"strings"

	"wavetap/arrowout"
)

// pass is the state of the pass that is being imported. A pass is one run of the profiled command.
type pass struct {
	index     int32
	launchers int        // How many of its processes have had dispatches so far.
	lifetimes []lifetime // One for each of its processes.
}

// identity is what makes dispatches of different passes the same launch. The files do not say which process
// of one pass is which of another, so a process is known by its position among those that have dispatches.
type identity struct {
	launcher        int
	kernel          string
	agent           arrowout.Maybe[int32]
	grid, workgroup int64
}

// EndPass says that all processes of a pass have been flushed. It notes any doubt about how they were joined.
func (b *Builder) EndPass() {
	d := b.launches.EndPass()
	b.out.Note(d.Note(b.pass.index, d.Example.kernel, false))
	if b.launches.Several() && b.pass.launchers > 1 {
		b.out.Note("the files do not say which process of one pass is which of another, so they are joined in the order of their names")
	}
	if b.pass.lifetimes = b.joinWindows(b.pass.lifetimes); haveGap(b.pass.lifetimes) {
		b.Note("these %d processes were taken for one run, but do not all overlap in time; if they are separate runs, "+
			"open each by the path that its files begin with", len(b.pass.lifetimes))
	}
	b.pass = pass{index: b.pass.index + 1}
}

// A lifetime runs from a process's first record to its last.
type lifetime struct {
	host       string
	start, end int64
	key        int64
	windowOf   [2]int64 // The pid and the rank, if the file has only a part of the process's life.
}

// joinWindows finds the files that have windows of one process, as a repeating schedule of torch.profiler's writes
// them, and adds the time between them as pauses. It returns one lifetime for each process.
func (b *Builder) joinWindows(all []lifetime) (joined []lifetime) {
	slices.SortFunc(all, func(a, b lifetime) int {
		return cmp.Or(strings.Compare(a.host, b.host), slices.Compare(a.windowOf[:], b.windowOf[:]), cmp.Compare(a.start, b.start))
	})
	for _, l := range all {
		last := len(joined) - 1
		if last < 0 || l.windowOf[0] == 0 || l.windowOf != joined[last].windowOf || l.host != joined[last].host || l.start <= joined[last].end {
			joined = append(joined, l)
			continue
		}
		arrowout.Add(b.out, arrowout.Pause{Process: l.key, Cause: arrowout.PauseWindow, Start: joined[last].end, End: arrowout.Some(l.start)})
		joined[last].end = l.end
		b.markPaused()
		b.Note("some files have windows of the same process; each is a row of `processes`, and the time between them is unrecorded")
	}
	return joined
}

// haveGap reports whether some host has a time between two of its processes in which none was alive.
func haveGap(all []lifetime) bool {
	slices.SortFunc(all, func(a, b lifetime) int { return cmp.Or(strings.Compare(a.host, b.host), cmp.Compare(a.start, b.start)) })
	for i := 1; i < len(all); i++ {
		if all[i].host == all[i-1].host {
			if all[i].start > all[i-1].end {
				return true
			}
			all[i].end = max(all[i].end, all[i-1].end)
		}
	}
	return false
}
