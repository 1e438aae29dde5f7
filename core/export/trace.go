package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"wavetap/arrowout"
	"wavetap/core/internal/rows/scan"
	"wavetap/core/internal/settings/placeholder"
	"wavetap/core/internal/threadtrace/rocprof"
	"wavetap/core/internal/threadtrace/viewer"
	"wavetap/core/load"
)

const viewerFormat = "att-ui"

// Trace exports a trace as `wavetap export` does, and returns the paths of the files, which are DIRECTORY/NAME_*.
// If there are several passes, each gets a folder in the directory. The directory and the name may hold
// rocprofv3's placeholders. An empty name stands for the trace's own.
func Trace(ctx context.Context, trace *arrowout.Trace, o Options, directory, name string) ([]string, error) {
	if (o.Has("att") || o.Has(viewerFormat)) && !trace.Has(arrowout.TableOf[arrowout.Chunk]()) {
		return nil, fmt.Errorf("%s has no chunks of a thread trace; record one with `wavetap run --att`", trace.Name)
	}
	trace, err := o.inWindow(ctx, trace)
	if err != nil {
		return nil, err
	}
	own, err := load.Name(trace.Name)
	if err = cmp.Or(err, o.warnOfGaps(ctx, trace)); err != nil {
		return nil, err
	}
	now := time.Now()
	files, err := Write(ctx, trace, func(job int, p placeholder.Process) (string, bool) {
		var folder string
		if p.Passes > 1 && job != Whole {
			folder = fmt.Sprint("pmc_", p.Pass+1)
		}
		p.Launched = now
		if name == "" { // Placeholders in the trace's own name are not expanded.
			return filepath.Join(p.Prefix(directory, folder, ""), own), true
		}
		return p.Prefix(directory, folder, name), true
	}, o)
	if err == nil && len(files) == 0 && len(o.Formats) > 0 {
		o.warn("%s holds nothing that %s has a place for", trace.Name, strings.ToLower(strings.Join(o.Formats, " or ")))
	}
	return files, err
}

// inWindow returns the part of a trace from Start to End, with the rows that it depends on.
func (o Options) inWindow(ctx context.Context, trace *arrowout.Trace) (*arrowout.Trace, error) {
	if !o.Start.Valid && !o.End.Valid {
		return trace, nil
	}
	r, err := scan.Open(ctx, trace, scan.Query{Start: o.Start, End: o.End})
	if err != nil {
		return nil, err
	}
	view := r.ConsistentView()
	for _, note := range r.Notes {
		o.warn("%s", note)
	}
	return view, r.Err
}

// Path is like [Trace], for anything that [load.Open] takes. counters names the counters in the thread traces of
// a folder from rocprofv3, which does not record their names.
func Path(ctx context.Context, path string, o Options, directory, name, counters string) (files []string, err error) {
	// Opening a folder decodes its raw streams and drops them, so the viewer's files are made from the folder itself.
	if _, notTrace := arrowout.Open(path); errors.Is(notTrace, arrowout.ErrNotTrace) && o.Has(viewerFormat) {
		if o.Start.Valid || o.End.Valid {
			return nil, fmt.Errorf("%w: the thread traces in a folder have no times, so they have no window; leave out --start and --end",
				scan.ErrQuery)
		}
		o = o.Except(viewerFormat)
		files, err = o.folderForViewer(ctx, path, directory, counters)
		if err != nil || !o.Wanted() {
			return files, err
		}
	}
	scratch := load.Scratch()
	defer os.RemoveAll(scratch)
	trace, err := load.Open(ctx, path, scratch)
	if err != nil {
		return files, err
	}
	more, err := Trace(ctx, trace, o, directory, name)
	return append(files, more...), err
}

func (o Options) folderForViewer(ctx context.Context, path, directory, counters string) (folders []string, err error) {
	recordings, err := rocprof.Find(path)
	if err != nil {
		return nil, fmt.Errorf("%w; give a trace, or a folder that `rocprofv3 --att` wrote", err)
	}
	if len(recordings) == 0 {
		return nil, fmt.Errorf("%s holds no raw thread trace; give a trace, or a folder that `rocprofv3 --att` wrote", path)
	}
	var names []string
	for word := range strings.FieldsSeq(strings.ReplaceAll(counters, ",", " ")) {
		name, _, _ := strings.Cut(word, ":") // A mask of SIMDs may follow.
		names = append(names, name)
	}
	for _, r := range recordings {
		into := directory
		if recordings[len(recordings)-1].Process > 0 { // The folders' names do not tell processes apart.
			process, _ := filepath.Rel(path, r.Prefix) // It cannot fail: the capture was found under path.
			into = filepath.Join(into, process)
		}
		folder, losses, err := viewer.Export(ctx, r, names, into)
		if err != nil {
			return folders, err
		}
		folders = append(folders, folder)
		for _, l := range losses {
			o.warn("loss in %s: %s", l.Table, l.Reason)
		}
	}
	return folders, nil
}
