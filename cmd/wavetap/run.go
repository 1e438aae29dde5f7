package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/launch"
	"wavetap/core/summary"
)

const traceSuffix = ".wavetap"

type runOptions struct {
	directory, name  string
	overwrite, quiet bool
	device           deviceFlags
	plan             func() (launch.Plan, error)
}

func declareRun(flags *pflag.FlagSet) action {
	var o runOptions
	flags.StringVarP(&o.directory, "output-directory", "d", "", "write the trace in `DIR` (default the working directory)")
	flags.StringVarP(&o.name, "output-file", "o", "", "call it `NAME`.wavetap (default the command, the time and a pid)")
	flags.BoolVar(&o.overwrite, "overwrite", false, "replace a trace of that name")
	flags.BoolVar(&o.quiet, "no-summary", false, "print no summary")
	o.device = declareDevice(flags, "vgpu", "")
	o.plan = declarePlan(flags)
	return o.run
}

func (o *runOptions) run(args []string) (int, error) {
	plan, err := o.plan()
	if err != nil {
		return 0, err
	}
	config, err := o.device.config()
	if err != nil {
		return 0, err
	}
	command, err := launch.Find(args)
	if err != nil {
		return 0, err
	}
	env, libdir, stop, err := startDevice(config)
	if err != nil {
		return 0, err
	}
	defer stop()
	path := o.path(args[0])
	out, err := arrowout.Create(path, o.overwrite)
	if err != nil {
		return 0, err
	}
	if config != nil {
		out.MarkEmulated()
	}
	var totals summary.Summary // Kept as the run goes, so that its end need not read the trace again.
	if !o.quiet {
		out.OnBatch = totals.Add
	}
	profile, err := launch.Start(command, env, libdir, plan, out)
	if err != nil {
		return 0, errors.Join(err, out.Discard())
	}
	report("started", profile.PID)
	status := shellStatus(profile.Wait())

	// From here on the status is the command's, whatever goes wrong.
	if err := out.Close(); err != nil {
		fmt.Fprintf(os.Stderr, "wavetap: the trace is incomplete: %v; make room, or choose another directory\n", err)
	} else if trace, err := arrowout.Open(path); err != nil {
		fmt.Fprintln(os.Stderr, "wavetap:", err)
	} else if !o.quiet {
		fmt.Fprint(os.Stderr, "\n", totals.Text(trace, nil))
	}
	return status, nil
}

func (o *runOptions) path(program string) string {
	name := o.name
	if name == "" {
		name = fmt.Sprintf("%s-%s-%d", filepath.Base(program), time.Now().Format("20060102-150405"), os.Getpid())
	}
	return strings.TrimSuffix(filepath.Join(o.directory, name), traceSuffix) + traceSuffix
}
