package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/text"
)

// A finding about the timeline must save at least one part in timelineShare of a GPU's time.
const timelineShare = 20

// idleFindings word the kinds whose saving is the idle time that is blamed on them. In evidence, %s is the subject.
var idleFindings = []struct{ kind, evidence, estimate, advice string }{{
	"synchronization", "because the host waits for it in %s, and only then launches more work",
	"The idle time in those calls and just after them, and later idle time that the host could have covered by working in place of waiting.",
	"Take the wait out of the loop, or wait for an earlier step's event, so that the host stays ahead of the GPU. " +
		"In PyTorch, look for .item(), .cpu(), print and conditions on tensors.",
}, {
	"allocation", "while the host is in %s, or catching up after it",
	"The idle time in those calls, and later idle time that the host could have covered by working in place of them.",
	"Allocate once before the loop and reuse the memory, or use a pool such as hipMallocAsync's. Freeing memory also waits for the GPU.",
}, {
	"slow_call", "while the host is in %s",
	"The idle time in those calls.",
	"Make those calls once, before the loop, or from another thread. A kernel's first launch also loads its code.",
}, {
	"host_work", "while the host runs other code, most of all before it launches %s",
	"The idle time in which the launching thread was in no traced call.",
	"Do that work while the GPU is busy, as by preparing the next step's input on another thread, or make it faster.",
}, {
	"dependency", "though work is queued, most of all %s",
	"The idle time in which the next work had been launched and waited for another queue, GPU or callback.",
	"Put dependent work on one stream, or give the GPU other work to run while it waits.",
}, {
	"idle", "in long gaps, most of all before %s",
	"The idle time whose cause the trace does not show.",
	"Record the calls that launch that work. They tell whether the host waits for the GPU, allocates memory or runs other code.",
}}

// ofTimeline returns the findings about how the GPUs spend their time. The GPUs of a job run side by side, so
// each finding is that of the GPU where it saves the most.
func (f *Facts) ofTimeline(s scan.Scope) (all []Finding) {
	if !f.Has[needsTimeline] {
		return nil
	}
	straggler, waited := f.straggler()
	if straggler.Saving > 0 {
		all = append(all, straggler)
	}
	for _, g := range f.GPUs {
		for _, found := range slices.Concat(f.ofIdleTime(s, g), f.ofLaunches(g), []Finding{f.communication(s, g, waited), f.copies(s, g), f.throttling(g)}) {
			i := slices.IndexFunc(all, func(known Finding) bool { return known.Kind == found.Kind })
			switch {
			case found.Saving <= 0 || found.Saving < g.Total/timelineShare:
			case i < 0:
				all = append(all, found)
			case found.Saving > all[i].Saving:
				all[i] = found
			}
		}
	}
	return all
}

// nameOf returns what a sentence calls a GPU.
func (f *Facts) nameOf(g *GPU) string {
	name, d := "The GPU", g.Device
	if len(f.GPUs) > 1 && d.Index != maybe.Null {
		name = fmt.Sprint("GPU ", d.Index)
	}
	if slices.ContainsFunc(f.GPUs, func(other *GPU) bool { return other.Device.Host != d.Host }) && d.Host.Valid {
		name += " of " + d.Host.Value
	}
	return name
}

func (g *GPU) part(time int64) string {
	return fmt.Sprintf("%s (%s of its time)", text.Duration(time), percent(time, g.Total))
}

// summed returns the total of some blame, and the names that take the greater part of it.
func summed(list []Blame, name func(maybe.Text) maybe.Text) (total Blame, subject string) {
	var byName []Blame
	for _, b := range list {
		total.Time, total.Count = total.Time+b.Time, total.Count+b.Count
		if i := slices.IndexFunc(byName, func(known Blame) bool { return known.Name == b.Name }); i >= 0 {
			byName[i].Time += b.Time
		} else if len(byName) < 100 { // The list is sorted, so later names matter little.
			byName = append(byName, b)
		}
	}
	slices.SortFunc(byName, mostTime)
	var names []string
	for i, b := range byName {
		if i == 0 || i == 1 && b.Time > total.Time/5 {
			names = append(names, cmp.Or(name(b.Name).Value, scan.Unknown))
		}
	}
	return total, strings.Join(names, " and ")
}

// origin names the operator and the line, as far as they are known.
func (b Blame) origin() string {
	if b.Operator.Valid && b.Source.Valid {
		return b.Operator.Value + " at " + b.Source.Value
	}
	return b.Operator.Value + b.Source.Value
}

func itself(name maybe.Text) maybe.Text { return name }

func (f *Facts) ofIdleTime(s scan.Scope, g *GPU) (all []Finding) {
	for _, words := range idleFindings {
		list, name, command := g.Blame[words.kind], itself, f.showRun("--idle-causes", "--calls")
		switch words.kind {
		case "host_work":
			name, command = s.ShortName, f.record("--sample")
			if s.Has("samples") {
				command = f.showRun("--gaps", "--samples")
			}
		case "dependency":
			name, command = s.ShortName, f.showRun("--gaps", "--queues")
		case "idle":
			name, command = s.ShortName, f.record("--hip-trace", "--kernel-trace", "--memory-copy-trace")
		}
		total, subject := summed(list, name)
		if total.Time == 0 {
			continue
		}
		found := Finding{
			Kind: words.kind, Subject: subject, Saving: total.Time, Advice: words.advice, Estimate: words.estimate, Command: command,
			Evidence: fmt.Sprintf("%s is idle for %s "+words.evidence+".", f.nameOf(g), g.part(total.Time), subject), Source: list[0].Source,
		}
		if total.Count == 1 {
			found.Evidence += " That happens once."
		} else if total.Count < fewestGaps {
			found.Evidence += fmt.Sprintf(" That happens %d times.", total.Count)
		}
		if origin := list[0].origin(); origin != "" {
			found.Evidence += fmt.Sprintf(" %s of that time comes from %s.", percent(list[0].Time, total.Time), origin)
		}
		all = append(all, found)
	}
	return all
}

