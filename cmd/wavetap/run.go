package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"wavetap/core/compat"
	"wavetap/core/instrument"
	"wavetap/core/record"
	"wavetap/core/record/child"
)

// runFlags are those of `wavetap run`, which `wavetap instrument` and `wavetap attach` have too.
type runFlags struct {
	flags                                   *pflag.FlagSet
	jobs                                    func() ([]*compat.Job, error)
	device                                  deviceFlags
	tracePath                               string
	overwrite, noSummary, version, captures bool

	standby, allRanks bool
	pid               string
	milliseconds      int
	duration          time.Duration

	// `wavetap instrument` sets these.
	settings []string // Defaults for the environment, as NAME=VALUE.
	host     record.Host
}

func declareRun(flags *pflag.FlagSet) action { return newRunFlags(flags).run }

func newRunFlags(flags *pflag.FlagSet) *runFlags {
	f := &runFlags{flags: flags}
	f.declare()
	return f
}

func (f *runFlags) declare() {
	flags := f.flags
	flags.BoolVar(&f.standby, "standby", false, "record nothing, and be ready for wavetap attach")
	flags.StringVarP(&f.pid, "pid", "p", "", "in place of a command, attach to the process `PID`, as wavetap attach does")
	flags.IntVar(&f.milliseconds, "attach-duration-msec", 0, "end that window after `N` milliseconds (default at Ctrl-C)")
	flags.BoolVar(&f.overwrite, "overwrite", false, "replace a trace of the same name")
	flags.BoolVar(&f.noSummary, "no-summary", false, "print no summary")
	flags.BoolVarP(&f.version, "version", "v", false, "print the version")
	f.device = declareDevice(flags, "vgpu", "")
	f.jobs = compat.AddJobFlags(flags)
	flags.StringVar(&f.tracePath, "trace-path", "", "for the Python package: the trace's path, with no placeholders")
	flags.BoolVar(&f.captures, "capture", false, "for the Python package: record the parent process")
	flags.Lookup("trace-path").Hidden, flags.Lookup("capture").Hidden = true, true
}

func (f *runFlags) readJobs() ([]*compat.Job, error) {
	jobs, err := f.jobs()
	if err != nil {
		return nil, usage(err)
	}
	jobs[0].Path, jobs[0].Overwrite, jobs[0].Host = f.tracePath, f.overwrite, f.host
	return jobs, nil
}

func (f *runFlags) run(command []string) (int, error) {
	if f.version {
		return printVersion()
	}
	jobs, err := f.readJobs()
	switch {
	case err != nil:
		return 0, err
	case f.captures && python != nil:
		return 0, capture(jobs)
	case f.pid != "" && len(command) > 0:
		return 0, usagef("--pid attaches to a running process, so it takes no command; leave out one of them")
	case f.pid != "":
		return f.attach(f.pid, jobs)
	case f.standby && f.checkStandby() != nil:
		return 0, f.checkStandby()
	case f.milliseconds != 0:
		return 0, usagef("--attach-duration-msec is for a window; add --pid, or for a command use --collection-period")
	}
	first := jobs[0]
	config, err := f.device.config()
	if err != nil {
		return 0, err
	}
	runs := !first.Echo && (len(command) > 0 || !first.List)
	var defaults []string
	if runs {
		if defaults, err = f.carriedSettings(command); err != nil {
			return 0, err
		}
	}
	defaults = append(defaults, f.settings...)
	systems, err := compat.ApplySettings(jobs, defaults)
	if err != nil {
		return 0, usage(err)
	}
	env, stop, err := startDevice(config)
	if err != nil {
		return 0, err
	}
	defer stop()
	first.Env, first.Libraries = slices.Concat(defaults, env), libraries()
	for _, j := range jobs {
		if j.List {
			if err := listAsRocprofv3(j.Sources, env, command); err != nil {
				return 0, err
			}
		}
	}
	r, err := prepare(command, jobs, false)
	if err != nil {
		return 0, err
	}
	if runs && f.standby {
		r.plan.RelaySignals = true
		return r.plan.StandBy(context.Background())
	} else if runs {
		r.noSummary, r.systems = f.noSummary, systems
		return r.record()
	}
	if first.Echo {
		for i := range r.plan.Passes {
			r.announce(i)
			fmt.Printf("command: %q\n", command)
		}
	}
	return 0, nil
}

// carriedSettings finds the command, and returns the settings that `wavetap instrument --env` put into its file.
func (f *runFlags) carriedSettings(command []string) ([]string, error) {
	if len(command) == 0 {
		return nil, usagef("run needs COMMAND, as in `%s`", runExample)
	}
	program, err := child.Find(command)
	if errors.Is(err, child.ErrNotFound) && f.flags.ArgsLenAtDash() < 0 && slices.Contains(command, "--") {
		return nil, usagef("%q belongs to no option; write a list as `--pmc A B`, with no =", command[0])
	} else if err != nil {
		return nil, err
	}
	return instrument.Settings(program.Path)
}
