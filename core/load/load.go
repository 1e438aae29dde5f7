// Package load turns what users have into a trace: one of wavetap's own, or thread traces to decode.
package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"wavetap/arrowout"
	"wavetap/core/sqtt"
)

// Open opens a trace, or a folder that `rocprofv3 --att` wrote. The second is decoded into scratch,
// a directory that is made if need be, and must last as long as the trace is read.
func Open(ctx context.Context, path, scratch string) (*arrowout.Trace, error) {
	trace, err := arrowout.Open(path)
	if !errors.Is(err, arrowout.ErrNotTrace) {
		return trace, err
	}
	if info, statErr := os.Stat(path); statErr != nil || !info.IsDir() {
		if statErr == nil && filepath.Ext(path) == ".att" {
			err = fmt.Errorf("%s %w but a raw stream; give the folder that `rocprofv3 --att` wrote, "+
				"or use wavetap.decode in Python", path, arrowout.ErrNotTrace)
		}
		return nil, err
	}
	recordings, findErr := sqtt.FindRecordings(path)
	if findErr != nil {
		return nil, findErr
	}
	if len(recordings) == 0 {
		return nil, fmt.Errorf("%w, or a folder that `rocprofv3 --att` wrote", err)
	}
	if trace, err = DecodeTemporary(ctx, recordings, filepath.Join(scratch, "decoded.wavetap")); err == nil {
		trace.Name = path
	}
	return trace, err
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
	}
	return nil
}
