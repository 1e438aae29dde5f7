package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"wavetap/arrowout"
	"wavetap/core/internal/progress"
	"wavetap/core/internal/threadtrace/decode"
	"wavetap/core/internal/threadtrace/raw"
)

// Decoded returns the trace together with the tables that its thread traces decode to. A trace that has no
// thread traces is returned as it is. The decoded rows are stored in scratch, as in [Open].
func Decoded(ctx context.Context, trace *arrowout.Trace, scratch string) (*arrowout.Trace, error) {
	if !trace.Has(arrowout.TableOf[arrowout.Chunk]()) {
		return trace, nil
	}
	var decoded *arrowout.Trace
	captures, err := raw.InTrace(ctx, trace)
	if err == nil {
		decoded, err = decodeAll(ctx, captures, filepath.Join(scratch, "decoded.wavetap"), true)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot decode the thread traces of %s: %w", trace.Name, explainSpace(err))
	}
	return trace.WithDecoded(decoded), nil
}

// RawFiles are the paths of one thread trace's files.
type RawFiles struct {
	Streams     map[int16]string // By shader engine.
	CodeObjects map[int32]string // ELF files, by id.
	LoadBases   map[int32]uint64 // By id, where an object's virtual address 0 was, if the streams have no load marker for it.
}

// Decode decodes a thread trace into a new trace at path. If it fails, it leaves no trace behind.
func Decode(ctx context.Context, files RawFiles, path string, overwrite bool) (*arrowout.Trace, error) {
	capture := raw.Capture{CodeObjects: map[int32]raw.Source{}, LoadBases: files.LoadBases}
	for _, se := range slices.Sorted(maps.Keys(files.Streams)) {
		capture.Streams = append(capture.Streams, raw.Stream{SE: se, Data: raw.File(files.Streams[se])})
	}
	for id, file := range files.CodeObjects {
		capture.CodeObjects[id] = raw.File(file)
	}
	return decodeAll(ctx, []raw.Capture{capture}, path, overwrite)
}

func decodeAll(ctx context.Context, captures []raw.Capture, path string, overwrite bool) (*arrowout.Trace, error) {
	out, err := arrowout.Create(path, overwrite)
	if err != nil {
		return nil, err
	}
	store, known := decode.NewStore(out), map[int64]bool{}
	meter := progress.Start("decoding thread traces", int64(len(captures)))
	defer meter.Stop()
	for _, r := range captures {
		if !known[r.Process] {
			known[r.Process] = true
			arrowout.Add(out, arrowout.Process{Process: r.Process})
		}
		row := arrowout.Capture{Capture: r.ID, Process: r.Process}
		if r.Prefix != "" {
			row.Dispatch, row.Source = r.Row.Dispatch, arrowout.Some(fmt.Sprint(r.Prefix, "_", r.Agent))
		}
		arrowout.Add(out, row)
		if err := store.Decode(ctx, r); err != nil {
			return nil, errors.Join(err, out.Discard())
		}
		meter.Add(1)
	}
	return out.Finish()
}

func explainSpace(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w; set TMPDIR to a directory with more room", err)
	}
	return err
}
