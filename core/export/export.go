// Package export writes a trace in the formats of other tools, and rocprofv3's statistics and summaries.
// Start with [Trace], or with [Path] for files that are not open yet.
package export

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/export/internal/csv"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
	"wavetap/core/internal/progress"
	"wavetap/core/internal/settings/placeholder"
	"wavetap/core/internal/threadtrace/raw"
)

// Whole is the job for which [Write] asks the prefix of Parquet's files, which hold the whole trace.
const Whole = -1

// Write is like [Trace], but takes the options of several jobs, and lets the caller name the files. It is exported
// for package record.
//
// prefix returns DIR/NAME for a process in the job with that index, or false to leave it out. Parquet's files take
// the prefix of the first process. The files of a process appear together once all are complete, and replace any of
// the same names. One job's failure does not keep the others from their files, and those that are returned exist.
func Write(
	ctx context.Context, trace *arrowout.Trace, prefix func(job int, p placeholder.Process) (string, bool), jobs ...Options,
) (files []string, failures error) {
	for _, o := range jobs {
		if err := o.Validate(); err != nil {
			return nil, err
		}
	}
	defer progress.Start("exporting", 0).Stop()
	do := func(job int, write func(context.Context, *arrowout.Trace, func(placeholder.Process) (string, bool)) ([]string, error)) {
		if failures == nil || ctx.Err() == nil {
			written, err := write(ctx, trace.ByProcess(), func(p placeholder.Process) (string, bool) { return prefix(job, p) })
			files, failures = append(files, written...), errors.Join(failures, err)
		}
	}
	for i, o := range jobs {
		if o.Except("parquet").Wanted() {
			do(i, o.writeProcesses)
		}
	}
	if i := slices.IndexFunc(jobs, func(o Options) bool { return o.Has("parquet") }); i >= 0 {
		do(Whole, jobs[i].writeParquet)
	}
	return files, failures
}

func (o Options) writeProcesses(
	ctx context.Context, trace *arrowout.Trace, prefix func(placeholder.Process) (string, bool),
) (files []string, err error) {
	var threadTraces []raw.Capture
	if o.Has("att") || o.Has(viewerFormat) || o.Has("json") {
		if threadTraces, err = raw.InTrace(ctx, trace); err != nil {
			return nil, err
		}
	}
	targets, err := findTargets(ctx, trace, o.without(), threadTraces, prefix)
	if err != nil {
		return nil, err
	}
	makePrefixesUnique(targets, trace)
	for _, t := range targets {
		written, err := o.writeProcess(ctx, trace, t, threadTraces)
		files = append(files, written...)
		if err != nil {
			return files, failure(t.prefix, err)
		}
	}
	return files, nil
}

// failure returns nil if err is.
func failure(prefix string, err error) error {
	if err == nil {
		return nil
	}
	if errors.As(err, new(*fs.PathError)) {
		return fmt.Errorf("cannot export to %s: %w; make room, or choose another directory", prefix, err)
	}
	return fmt.Errorf("cannot export to %s: %w", prefix, err)
}

func (o Options) writeProcess(
	ctx context.Context, trace *arrowout.Trace, t target, threadTraces []raw.Capture,
) ([]string, error) {
	p, err := run.Open(ctx, trace, t.row, o.view())
	if err != nil {
		return nil, err
	}
	p.TakeThreadTraces(threadTraces)
	var summaries string
	if o.Summarises() {
		summaries = o.summaries(p)
	}
	files, err := staged.Write(t.prefix, func(out *staged.Files) error {
		err := o.writeFiles(p, summaries, out)
		return cmp.Or(p.Err(), err) // If reading the trace failed, that is the cause of any error from a format.
	})
	if err != nil {
		return files, err
	}
	o.warnOfOmitted(t.prefix, p)
	if stream := o.summaryStream(); stream != nil && summaries != "" {
		if t.several {
			summaries = fmt.Sprintf("\nProcess %d, %s:\n%s", p.PID(), t.prefix, summaries)
		}
		_, err = stream.WriteString(summaries)
	}
	return files, err
}

func (o Options) writeFiles(p *run.Process, summaries string, out *staged.Files) error {
	for _, f := range o.formats() {
		if f.process != nil && o.Has(f.name) && p.Err() == nil {
			if err := f.process(p, out); err != nil {
				return err
			}
		}
	}
	if o.Stats {
		if err := csv.WriteStatistics(p, out); err != nil {
			return err
		}
	}
	if summaries == "" || o.summaryStream() != nil {
		return nil
	}
	return out.Fill("_"+o.SummaryFile+".txt", func(w *bufio.Writer) { fmt.Fprint(w, summaries) })
}
