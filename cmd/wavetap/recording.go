package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/compat"
	"wavetap/core/record"
	"wavetap/core/record/child"
	"wavetap/core/report"
)

// A recording prints what there is to say before, during and after a run.
type recording struct {
	jobs      []*compat.Job
	plan      *record.Plan
	systems   compat.Systems
	noSummary bool
	totals    report.Summary // Kept as the run goes, so that its end need read only the copies again.
}

// prepare plans the jobs, and prints each of their warnings once.
func prepare(command []string, jobs []*compat.Job, running bool) (*recording, error) {
	options := make([]record.Options, len(jobs))
	for i, j := range jobs {
		options[i] = j.Options
	}
	plan, err := record.Prepare(command, options...)
	if err != nil {
		return nil, err
	}
	passes := make([]int, len(jobs))
	for _, p := range plan.Passes {
		passes[p.Job]++
	}
	var said []string
	for i, j := range jobs {
		if passes[i] > 1 && !running { // A window or a capture refuses them.
			j.Warnings = append(j.Warnings, fmt.Sprintf("the counters do not fit one pass, so the command is run %d times for them", passes[i]))
		}
		if python == nil { // Python gives the notes from the trace.
			j.Warnings = append(j.Warnings, plan.Notes...)
		}
		for _, text := range j.Warnings {
			if !j.Quiet() && !slices.Contains(said, text) {
				said = append(said, text)
				printError("warning:", text)
			}
		}
	}
	return &recording{jobs: jobs, plan: plan}, nil
}

// announce says what is about to run, if the user asked for that.
func (r *recording) announce(index int) {
	p := r.plan.Passes[index]
	if j := r.jobs[p.Job]; j.Verbose() {
		printError(fmt.Sprintf("pass %d of %d:", index+1, len(r.plan.Passes)), strings.Join(j.Given, " "))
		if p.Counters != nil {
			printError("counting", strings.Join(p.Counters, " "), "with", p.AQLProfile+", as defined in", cmp.Or(p.Definitions, "the built-in table"))
		}
	}
}

// silent reports whether nothing is to be printed of the trace.
func (r *recording) silent() bool { return python != nil || r.jobs[0].Quiet() }

// keepsAll reports whether the trace will have all that is recorded.
func (r *recording) keepsAll() bool { return r.jobs[0].KeepLast == arrowout.Keep{} }

// addUp has the summary's totals kept as the run goes.
func (r *recording) addUp() {
	if !r.silent() && r.keepsAll() {
		r.plan.OnBatch = r.totals.Add
	}
}

func speaker(trace *arrowout.Trace) string {
	if rank := trace.Rank(); rank.Valid {
		return fmt.Sprintf("wavetap: rank %d:", rank.Value)
	}
	return "wavetap:"
}

// record runs the passes, and returns the last one's status.
func (r *recording) record() (int, error) {
	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	r.plan.RelaySignals = true
	r.plan.OnStart = func() {
		if python.report("started") {
			go python.onByte(kill)
		}
	}
	r.plan.OnGiveWay = func(note string) {
		if !python.report("started", "replaced") && !r.silent() {
			printError(note)
		}
	}
	r.plan.OnPass = func(index int) {
		if index > 0 {
			r.totals.EndPass()
		}
		r.announce(index)
	}
	r.plan.OnHang = func(trace *arrowout.Trace) {
		text, err := report.Hangs(ctx, trace)
		if err != nil {
			text = err.Error() + "\n"
		}
		fmt.Fprintf(os.Stderr, "\n%s a queue or a thread has made no progress for %v. The program is left running.\n%s", speaker(trace), r.jobs[0].HangAfter, text)
	}
	r.addUp()
	result, err := r.plan.Record(ctx)
	if result == nil {
		return 0, err
	}
	if result.Trace != nil {
		r.tell(result.Trace)
		err = errors.Join(err, r.export(result))
	}
	if err == nil {
		return result.Status, nil
	}
	// A failure changes the status only if the command succeeded, and files that were asked for are missing.
	printError(err)
	if result.Status == 0 && (r.systems.Wanted() || slices.ContainsFunc(r.jobs, func(j *compat.Job) bool { return j.Export.Wanted() })) {
		return failureStatus(err), nil
	}
	return result.Status, nil
}

// tell prints the summary, or else only what is amiss and has not been said. Of a job, only rank 0 has a summary.
func (r *recording) tell(trace *arrowout.Trace) {
	if r.silent() {
		return
	}
	ctx, written, who, summarised := context.Background(), trace.Unverified(), speaker(trace), !r.noSummary && trace.Rank().Value == 0
	if !r.keepsAll() {
		tables := []string{"losses", "skipped"}
		if summarised {
			tables = arrowout.NamesWith(arrowout.Summarised)
		}
		if err := r.totals.AddTables(ctx, written, tables); err != nil {
			fmt.Fprintln(os.Stderr, who, err)
		}
	}
	if summarised {
		err := errors.Join(r.totals.AddCopies(ctx, written), r.totals.AddMetrics(ctx, written, r.plan.Presets()), r.totals.AddFindings(ctx, written))
		if err != nil {
			fmt.Fprintln(os.Stderr, who, err)
		}
		fmt.Fprint(os.Stderr, "\n", r.totals.Text(trace, nil))
		return
	}
	for _, warning := range r.totals.Warnings(trace, nil) {
		note, isNote := strings.CutPrefix(warning, "Note: ")
		if !isNote || !slices.Contains(r.plan.Notes, note) && !strings.HasPrefix(note, record.NoWork) {
			fmt.Fprintln(os.Stderr, who, warning)
		}
	}
}

func (r *recording) export(result *record.Result) error {
	ctx, stop := child.Interruptible()
	defer stop()
	_, err := result.Export(ctx)
	if !r.systems.Wanted() || ctx.Err() != nil {
		return err
	}
	files, err2 := r.systems.Write(ctx, result)
	if !r.silent() {
		for _, file := range files {
			printError("Outputting '" + file + "'") // Scripts look for rocprof-sys's words.
		}
	}
	return errors.Join(err, err2)
}
