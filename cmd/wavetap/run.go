package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"wavetap/arrowout"
	"wavetap/core/launch"
	"wavetap/core/load"
	"wavetap/core/summary"
)

type runOptions struct {
	flags                     *pflag.FlagSet
	input, tracePath          string
	overwrite, quiet, version bool
	device                    deviceFlags
	job                       func(groups [][]string) (*job, error)
}

func declareRun(flags *pflag.FlagSet) action {
	o := runOptions{flags: flags}
	flags.StringVarP(&o.input, "input", "i", "", "run once for each job of a `FILE` in text, JSON or YAML")
	flags.BoolVar(&o.overwrite, "overwrite", false, "replace a trace of the same name")
	flags.BoolVar(&o.quiet, "no-summary", false, "print no summary")
	flags.BoolVarP(&o.version, "version", "v", false, "print the version")
	o.device = declareDevice(flags, "vgpu", "")
	o.job = declareJob(flags)
	flags.StringVar(&o.tracePath, "trace-path", "", "the Python package's: the trace's path, with no placeholders")
	flags.Lookup("trace-path").Hidden = true
	return o.run
}

func (o *runOptions) jobs() ([]*job, error) {
	if o.input != "" {
		return readJobs(o.input, o.flags)
	}
	j, err := o.job(nil)
	return []*job{j}, err
}

func (o *runOptions) run(args []string) (int, error) {
	if o.version {
		return printVersion()
	}
	jobs, err := o.jobs()
	if err != nil {
		return 0, err
	}
	config, err := o.device.config()
	if err != nil {
		return 0, err
	}
	var command launch.Command
	if len(args) > 0 && !jobs[0].echo {
		command, err = launch.Find(args)
		if errors.Is(err, launch.ErrNotFound) && o.flags.ArgsLenAtDash() < 0 && slices.Contains(args, "--") {
			err = usagef("%q belongs to no option; write a list as `--pmc A B`, with no =", args[0])
		}
	} else if !jobs[0].list && !jobs[0].echo {
		err = usagef("run needs COMMAND, as in `%s`", runExample)
	}
	if err != nil {
		return 0, err
	}
	env, libdir, stop, err := startDevice(config)
	if err != nil {
		return 0, err
	}
	defer stop()
	passes, notes, err := planPasses(jobs, launch.VirtualGPU(env))
	if err != nil {
		return 0, err
	}
	if reporting() { // Python gives them from the trace.
		warn(jobs, nil)
	} else {
		warn(jobs, notes)
	}
	if jobs[0].echo {
		for i, p := range passes {
			p.announce(i+1, len(passes))
			fmt.Printf("command: %q\n", args)
		}
	}
	if command.Args == nil {
		return 0, nil
	}

	r := recording{runOptions: o, passes: passes, path: cmp.Or(o.tracePath, jobs[0].tracePath(args, os.Getpid()))}
	r.said = append(notes, launch.NoWork)
	if r.out, err = arrowout.Create(r.path, o.overwrite); err != nil {
		return 0, err
	}
	if config != nil {
		r.out.MarkEmulated()
	}
	for _, note := range notes {
		r.out.Note(note)
	}
	profile, err := launch.New(command, env, libdir, len(passes), r.out)
	if err != nil {
		return 0, errors.Join(err, r.out.Discard())
	}
	return r.record(profile, args)
}

// A recording is the trace of a run in the making.
type recording struct {
	*runOptions
	passes []pass
	said   []string // What needs no warning at the end.
	path   string
	out    *arrowout.Writer
	totals summary.Summary // Kept as the run goes, so that its end need not read the trace again.
}

// record runs the passes until one fails, and returns the last one's status.
func (r *recording) record(profile *launch.Profile, args []string) (status int, _ error) {
	if !r.silent() {
		r.out.OnBatch = r.totals.Add
	}
	finalPath, ran := r.path, 0
	for ; ran < len(r.passes) && status == 0 && launch.Interruption() == 0 && !killed(); ran++ {
		r.passes[ran].announce(ran+1, len(r.passes))
		process, err := profile.Start(r.passes[ran].plan)
		if err != nil && ran == 0 {
			return 0, errors.Join(err, r.out.Discard())
		} else if err != nil {
			fmt.Fprintln(os.Stderr, "wavetap:", err)
			status = failureStatus(err)
			break
		}
		if ran == 0 && r.tracePath == "" {
			finalPath = r.passes[0].tracePath(args, process.PID)
		}
		reportStart(process.Kill)
		status = shellStatus(profile.Wait())
		r.totals.EndPass()
	}
	if ran < len(r.passes) {
		r.out.Note(fmt.Sprintf("only %d of the %d passes ran, since the command failed or was interrupted", ran, len(r.passes)))
		if status == 0 {
			status = 128 + cmp.Or(launch.Interruption(), int(syscall.SIGKILL))
		}
	}
	if slices.ContainsFunc(r.passes, func(p pass) bool { return p.threadTrace != nil }) {
		r.noteMissedWaves()
	}
	// A failure from here on changes the status only if the command succeeded, and files that were asked for are missing.
	if err := r.finish(finalPath, r.passes[:ran]); err != nil {
		fmt.Fprintln(os.Stderr, "wavetap:", err)
		if status == 0 && slices.ContainsFunc(r.passes, func(p pass) bool { return p.output.Wanted() }) {
			status = failureStatus(err)
		}
	}
	return status, nil
}

// noteMissedWaves says what to change if thread traces hold no wave. Whatever else is wrong with the
// trace, finish will tell.
func (r *recording) noteMissedWaves() {
	ctx, stop := interruptible()
	defer stop()
	if trace, err := arrowout.Open(r.path); err == nil {
		advice, _ := load.Advice(ctx, trace)
		for _, sentence := range advice {
			r.out.Note(sentence)
		}
	}
}

// silent reports whether nothing is to be printed. Python gives the notes from the trace.
func (r *recording) silent() bool { return reporting() || r.passes[0].quiet() }

// tell prints the summary, or else only what is amiss and has not been said.
func (r *recording) tell(trace *arrowout.Trace) {
	if r.silent() {
		return
	} else if !r.quiet {
		fmt.Fprint(os.Stderr, "\n", r.totals.Text(trace, nil))
		return
	}
	for _, warning := range r.totals.Warnings(trace, nil) {
		if !slices.ContainsFunc(r.said, func(text string) bool { return strings.Contains(warning, text) }) {
			fmt.Fprintln(os.Stderr, "wavetap:", warning)
		}
	}
}

func (r *recording) finish(path string, ran []pass) error {
	if err := r.out.Close(); err != nil {
		return fmt.Errorf("the trace is incomplete: %w; make room, or choose another directory", err)
	}
	if !rename(r.path, path) {
		path = r.path
	}
	trace, err := arrowout.Open(path)
	if err != nil {
		return err
	}
	r.tell(trace)
	if !slices.ContainsFunc(ran, func(p pass) bool { return p.output.Wanted() }) {
		return nil
	}
	return exportPasses(trace, path, ran)
}
