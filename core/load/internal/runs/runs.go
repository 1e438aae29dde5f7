package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/amd/kernelname"
	"wavetap/core/internal/rows/passes"
)

// Join writes the traces as the passes of one trace at path. The first that was not serialised comes first, and so
// gives the times. If Join fails, whatever was at path is unchanged.
func Join(ctx context.Context, traces []*arrowout.Trace, path string, overwrite bool) error {
	if len(traces) == 0 {
		return errors.New("no trace is named; give one path or more")
	}
	j := joiner{ctx: ctx, known: known{true, true, true, true}}
	for _, trace := range traces {
		r, err := survey(ctx, trace)
		if err != nil {
			return err
		}
		j.runs, j.known = append(j.runs, r), j.known.and(r.known)
	}
	if i := slices.IndexFunc(j.runs, func(r *run) bool { return !r.serialized() }); i > 0 {
		j.runs = slices.Concat(j.runs[i:i+1], j.runs[:i], j.runs[i+1:])
	}
	first := j.runs[0]
	for _, r := range j.runs {
		parts, err := r.byRank(first)
		if err := cmp.Or(r.checkAgainst(first), err); err != nil {
			return err
		}
		j.parts = append(j.parts, parts)
		if r != first { // Its hosts are not those of the first run, which the new trace names.
			r.Trace = r.Aligned()
		}
	}
	captures, err := arrowout.Read[arrowout.Capture](ctx, first.Trace).Collect()
	if err != nil {
		return err
	}
	for _, c := range captures {
		j.lastCapture = max(j.lastCapture, c.Capture)
	}
	j.matched = make([]bool, len(j.runs))
	whole := !slices.ContainsFunc(j.runs, func(r *run) bool { return r.damage != nil })
	return first.Rewrite(path, overwrite, whole, j.writeRank)
}

type joiner struct {
	ctx         context.Context
	runs        []*run
	parts       []map[int][]arrowout.Process // Each run's processes, by rank.
	matched     []bool                       // Whether each run has a dispatch of the first.
	known       known
	lastCapture int32
}

// identity is what makes dispatches of different runs the same launch. A part that some run lacks is zero.
type identity struct {
	role            int
	kernel          string // Without spaces, because demanglers differ in them.
	gpu             int    // A position among the GPUs that the process used, since a run may be given other GPUs.
	grid, workgroup int64
	lds             int32
	ranges          uint64 // A hash of their names.
}

var rangeSeed = maphash.MakeSeed()

// A part is one rank's share of the new trace, as it is written.
type part struct {
	*joiner
	out         *arrowout.Writer
	launches    passes.Launches[identity]
	roles       passes.Roles
	unspaced    map[string]string // By kernel name.
	lastProcess int64
}

func (j *joiner) writeRank(out *arrowout.Writer, rank int) error {
	p := part{joiner: j, out: out, roles: passes.Roles{Loose: true}, unspaced: map[string]string{}, lastProcess: out.Member().Process(0)}
	p.launches.ExpectSeveral()
	var firstPass int32
	for i, r := range j.runs {
		if err := p.writeRun(i, j.parts[i][rank], firstPass); err != nil {
			return err
		}
		if len(r.processes) > 0 {
			firstPass += r.processes[len(r.processes)-1].PassIndex + 1
		}
		for _, note := range r.Notes() {
			out.Note(r.Name + ": " + note)
		}
		if r.damage != nil {
			out.Note(r.Name + " is incomplete: " + strings.Join(r.damage, "; "))
		}
	}
	if present := j.runs[0].Present(); rank == present[len(present)-1] {
		if i := slices.Index(j.matched, false); i >= 0 {
			return fmt.Errorf("%s has no dispatch in common with %s, so it is not a run of the same program; "+
				"open each by itself, or compare them with `wavetap diff`", j.runs[i].Name, j.runs[0].Name)
		}
	}
	return nil
}

// writeRun writes some processes of a run. The first run's processes keep their keys.
func (p *part) writeRun(index int, processes []arrowout.Process, firstPass int32) error {
	r, keys := p.runs[index], map[int64]int64{}
	for _, row := range processes {
		p.lastProcess++
		if index == 0 {
			keys[row.Process], p.lastProcess = row.Process, max(p.lastProcess-1, row.Process)
		} else {
			keys[row.Process] = p.lastProcess
		}
	}
	dispatched := false
	for i, row := range processes {
		c := copier{part: p, from: r, process: row.Process, newKey: keys[row.Process], matched: &p.matched[index]}
		if r.gpus[row.Process] != nil {
			c.role, dispatched = p.roleOf(r, &row), true
		}
		row.Process, row.PassIndex, row.Parent.Value = c.newKey, firstPass+row.PassIndex, keys[row.Parent.Value]
		arrowout.Add(p.out, row)
		if err := c.copy(); err != nil {
			return err
		}
		lastOfPass := i+1 == len(processes) || processes[i+1].PassIndex != processes[i].PassIndex
		if lastOfPass && dispatched {
			p.endPass(r)
			dispatched = false
		}
	}
	if processes == nil || !p.launches.Later() {
		p.endPass(r) // This rank has no dispatch in the run.
	}
	return nil
}

func (p *part) roleOf(r *run, process *arrowout.Process) int {
	if !p.launches.Later() {
		return p.roles.Add(process)
	}
	role := p.roles.Take(process)
	if role >= 0 && r != p.runs[0] {
		if first := p.roles.Command(role); first != nil && process.Command != nil && !slices.Equal(first, process.Command) {
			p.out.Note(fmt.Sprintf("%s ran `%s`, but %s ran `%s`",
				r.Name, strings.Join(process.Command, " "), p.runs[0].Name, strings.Join(first, " ")))
		}
	}
	return role
}

// endPass notes how a pass of a later run differed from the first. The first run has notes on its own passes.
func (p *part) endPass(r *run) {
	d, guessed, first := p.launches.EndPass(), p.roles.EndPass(), p.runs[0]
	if r == first {
		return
	}
	if d.Missing > 0 {
		p.out.Note(fmt.Sprintf("%d of the dispatches of %s did not recur in %s, so they lack its counters", d.Missing, first.Name, r.Name))
	}
	if d.Unmatched > 0 {
		example := d.Example.kernel
		for name, unspaced := range p.unspaced {
			if unspaced == d.Example.kernel {
				example = kernelname.Truncated(name)
			}
		}
		p.out.Note(fmt.Sprintf("%d of the dispatches of %s, such as one of %s, have no match in %s, so their launch is null",
			d.Unmatched, r.Name, example, first.Name))
	}
	if guessed != "" {
		p.out.Note("the processes of " + guessed + " cannot be told apart, so the runs are joined in the order of their processes")
	}
}
