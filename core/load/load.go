// Package load opens whatever a user has as a trace: one of wavetap's own, another profiler's files, or a
// folder of thread traces, which it decodes. Start with [Open].
package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/threadtrace/rocprof"
	"wavetap/core/load/internal/importer"
	"wavetap/core/load/internal/runs"
)

// Open opens a trace, or the files of another profiler. Those are converted into scratch, a directory that is
// created if it is needed, and that must exist for as long as the trace is read.
func Open(ctx context.Context, path, scratch string) (*arrowout.Trace, error) {
	trace, err := arrowout.Open(path)
	if !errors.Is(err, arrowout.ErrNotTrace) {
		return trace, err
	}
	trace, err = convert(ctx, path, err, filepath.Join(scratch, "imported.wavetap"), true)
	if err != nil {
		return nil, explainSpace(err)
	}
	trace.Name = path
	return trace, nil
}

// OpenAll is like [Open], for several runs of one program. They become the passes of one trace, so that a run without
// counters gives the times, and the others give the counters' values. It fails if a run has no dispatch in common with
// the first, and the trace's notes tell of lesser differences.
func OpenAll(ctx context.Context, paths []string, scratch string) (*arrowout.Trace, error) {
	if len(paths) == 1 {
		return Open(ctx, paths[0], scratch)
	}
	joined := filepath.Join(scratch, "joined.wavetap")
	if err := ImportAll(ctx, paths, joined, true); err != nil {
		return nil, explainSpace(err)
	}
	trace, err := arrowout.Open(joined)
	if err != nil {
		return nil, err
	}
	trace.Name = strings.Join(paths, " + ")
	return trace.Unverified(), nil
}

// ImportAll is like [Import], for the runs that [OpenAll] takes. If there are several, they may be traces too.
func ImportAll(ctx context.Context, paths []string, to string, overwrite bool) error {
	if len(paths) == 1 {
		return Import(ctx, paths[0], to, overwrite)
	}
	scratch := Scratch()
	defer os.RemoveAll(scratch)
	var traces []*arrowout.Trace
	for i, path := range paths {
		trace, err := Open(ctx, path, filepath.Join(scratch, strconv.Itoa(i)))
		if err != nil {
			return err
		}
		traces = append(traces, trace)
	}
	return runs.Join(ctx, traces, to, overwrite)
}

// Scratch returns a new path for Open and Decoded under $TMPDIR. The caller removes it with os.RemoveAll.
func Scratch() string { return filepath.Join(os.TempDir(), "wavetap-"+rand.Text()) }

// Import converts the files of another profiler into a permanent trace. If it fails, it leaves no trace behind.
func Import(ctx context.Context, path, to string, overwrite bool) error {
	_, err := arrowout.Open(path)
	if err == nil {
		return fmt.Errorf("%s is a trace already; open it as it is", path)
	} else if errors.Is(err, arrowout.ErrNotTrace) {
		_, err = convert(ctx, path, err, to, overwrite)
	}
	return err
}

// convert makes a trace of the thread traces in a folder if it has any, or else of the other profiler's files at path.
func convert(ctx context.Context, path string, notTrace error, to string, overwrite bool) (*arrowout.Trace, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if captures, err := rocprof.Find(path); err != nil {
			return nil, err
		} else if len(captures) > 0 {
			return decodeAll(ctx, captures, to, overwrite)
		}
	}
	source, err := importer.Find(ctx, path)
	if err != nil {
		return nil, err
	} else if source == nil {
		return nil, fmt.Errorf("%w, or the CSV, JSON, database or thread traces of one of AMD's profilers, or torch.profiler's trace", notTrace)
	}
	if err := source.Import(ctx, to, overwrite); err != nil {
		return nil, err
	}
	return arrowout.Open(to)
}

// Name returns the default name for files that are made from path. It is exported for the command and for package export.
func Name(path string) (string, error) {
	absolute, err := filepath.Abs(path) // So that "." has a name.
	name := filepath.Base(absolute)
	if info, err := os.Stat(path); err != nil { // The path is a prefix of some files' names.
		name = strings.TrimSuffix(name, "_") + "_imported"
	} else if !info.IsDir() {
		name = strings.TrimSuffix(name, ".gz")
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	return strings.TrimSuffix(name, arrowout.Suffix), err
}
