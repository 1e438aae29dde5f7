// Package export writes a trace in the formats of other tools, and rocprofv3's statistics and summaries.
package export

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
)

// Write exports a trace, and returns the files that it wrote. It replaces files of the same names.
//
// prefix gives DIR/NAME for a process, or false to leave it out. A format that is not per process takes
// the prefix of the first. The files of a process appear together, once all are whole; after an error,
// those that were returned are still there. Summaries and warnings go to os.Stderr, unless o says otherwise.
func Write(
	ctx context.Context, trace *arrowout.Trace, o Options, prefix func(arrowout.Process) (string, bool),
) (files []string, err error) {
	if err := o.Validate(); err != nil || !o.Wanted() {
		return nil, err
	}
	targets, err := findTargets(ctx, trace, o.Without, prefix)
	if err != nil {
		return nil, err
	}
	stage := func(prefix string, write func(*staged.Files) error) error {
		out := &staged.Files{Prefix: prefix}
		defer out.Discard()
		if err := write(out); err != nil {
			return failure(prefix, err)
		}
		written, err := out.Commit()
		files = append(files, written...)
		return failure(prefix, err)
	}
	if perProcess, _ := o.Split(); perProcess.Wanted() {
		for _, t := range targets {
			if err := stage(t.prefix, func(out *staged.Files) error { return o.writeProcess(ctx, trace, t, out) }); err != nil {
				return files, err
			}
		}
	}
	for _, f := range o.formats() {
		if f.whole != nil && o.Has(f.name) && len(targets) > 0 {
			if err := stage(targets[0].asked, func(out *staged.Files) error { return f.whole(ctx, trace, out) }); err != nil {
				return files, err
			}
		}
	}
	return files, nil
}

func failure(prefix string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*fs.PathError)):
		return fmt.Errorf("cannot export to %s: %w; make room, or choose another directory", prefix, err)
	}
	return fmt.Errorf("cannot export to %s: %w", prefix, err)
}

func (o Options) writeProcess(ctx context.Context, trace *arrowout.Trace, t target, out *staged.Files) error {
	p, err := run.Open(ctx, trace, t.row, o.view())
	if err != nil {
		return err
	}
	for _, f := range o.formats() {
		if f.process != nil && o.Has(f.name) {
			// A stream that ended early is the cause of whatever the format made of that.
			if err := f.process(p, out); err != nil && p.Err() == nil {
				return err
			}
		}
	}
	if err := p.Err(); err != nil {
		return err
	}
	for _, table := range slices.Sorted(maps.Keys(p.Omitted)) {
		warn("%s leaves out %d of the rows of %s: their times or values are unknown", t.prefix, p.Omitted[table], table)
	}
	return nil
}
