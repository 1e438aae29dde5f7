package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"wavetap/core/internal/amd/kernelname"
	"wavetap/core/internal/rows/maybe"
	"wavetap/core/internal/rows/scan"
)

// A Pair names a kernel of the first trace, and the kernel of the second to compare it with.
type Pair struct{ Before, After string }

// A pairing is a Pair whose kernels were found. Its names are withoutSpaces, and key differs from every such name.
type pairing struct{ before, after, key maybe.Text }

// findPairs finds the kernels of each Pair among those that are compared.
func (d *Diff) findPairs(before, after map[maybe.Text]*nameTotals) {
	for _, p := range d.Pairs {
		from, to := findKernel(d.Before, before, p.Before), findKernel(d.After, after, p.After)
		if from != to {
			d.pairings = append(d.pairings, pairing{from, to, maybe.If(true, from.Value+" = "+to.Value)})
		}
	}
}

// findKernel returns the key of the one kernel that a pattern selects. If it selects several, a kernel that has just
// that name is meant.
func findKernel(r *scan.Reader, kernels map[maybe.Text]*nameTotals, pattern string) maybe.Text {
	matches := r.Matcher(pattern)
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(kernels)), func(key maybe.Text) bool { return !matches(kernels[key].name) })
	exact := slices.DeleteFunc(slices.Clone(keys), func(key maybe.Text) bool {
		name := kernels[key].name
		return pattern != name.Value && pattern != r.ShortName(name).Value && pattern != kernelname.Truncated(name.Value)
	})
	if len(exact) > 0 {
		keys = exact
	}
	if len(keys) == 1 {
		return keys[0]
	}
	const listed = 5
	problem := fmt.Sprintf("no kernel that is compared has %q in its name; `wavetap show --kernels` lists them", pattern)
	if len(keys) > 1 {
		var names []string
		for _, key := range keys {
			names = append(names, r.ShortName(kernels[key].name).Value)
		}
		slices.Sort(names)
		problem = fmt.Sprintf("%q is in the names of %d kernels, such as %s; pair one of them",
			pattern, len(keys), strings.Join(names[:min(len(names), listed)], " and "))
	}
	r.Err = cmp.Or(r.Err, fmt.Errorf("%w: in %s, %s", scan.ErrQuery, r.Trace.Name, problem))
	return maybe.Text{}
}

// applyPairs gives what belongs to paired kernels a key in common. Such a kernel is still compared with itself if both
// traces have it, and otherwise does not count as having vanished or appeared. kernelOf returns the kernel's part of a key.
func applyPairs[K comparable, V any](pairings []pairing, before, after map[K]*V, kernelOf func(*K) *maybe.Text) {
	var paired []K
	for i, side := range []map[K]*V{before, after} {
		for _, key := range slices.Collect(maps.Keys(side)) {
			for _, p := range pairings {
				if common := key; *kernelOf(&key) == [...]maybe.Text{p.before, p.after}[i] {
					*kernelOf(&common) = p.key
					side[common], paired = side[key], append(paired, key)
				}
			}
		}
	}
	for _, key := range paired {
		if before[key] == nil || after[key] == nil {
			delete(before, key)
			delete(after, key)
		}
	}
}

// otherName returns a kernel's name in the first trace if it is paired with another kernel, and else null.
func otherName(before, after maybe.Text) maybe.Text {
	return maybe.If(before.Valid && after.Valid && withoutSpaces(before) != withoutSpaces(after), before.Value)
}
