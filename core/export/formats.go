package export

import (
	"context"
	"fmt"
	"os"

	"wavetap/arrowout"
	"wavetap/core/export/internal/amdjson"
	"wavetap/core/export/internal/att"
	"wavetap/core/export/internal/chrome"
	"wavetap/core/export/internal/csv"
	"wavetap/core/export/internal/parquet"
	"wavetap/core/export/internal/pftrace"
	"wavetap/core/export/internal/rocpd"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/stacks"
	"wavetap/core/export/internal/staged"
	"wavetap/core/internal/settings/placeholder"
	"wavetap/core/load"
)

// A format is one value of Options.Formats.
type format struct {
	name    string
	host    bool                                    // The format can hold the tables of host profiling.
	process func(*run.Process, *staged.Files) error // Nil for Parquet, whose files hold the whole trace.
}

// formats lists the formats, in the order in which they are written.
func (o Options) formats() []format {
	return []format{
		{name: "csv", process: csv.Write},
		{name: "json", process: o.results().Write},
		{name: "sdk-json", process: amdjson.WriteSDK},
		{name: "pftrace", host: true, process: pftrace.Write},
		{name: "rocpd", process: rocpd.Write},
		{name: "chrome", host: true, process: chrome.Write},
		{name: "rocprof-sys", host: true, process: o.Tables.write},
		{name: "pprof", host: true, process: stacks.WritePprof},
		{name: "folded", host: true, process: stacks.WriteFolded},
		{name: "att", process: att.WriteRaw},
		{name: "att-ui", process: o.writeViewer},
		{name: "parquet"},
	}
}

// Formats returns the names of the formats.
func Formats() (names []string) {
	for _, f := range (Options{}).formats() {
		names = append(names, f.name)
	}
	return names
}

func (o Options) writeViewer(p *run.Process, out *staged.Files) error {
	lost, err := att.WriteViewer(p, out)
	o.warnOfLosses(lost)
	return err
}

// writeParquet writes every table, those that the trace's chunks decode to included.
func (o Options) writeParquet(
	ctx context.Context, trace *arrowout.Trace, prefix func(placeholder.Process) (string, bool),
) ([]string, error) {
	targets, err := findTargets(ctx, trace, arrowout.NamesWith(arrowout.Host), nil, prefix)
	if len(targets) == 0 {
		return nil, err
	}
	path := targets[0].asked
	if rank := trace.Rank(); rank.Valid { // The trace is one rank's part of a job, and the ranks' files must differ.
		path += fmt.Sprint("_rank", rank.Value)
	}
	scratch := load.Scratch()
	defer os.RemoveAll(scratch)
	files, err := staged.Write(path, func(out *staged.Files) error {
		decoded, err := load.Decoded(ctx, trace, scratch)
		if err != nil {
			return err
		}
		if decoded != trace && decoded.Has(arrowout.TableOf[arrowout.DecodeLoss]()) {
			o.warn("the decoded tables lack rows or values; %s_decode_losses.parquet says why", path)
		}
		return parquet.Write(ctx, decoded, out)
	})
	return files, failure(targets[0].asked, err)
}
