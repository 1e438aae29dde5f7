// Package load turns what users have into a trace: one of wavetap's own, another profiler's files, or
// thread traces to decode.
package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/importer"
	"wavetap/core/progress"
	"wavetap/core/sqtt"
)

// Open opens a trace, or what another profiler wrote: see docs/import.md. The second is converted into
// scratch, a directory that is made if need be, and must last as long as the trace is read.
func Open(ctx context.Context, path, scratch string) (*arrowout.Trace, error) {
	trace, err := arrowout.Open(path)
	if !errors.Is(err, arrowout.ErrNotTrace) {
		return trace, err
	}
	recordings, source, err := find(ctx, path, err)
	if err != nil {
		return nil, err
	}
	if imported := filepath.Join(scratch, "imported.wavetap"); source == nil {
		trace, err = DecodeTemporary(ctx, recordings, filepath.Join(scratch, "decoded.wavetap"))
	} else if err = source.Import(ctx, imported, true); err == nil {
		trace, err = arrowout.Open(imported)
	}
	if err != nil {
		return nil, explainSpace(err)
	}
	trace.Name = path
	return trace, nil
}

// Import converts what another profiler wrote into a trace that lasts. If it fails, it leaves none.
func Import(ctx context.Context, path, to string, overwrite bool) error {
	_, err := arrowout.Open(path)
	if err == nil {
		return fmt.Errorf("%s is a trace already; open it as it is", path)
	} else if !errors.Is(err, arrowout.ErrNotTrace) {
		return err
	}
	recordings, source, err := find(ctx, path, err)
	if err != nil {
		return err
	} else if source == nil {
		return Decode(ctx, recordings, to, overwrite)
	}
	return source.Import(ctx, to, overwrite)
}

// find returns the thread traces in a folder if it has any, or else the other profiler's files at path.
func find(ctx context.Context, path string, notTrace error) ([]sqtt.Recording, *importer.Source, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if recordings, err := sqtt.FindRecordings(path); err != nil || len(recordings) > 0 {
			return recordings, nil, err
		}
	}
	source, err := importer.Find(ctx, path)
	if source == nil && err == nil {
		err = fmt.Errorf("%w, or the CSV, JSON, database or thread traces of one of AMD's profilers", notTrace)
	}
	return nil, source, err
}

// Name returns what to call the files that are made of what is at path.
func Name(path string) (string, error) {
	absolute, err := filepath.Abs(path) // So that "." has a name.
	name := filepath.Base(absolute)
	if info, err := os.Stat(path); err != nil { // It is what some files' names begin with.
		name = strings.TrimSuffix(name, "_") + "_imported"
	} else if !info.IsDir() {
		name = strings.TrimSuffix(name, ".gz")
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	return strings.TrimSuffix(name, ".wavetap"), err
}

// Decode writes a trace of the recordings at path. If it fails, it leaves none.
func Decode(ctx context.Context, recordings []sqtt.Recording, path string, overwrite bool) error {
	out, err := arrowout.Create(path, overwrite)
	if err != nil {
		return err
	}
	if err := decodeInto(ctx, recordings, out); err != nil {
		return err
	}
	return out.Close()
}

// DecodeTemporary is Decode for a trace that this process reads, and then removes. It replaces one at path.
// The largest tables stay in memory if they fit, until the trace's Save.
func DecodeTemporary(ctx context.Context, recordings []sqtt.Recording, path string) (*arrowout.Trace, error) {
	out, err := arrowout.Create(path, true)
	if err != nil {
		return nil, err
	}
	out.Hold()
	if err := decodeInto(ctx, recordings, out); err != nil {
		return nil, err
	}
	return out.Finish()
}

// decodeInto discards the trace if it fails.
func decodeInto(ctx context.Context, recordings []sqtt.Recording, out *arrowout.Writer) error {
	processes, captures := arrowout.RowsOf[arrowout.Process](out), arrowout.RowsOf[arrowout.Capture](out)
	store, known := sqtt.NewStore(out), map[int64]bool{}
	meter := progress.Start("decoding thread traces", int64(len(recordings)))
	defer meter.Stop()
	for _, r := range recordings {
		if !known[r.Process] {
			known[r.Process] = true
			processes.Add(arrowout.Process{Process: r.Process})
		}
		row := arrowout.Capture{Capture: r.ID, Process: r.Process}
		if r.Prefix != "" {
			row.Dispatch, row.Source = r.Row.Dispatch, arrowout.Some(fmt.Sprint(r.Prefix, "_", r.Agent))
		}
		captures.Add(row)
		if err := store.Decode(ctx, r.Capture); err != nil {
			return errors.Join(r.Blame(err), out.Discard())
		}
		meter.Add(1)
	}
	return nil
}
