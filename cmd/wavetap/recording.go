package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"wavetap/arrowout"
	"wavetap/core/launch"
	"wavetap/core/load"
	"wavetap/core/rocprofsys"
	"wavetap/core/summary"
)

// A recording is the trace of a run in the making.
type recording struct {
	*runOptions
	passes  []pass
	systems rocprofsys.Settings
	said    []string // The notes that were given as warnings at the start.
	path    string
	out     *arrowout.Writer
	totals  summary.Summary // Kept as the run goes, so that its end need not read the trace again.
}

// create makes the trace, or joins that of the other ranks.
func (r *recording) create(args []string) (err error) {
	j := r.passes[0].job
	path, m := cmp.Or(r.tracePath, j.tracePath(args, os.Getpid())), j.member()
	if r.path = path; m.Ranks == 0 || r.tracePath != "" {
		r.out, err = arrowout.Create(path, r.overwrite)
		return err
	}
	// A job's id may come again, and a default name must be new all the same.
	for n := 2; ; n++ {
		if r.out, err = arrowout.Join(r.path, m, r.overwrite && j.name != ""); j.name != "" || !errors.Is(err, arrowout.ErrExists) {
			return err
		}
		r.path = fmt.Sprint(strings.TrimSuffix(path, traceSuffix), "-", n, traceSuffix)
	}
}

// label puts into the new trace what is known before anything runs.
func (r *recording) label(env []string) {
	if launch.VirtualGPU(env) != "" {
		r.out.MarkEmulated()
	}
	for _, note := range r.said {
		r.out.Note(note)
	}
}

func (r *recording) close() error {
	if err := r.out.Close(); err != nil {
		return fmt.Errorf("the trace is incomplete: %w; make room, or choose another directory", err)
	}
	return nil
}

// open opens what this process wrote. It waits for no other rank, and reads nothing of theirs.
func (r *recording) open() (*arrowout.Trace, error) {
	return arrowout.OpenRanks(r.path, r.out.Member().Rank)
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
		if ran == 0 && r.tracePath == "" && r.out.Member().Ranks == 0 {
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
		if status == 0 && (exports(r.passes) || r.systems.Output.Wanted()) {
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
	if trace, err := r.open(); err == nil {
		advice, _ := load.Advice(ctx, trace)
		for _, sentence := range advice {
			r.out.Note(sentence)
		}
	}
}

// silent reports whether nothing is to be printed. Python gives the notes from the trace.
func (r *recording) silent() bool { return reporting() || r.passes[0].quiet() }

// tell prints the summary, or else only what is amiss and has not been said. Of a job, only rank 0 has a summary.
func (r *recording) tell(trace *arrowout.Trace) {
	rank, who := trace.Rank(), "wavetap:"
	if rank.Valid {
		who += fmt.Sprintf(" rank %d:", rank.Value)
	}
	if r.silent() {
		return
	} else if !r.quiet && rank.Value == 0 {
		fmt.Fprint(os.Stderr, "\n", r.totals.Text(trace, nil))
		return
	}
	for _, warning := range r.totals.Warnings(trace, nil) {
		note, isNote := strings.CutPrefix(warning, "Note: ")
		if !isNote || !slices.Contains(r.said, note) && !strings.HasPrefix(note, launch.NoWork) {
			fmt.Fprintln(os.Stderr, who, warning)
		}
	}
}

func (r *recording) finish(path string, ran []pass) error {
	if err := r.close(); err != nil {
		return err
	}
	if rename(r.path, path) {
		r.path = path
	}
	trace, err := r.open()
	if err != nil {
		return err
	}
	r.tell(trace)
	if exports(ran) {
		err = exportPasses(trace, r.path, ran)
	}
	if r.systems.Output.Wanted() && !errors.Is(err, context.Canceled) {
		err = errors.Join(err, r.writeSystems(trace))
	}
	return err
}