func (f *Facts) ofLaunches(g *GPU) []Finding {
	var kernels, time int64
	for _, w := range g.Workers {
		kernels, time = kernels+w.Kernels, time+w.Compute
	}
	evidence := func(gaps Blame, where string) string {
		return fmt.Sprintf("%s is idle for %s in %s of %s on average, %s. Its %s take %s on average.",
			f.nameOf(g), g.part(gaps.Time), text.Counted(int(gaps.Count), "gap"), text.Duration(gaps.Time/max(gaps.Count, 1)),
			where, text.Counted(int(kernels), "kernel"), text.Duration(time/max(kernels, 1)))
	}
	launches, _ := summed(g.Blame["launch_bound"], itself)
	nodes, _ := summed(g.Blame["short_kernels"], itself)
	const fuse = "Fuse small kernels, as torch.compile does, or give each more work with a larger batch."
	all := []Finding{{
		Kind: "launch_bound", Subject: text.Counted(int(kernels), "kernel"), Saving: launches.Time,
		Evidence: evidence(launches, "between one launch and the next"),
		Estimate: "The sum of those gaps, which is what the launches would save if they cost nothing.",
		Advice:   "Capture the launches in a graph, and replay it. " + fuse, Command: f.showRun("--kernels", "--latency"),
	}, {
		Kind: "short_kernels", Subject: "the nodes of graphs", Saving: nodes.Time, Evidence: evidence(nodes, "between the nodes of a graph"),
		Estimate: "The sum of those gaps.", Advice: fuse, Command: f.showRun("--kernels"),
	}}
	if launches.Time < backToBack*launches.Count && launches.Time > nodes.Time { // The host was ahead, so a graph would not help.
		all[1].Subject, all[1].Saving, all[1].Evidence = all[0].Subject, launches.Time, evidence(launches, "between kernels that run back to back")
		launches, nodes = Blame{}, launches
	}
	if launches.Count < fewestGaps {
		all[0].Saving = 0
	}
	if nodes.Count < fewestGaps {
		all[1].Saving = 0
	}
	return all
}

// A GPU takes up to about so many nanoseconds between two kernels that are both queued. No host launches so quickly.
const backToBack = 2000

// Fewer gaps than this are not worth a graph or a fused kernel, whatever share of a short trace they take.
const fewestGaps = 32

// communication leaves out the time that the GPUs waited for a straggler, which is a finding of its own.
func (f *Facts) communication(s scan.Scope, g *GPU, waited int64) Finding {
	total, subject := summed(g.Work["communication"], s.ShortName)
	found := Finding{
		Kind: "communication", Subject: subject, Saving: g.ExposedCommunication - waited,
		Evidence: fmt.Sprintf("%s spends %s in collectives with no computing beside them. It runs %s of %s on average, and hides %s of their time.",
			f.nameOf(g), g.part(g.ExposedCommunication), text.Counted(int(total.Count), "collective"),
			text.Duration(total.Time/max(total.Count, 1)), percent(g.Communication-g.ExposedCommunication, g.Communication)),
		Estimate: "The time in which only collectives ran, which is what overlapping or removing all of them would save.",
		Advice: "Overlap the collectives with computing, on a stream of their own; make them fewer and larger; or give each GPU more " +
			"work for each. A collective's time includes waiting for the last rank, so compare the ranks too.",
		Command: f.showRun("--breakdown", "--categories"),
	}
	if len(f.members()) > 1 {
		found.Command = f.showRun("--breakdown", "--kernel-skew")
	}
	if waited > 0 {
		found.Estimate += " The wait for the straggler is left out."
	}
	return found
}

func (f *Facts) copies(s scan.Scope, g *GPU) Finding {
	work, _ := summed(g.Work["copies"], itself)
	calls, _ := summed(g.Blame["copies"], itself)
	_, subject := summed(slices.SortedFunc(slices.Values(slices.Concat(g.Work["copies"], g.Blame["copies"])), mostTime), s.ShortName)
	found := Finding{
		Kind: "copies", Subject: subject, Saving: g.ExposedCopies + calls.Time,
		Evidence: fmt.Sprintf("%s spends %s on copies with no computing beside them.", f.nameOf(g), g.part(g.ExposedCopies+calls.Time)),
		Estimate: "The time in which only copies ran, and the idle time in which the host was copying or staging.",
		Advice: "Keep the data on the GPU between steps. Where it must move, copy from pinned memory, asynchronously and on a " +
			"stream of its own, so that kernels run meanwhile.",
		Command: f.showRun("--copies", "--overlap"),
	}
	if work.Count > 0 {
		found.Evidence += fmt.Sprintf(" It makes %d of %s on average.", work.Count, text.Duration(work.Time/work.Count))
	}
	if calls.Time > 0 {
		found.Evidence += fmt.Sprintf(" For %s, it is idle while the host is in a call that copies.", text.Duration(calls.Time))
		found.Source = g.Blame["copies"][0].Source
	}
	return found
}
