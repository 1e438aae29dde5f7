package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"wavetap/core/analysis/internal/hangs"
	"wavetap/core/internal/rows/scan"
)

// hang returns the finding about a job that stood still at the end of its trace, if it did.
func (f *Facts) hang(s scan.Scope) []Finding {
	const described = 6
	behind, why := hangs.Behind(f.Ends)
	var hung, late []hangs.Row
	for _, p := range f.Ends {
		for _, row := range p.Rows {
			if isBehind := row.Rank.Valid && slices.Contains(behind, row.Rank.Value); isBehind && (row.Hung() || row.TID == row.PID) {
				late = append(late, row)
			} else if row.Hung() {
				hung = append(hung, row)
			}
		}
	}
	all := slices.Concat(late, hung)
	if len(all) == 0 {
		return nil
	}
	found := Finding{
		Kind: "hang", Subject: cmp.Or(s.ShortName(all[0].Name).Value, scan.Unknown), Source: all[0].Source,
		Estimate: "The longest time for which a queue or a call had stood still when the trace ended.",
		Advice: "Look for a loop in the kernel that cannot end, a wait for something that is never launched, or ranks that " +
			"call different collectives. If the kernel is only slow, let it run.",
		Command: f.show("--hangs"),
	}
	sentences := []string{why}
	for i, row := range all {
		if found.Saving = max(found.Saving, row.Stalled.Value); i < described {
			sentences = append(sentences, row.Sentence(s))
		}
	}
	if len(all) > described {
		sentences = append(sentences, fmt.Sprintf("%d more stand still.", len(all)-described))
	}
	if found.Evidence = strings.TrimSpace(strings.Join(sentences, " ")); behind != nil {
		found.Subject = fmt.Sprint("rank ", behind[0])
	}
	return []Finding{found}
}
