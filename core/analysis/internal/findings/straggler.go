package findings

import (
	"cmp"
	"fmt"
	"slices"

	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/text"
)

// A member is one of the ranks or GPUs that share a job.
type member struct {
	Worker
	name string
	span int64
}

// withoutFirst scales the times of a member's steady state, as if it had so many steps of warm-up.
func (m member) withoutFirst(warmup int64) member {
	if m.Steps > 0 {
		kept := float64(max(m.Steps+m.Warmup-warmup, 1)) / float64(m.Steps)
		for _, time := range []*int64{&m.Compute, &m.Communication, &m.span} {
			*time = int64(kept * float64(*time))
		}
	}
	return m
}

// members returns the ranks, or else the GPUs of one process. It leaves out those that have hardly any work.
func (f *Facts) members() (all []member) {
	var most, warmup int64
	for _, g := range f.GPUs {
		for _, w := range g.Workers {
			m := member{w, fmt.Sprint("rank ", w.Rank), w.Span.Length()}
			if w.Rank == maybe.Null {
				m.name = fmt.Sprint("GPU ", g.Device.Index)
			}
			all, most = append(all, m), max(most, w.Kernels)
		}
	}
	all = slices.DeleteFunc(all, func(m member) bool { return m.Kernels == 0 || m.Kernels < most/8 })
	slices.SortStableFunc(all, func(a, b member) int { return cmp.Compare(a.Rank, b.Rank) })
	unrelated := func(m member) bool {
		return m.Rank == maybe.Null && m.Communication == 0 && m.Process != all[0].Process
	}
	alike := len(slices.CompactFunc(slices.Clone(all), func(a, b member) bool { return a.name == b.name })) < len(all)
	if alike || slices.ContainsFunc(all, unrelated) {
		return nil
	}
	for _, m := range all {
		warmup = max(warmup, m.Warmup)
	}
	for i, m := range all {
		all[i] = m.withoutFirst(warmup)
	}
	return all
}

// outlier returns the member with the greatest value, that value, and the median of the others'.
func outlier(members []member, value func(member) int64) (_ member, own, usual int64) {
	sorted := slices.Clone(members)
	slices.SortStableFunc(sorted, func(a, b member) int { return cmp.Compare(value(b), value(a)) })
	return sorted[0], value(sorted[0]), value(sorted[1+(len(sorted)-2)/2])
}

// straggler returns the finding about the member that holds the others up, and how long they wait for it in collectives.
func (f *Facts) straggler() (_ Finding, waited int64) {
	members := f.members()
	if len(members) < 2 {
		return Finding{}, 0
	}
	found := func(m member, saving int64, evidence, estimate string) Finding {
		return Finding{
			Kind: "straggler", Subject: m.name, Saving: saving, Evidence: evidence, Estimate: estimate,
			Advice:  "Give it less work, or find what slows it: its input, its share of the CPUs, or its GPU's clock.",
			Command: f.showRun("--kernel-skew", "--step-skew"),
		}
	}
	// Whatever holds a member up, it reaches each collective last, and so spends the least time in them.
	if m, own, usual := outlier(members, func(m member) int64 { return -m.Communication }); own < 0 {
		if own-usual < m.span/10 {
			return Finding{}, 0
		}
		return found(m, own-usual, fmt.Sprintf("The others spend %s in collectives, and %s only %s, so they wait for it there. It computes for %s.",
			text.Duration(-usual), m.name, text.Duration(-own), text.Duration(m.Compute)),
			"The median of the others' time in collectives, less its own."), own - usual
	}
	if m, own, usual := outlier(members, func(m member) int64 { return m.Compute }); own-usual > max(usual/4, m.span/timelineShare) {
		return found(m, own-usual, fmt.Sprintf("The kernels of %s take %s, and those of the others %s.", m.name, text.Duration(own), text.Duration(usual)),
			"Its kernels' time, less the median of the others'."), 0
	}
	if m, own, usual := outlier(members, func(m member) int64 { return m.span }); own-usual > usual/2 {
		return found(m, own-usual, fmt.Sprintf("The work of %s is spread over %s, and that of the others over %s, though its kernels take %s.",
			m.name, text.Duration(own), text.Duration(usual), text.Duration(m.Compute)),
			"The time from its first work to its last, less the median of the others'."), 0
	}
	return Finding{}, 0
}
