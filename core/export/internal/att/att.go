// Package att writes a process's thread traces as rocprofv3 does: raw, and for ROCprof Compute Viewer.
package att

import (
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
	"wavetap/core/internal/threadtrace/raw"
	"wavetap/core/internal/threadtrace/rocprof"
	"wavetap/core/internal/threadtrace/viewer"
)

// WriteRaw writes the streams and the code objects, and the index that completes them.
func WriteRaw(p *run.Process, out *staged.Files) error {
	if len(p.ThreadTraces) == 0 {
		return nil
	}
	for _, r := range p.ThreadTraces {
		for i, suffix := range rocprof.StreamSuffixes(r) {
			if err := copyFile(p.Context(), out, suffix, r.Streams[i].Data); err != nil {
				return err
			}
		}
	}
	suffixes := p.CodeObjectSuffixes()
	for _, id := range slices.Sorted(maps.Keys(suffixes)) {
		if err := copyFile(p.Context(), out, suffixes[id], p.ThreadTraces[0].CodeObjects[id]); err != nil {
			return err
		}
	}
	index, err := rocprof.Index(p.ThreadTraces)
	if err != nil {
		return err
	}
	return copyFile(p.Context(), out, rocprof.IndexSuffix, raw.Chunks(index))
}

// stepBytes is how much is copied between checks for cancellation.
const stepBytes = 16 << 20

// copyFile closes each file at once, since there may be more files than a process can have open.
func copyFile(ctx context.Context, out *staged.Files, suffix string, source raw.Source) error {
	from, err := source()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := out.Create(suffix)
	for err == nil && ctx.Err() == nil {
		_, err = io.CopyN(to, from, stepBytes)
		if errors.Is(err, io.EOF) {
			return to.Close()
		}
	}
	return errors.Join(err, ctx.Err())
}

// WriteViewer writes a folder and statistics for each capture, and returns the losses of decoding them. Their
// names have no prefix, so if other processes have thread traces too, they go into a directory named by the prefix.
func WriteViewer(p *run.Process, out *staged.Files) (lost []arrowout.Loss, err error) {
	if len(p.ThreadTraces) == 0 {
		return nil, nil
	}
	into := filepath.Dir(out.Prefix)
	if p.OthersThreadTraced {
		into = out.Prefix
	}
	dir, err := out.Directory(into)
	if err != nil {
		return nil, err
	}
	for _, r := range p.ThreadTraces {
		_, losses, err := viewer.Export(p.Context(), r, r.Row.Counters, dir)
		if err != nil {
			return nil, err
		}
		lost = append(lost, losses...)
	}
	return lost, nil
}
