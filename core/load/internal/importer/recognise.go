package importer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/lazy"
	"wavetap/core/load/internal/csvfile"
	"wavetap/core/load/internal/input"
	"wavetap/core/load/internal/jsonfile"
	"wavetap/core/load/internal/kineto"
	"wavetap/core/load/internal/sqlfile"
)

// A format is a kind of file that is read. If a process has files in several, the earliest in this list has the most.
type format int

const (
	refused format = iota
	toolJSON
	database
	sdkJSON
	chrome // A trace of torch.profiler's.
	csv
	listing // The code.json of a viewer's folder.
)

// A file is a file whose kind has been recognised.
type file struct {
	path    string
	size    int64
	format  format
	layout  csvfile.Layout
	schema  sqlfile.Schema
	rank    int64  // That of a Chrome trace, or build.Unknown.
	refusal string // For a refused file, this says what it is and what to do.
}

const readable = "give rocprofv3's CSV, JSON or rocpd output, rocprof's or rocprof-compute's CSV or database, an .rpd file, " +
	"torch.profiler's trace, or the NAME.wavetap directory that `wavetap run` wrote"

func (f file) refuse() error {
	return fmt.Errorf("%s %w but %s", f.path, arrowout.ErrNotTrace, f.refusal)
}

// recognise tells what a file is by its content.
func recognise(ctx context.Context, path string) (file, error) {
	info, err := os.Stat(path)
	if err != nil {
		return file{}, err
	}
	f := file{path: path, size: info.Size()}
	if !info.Mode().IsRegular() {
		f.refusal = "a pipe or a device; save what it gives to a file"
		return f, nil
	}
	in, err := input.Open(ctx, path, func(int64) {})
	if err != nil {
		return f, importError(path, err)
	}
	defer in.Close()
	head, err := bufio.NewReaderSize(in, csvfile.HeadBytes).Peek(csvfile.HeadBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	switch text := bytes.TrimSpace(head); {
	case err != nil:
	case len(text) == 0:
		f.refusal = "empty; check that the profiler finished and had room to write"
	case bytes.HasPrefix(head, []byte(sqlfile.Magic)) && in.Gzipped:
		f.refusal = "a packed database; unpack it with gunzip"
	case bytes.HasPrefix(head, []byte(sqlfile.Magic)):
		err = f.recogniseDatabase(ctx)
	case text[0] == '{' || text[0] == '[':
		f.recogniseJSON(text)
	default:
		f.recogniseText(head)
	}
	return f, importError(path, err)
}

func (f *file) recogniseDatabase(ctx context.Context) (err error) {
	f.schema, err = sqlfile.Recognise(ctx, f.path)
	switch f.schema {
	case sqlfile.Durations:
		f.refusal = "an early analysis database of rocprof-compute, whose dispatches have durations and no times; " +
			"give the workload's folder that it was made from"
	case sqlfile.Unrecognised:
		f.refusal = "a SQLite database without a profiler's tables of events; " + readable
	default:
		f.format = database
	}
	return err
}

const rocprofSysTable = "a table of rocprof-sys, which has totals and no events; to have those, profile with `wavetap run --sample`"

func (f *file) recogniseJSON(text []byte) {
	has := func(key string) bool { return bytes.Contains(text, []byte(`"`+key+`"`)) }
	switch {
	case has(jsonfile.ToolKey):
		f.format = toolJSON
	case has(jsonfile.SDKKey):
		f.format = sdkJSON
	case isListing(f.path) && has("code"):
		f.format = listing
	case has("timemory"):
		f.refusal = rocprofSysTable
	case kineto.Recognise(text):
		f.format, f.rank = chrome, kineto.Rank(text, filepath.Base(f.path))
	case has("traceEvents") || has("ph"):
		f.refusal = "a Chrome trace without torch.profiler's events, which https://ui.perfetto.dev shows; " + readable
	default:
		f.refusal = fmt.Sprintf("JSON without rocprofv3's key %q; %s", jsonfile.ToolKey, readable)
	}
}

// refusals describes, by extension, files that are not read.
var refusals = map[string]string{
	".pftrace": perfetto, ".proto": perfetto, ".perfetto-trace": perfetto,
	".otf2":    "an OTF2 archive; " + again,
	".att":     "a raw stream; give the folder that `rocprofv3 --att` wrote, or use wavetap.decode in Python",
	".parquet": "a Parquet table, which pyarrow, Polars and DuckDB read; give the trace that it was exported from",
	".xlsx":    workbook, ".xls": workbook, ".ods": workbook,
	".zip": archive, ".tar": archive, ".tgz": archive, ".xz": archive, ".zst": archive, ".bz2": archive,
}

const (
	again    = "profile with `rocprofv3 --output-format json`, or csv or rocpd, and give that"
	perfetto = "a Perfetto trace, which https://ui.perfetto.dev shows; " + again
	workbook = "a spreadsheet's workbook; give the CSV file that it was made from"
	archive  = "an archive; unpack it"
)

// unreadLayouts describes the CSV files that are recognised but not read.
var unreadLayouts = map[csvfile.Layout]string{
	csvfile.Statistics:   "statistics, which have totals and no events; give the file of records beside it, such as NAME_kernel_trace.csv",
	csvfile.PCSamples:    "PC samples, which wavetap does not read; give the file of kernels beside it",
	csvfile.Others:       "records of a kind that wavetap does not read; give the file of kernels beside it",
	csvfile.Instructions: "the statistics of a thread trace; give the folder that `rocprofv3 --att` wrote",
}

var timemoryHeader = lazy.Regexp(`\| *LABEL *\| *COUNT *\|`)

func (f *file) recogniseText(head []byte) {
	byName := refusals[strings.ToLower(filepath.Ext(strings.TrimSuffix(f.path, ".gz")))]
	f.layout = csvfile.Recognise(head)
	switch {
	case byName != "":
		f.layout, f.refusal = csvfile.Unrecognised, byName
	case unreadLayouts[f.layout] != "":
		f.refusal = unreadLayouts[f.layout]
	case f.layout != csvfile.Unrecognised:
		f.format = csv
	case timemoryHeader().Match(head[:min(len(head), 1<<14)]):
		f.refusal = rocprofSysTable
	case strings.HasSuffix(strings.ToLower(f.path), ".csv"):
		f.refusal = "a table with no header that names a profiler's columns, such as Kernel_Name and Start_Timestamp; " +
			"use the file as the profiler wrote it"
	default:
		f.refusal = "a file of some other kind; " + readable
	}
}

func importError(path string, err error) error {
	if err == nil || errors.As(err, new(*os.PathError)) {
		return err
	}
	return fmt.Errorf("cannot import %s: %w", path, err)
}
