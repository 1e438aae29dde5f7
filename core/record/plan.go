package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"wavetap/arrowout"
	"wavetap/core/counters/pmc"
	"wavetap/core/internal/threadtrace"
)

// A Plan is jobs that have been fitted to this machine. Nothing has been started or written yet.
type Plan struct {
	Passes []Pass
	Notes  []string // What cannot be recorded as it was asked for. The trace has these too.

	// The rest may be set before the plan is carried out.

	// RelaySignals makes this process stand in for the command, as `wavetap run` does: it passes signals on,
	// and stops when the command does. That takes over all of the process's signals.
	RelaySignals bool
	OnPass       func(index int)   // Is called before each pass.
	OnStart      func()            // Is called each time that the command has started.
	OnGiveWay    func(note string) // With RelaySignals: before this process, for want of threads, becomes the command.

	// OnHang is called on a goroutine of its own, with the trace as it stands, each time that Options.HangAfter is reached.
	OnHang func(*arrowout.Trace)

	// OnBatch gets each batch of rows as it is written. The batch is valid only during the call.
	OnBatch func(*arrowout.Table, arrow.Record)

	command []string
	env     []string
}

// Prepare splits each job into as many passes as its counters need, and checks them against the machine's GPUs.
func Prepare(command []string, jobs ...Options) (*Plan, error) {
	if len(jobs) == 0 {
		jobs = []Options{{}}
	}
	p := &Plan{command: command, env: jobs[0].Env}
	if p.env == nil {
		p.env = os.Environ()
	}
	machines := map[pmc.Sources]*pmc.Machine{}
	for number, options := range jobs {
		j, err := newJob(options)
		if err != nil {
			return nil, err
		}
		if j.UsesAQLProfile() && machines[j.Sources] == nil {
			if machines[j.Sources], err = pmc.Open(j.Sources, p.env, command...); err != nil {
				return nil, OptionError{err}
			}
		}
		passes, notes, err := j.split(machines[j.Sources])
		if errors.As(err, new(pmc.MachineError)) {
			return nil, err
		} else if err != nil {
			return nil, OptionError{err}
		}
		for i := range passes {
			passes[i].Job, passes[i].folder = number, j.folder(number, len(jobs), i, len(passes))
		}
		p.Passes, p.Notes = append(p.Passes, passes...), append(p.Notes, notes...)
	}
	if p.first().KeepLast != (arrowout.Keep{}) {
		return p, p.needOnePass("a flight recorder", "a run for each")
	}
	return p, nil
}

// needOnePass refuses several passes for something that cannot run the command again.
func (p *Plan) needOnePass(subject, remedy string) error {
	var groups []string
	for _, pass := range p.Passes {
		groups = append(groups, strings.Join(pass.Counters, " "))
	}
	if len(groups) == 1 {
		return nil
	}
	return OptionError{fmt.Errorf("these counters need %d passes, and %s has one; use --replay-mode kernel, or %s of: %s",
		len(groups), subject, remedy, strings.Join(groups, "; "))}
}

// Presets returns the presets of every job, in their proper spelling.
func (p *Plan) Presets() (presets []string) {
	for _, pass := range p.Passes {
		presets = append(presets, pass.job.Presets...)
	}
	return presets
}

// first returns the job that names the trace.
func (p *Plan) first() *job { return p.Passes[0].job }

// split returns the job's passes on a machine, which is nil if the job needs none.
func (j *job) split(machine *pmc.Machine) (passes []Pass, notes []string, err error) {
	passes = []Pass{{job: j}}
	if j.UsesCounters() {
		var counted []*pmc.Pass
		if counted, notes, err = machine.Plan(j.counters); err != nil {
			return nil, nil, err
		}
		for i, c := range counted {
			passes = append(passes[:i], Pass{
				Counters: c.Names, AQLProfile: machine.Library(), Definitions: machine.DefinedIn, job: j, counters: c,
			})
		}
	}
	if j.ThreadTrace != nil { // One thread trace is enough, so only the first pass captures it.
		if c := passes[0].counters; c != nil && c.Replay && j.ThreadTrace.Mode == threadtrace.Device {
			return nil, nil, errors.New("a thread trace of the device would show each replay of a kernel; " +
				"trace by dispatch, or collect the counters in another run")
		}
		var more []string
		if passes[0].threadTrace, more, err = threadtrace.NewPlan(*j.ThreadTrace, machine); err != nil {
			return nil, nil, err
		}
		notes = append(notes, more...)
	}
	for _, p := range passes {
		if err := p.checkSize(); err != nil {
			return nil, nil, err
		}
	}
	return passes, notes, nil
}

// folder names the directory for the exports of one of a job's passes. Job N keeps the name that rocprofv3
// gives it.
func (j *job) folder(number, jobs, pass, passes int) string {
	prefix := cmp.Or(j.PassPrefix, "pmc_")
	switch {
	case jobs > 1 && pass > 0:
		return fmt.Sprint(prefix, number+1, "_", pass+1)
	case jobs > 1:
		return fmt.Sprint(prefix, number+1)
	case passes > 1 || j.PassPrefix != "" && len(j.Counters)+len(j.Presets) > 0:
		return fmt.Sprint(prefix, pass+1)
	}
	return ""
}
