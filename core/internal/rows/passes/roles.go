package passes

import (
	"path/filepath"
	"slices"

	"wavetap/arrowout"
)

// Roles finds which process of a later pass is which of the first. A role is a position among the first pass's
// processes, in the order in which they were added. The zero Roles is ready to use.
type Roles struct {
	// Loose lets a process that matches no other take the first free role of its rank. It is for runs that were made
	// separately, whose files may name no command or rank.
	Loose bool

	first   []arrowout.Process
	taken   map[int]bool // The roles that the current pass's processes have taken.
	guessed string       // A program whose processes were matched by their order alone.
}

// Add returns the role of a process of the first pass.
func (r *Roles) Add(p *arrowout.Process) int {
	r.first = append(r.first, *p)
	return len(r.first) - 1
}

// Command returns the command of the first pass's process that has a role.
func (r *Roles) Command(role int) []string { return r.first[role].Command }

// Take returns the role of a process of a later pass, or -1 if it has none. It looks for the same command, and then
// for the same program, since arguments may hold ports and temporary names.
func (r *Roles) Take(p *arrowout.Process) int {
	if r.taken == nil {
		r.taken = map[int]bool{}
	}
	for _, matches := range []func(*arrowout.Process) bool{
		func(f *arrowout.Process) bool {
			return f.Rank == p.Rank && slices.Equal(f.Command, p.Command)
		},
		func(f *arrowout.Process) bool { return f.Rank == p.Rank && program(f) == program(p) },
		func(f *arrowout.Process) bool { return r.Loose && (f.Rank == p.Rank || !f.Rank.Valid || !p.Rank.Valid) },
	} {
		role, candidates := -1, 0
		for i := range r.first {
			if !matches(&r.first[i]) {
				continue
			}
			candidates++
			if role < 0 && !r.taken[i] {
				role = i
			}
		}
		if role >= 0 {
			r.taken[role] = true
			if candidates > 1 {
				r.guessed = program(p)
			}
			return role
		}
	}
	return -1
}

// EndPass frees the roles. It returns the name of a program whose processes were matched by their order alone, if any.
func (r *Roles) EndPass() (guessed string) {
	guessed, r.guessed, r.taken = r.guessed, "", nil
	return guessed
}

func program(p *arrowout.Process) string {
	if len(p.Command) == 0 {
		return "the program"
	}
	return filepath.Base(p.Command[0])
}
