// Package importer turns the files of other profilers into a trace: rocprofv3's CSV, JSON and rocpd, the CSV
// and databases of rocprof and rocprof-compute, rocmProfileData's rpd, and torch.profiler's traces.
//
// Find sorts files into runs, passes and sets. The packages csvfile, jsonfile, kineto and sqlfile read them, and give
// what they find to package build, which makes the tables.
package importer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"wavetap/arrowout"
	"wavetap/core/internal/lazy"
	"wavetap/core/internal/progress"
	"wavetap/core/load/internal/build"
	"wavetap/core/load/internal/csvfile"
	"wavetap/core/load/internal/input"
	"wavetap/core/load/internal/jsonfile"
	"wavetap/core/load/internal/kineto"
	"wavetap/core/load/internal/sqlfile"
)

// Import writes the source as a trace at path. If it fails, whatever was at path is unchanged.
func (s *Source) Import(ctx context.Context, path string, overwrite bool) error {
	out, err := arrowout.Create(path, overwrite)
	if err != nil {
		return err
	}
	if err := s.write(ctx, out, filepath.Dir(path)); err != nil {
		return errors.Join(cmp.Or(ctx.Err(), err), out.Discard())
	}
	return out.Close()
}

// A job is an import under way.
type job struct {
	ctx   context.Context
	b     *build.Builder
	meter *progress.Meter
}

func (s *Source) write(ctx context.Context, out *arrowout.Writer, scratch string) error {
	var size int64
	for _, set := range s.sets {
		for _, f := range set.chosen() {
			size += f.size
		}
	}
	j := job{ctx, build.New(ctx, out, scratch, s.sets[0].pass != s.sets[len(s.sets)-1].pass), progress.Start("importing", size)}
	defer j.b.Close()
	defer j.meter.Stop()
	for _, path := range s.leftOut {
		j.b.Note("%s was left out; open it by itself to see what it has", path)
	}
	for i, set := range s.sets {
		if err := j.readSet(set); err != nil {
			return err
		}
		if i+1 == len(s.sets) || s.sets[i+1].pass != set.pass {
			j.b.EndPass()
		}
	}
	return nil
}

// chosen returns the files of the set's best format, in the order in which they are read.
func (s set) chosen() []file {
	files := slices.DeleteFunc(slices.Clone(s.files), func(f file) bool { return f.format == refused })
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Or(cmp.Compare(a.format, b.format), cmp.Compare(a.layout, b.layout)) })
	// NAME and NAME.gz hold the same records, so only one of them is read.
	files = slices.CompactFunc(files, func(a, b file) bool { return a.path+".gz" == b.path || a.path == b.path+".gz" })
	if files[0].format < csv {
		return files[:1]
	}
	return files
}

var lastNumber = lazy.Regexp(`\d{1,9}$`)

func (j job) readSet(s set) error {
	chosen := s.chosen()
	for _, f := range s.files {
		if (f.layout == csvfile.PCSamples || f.layout == csvfile.Others) && chosen[0].format == csv {
			j.b.Note("wavetap has no table for the records of %s, and left them out", filepath.Base(f.path))
		} else if f.format != refused && f.format != chosen[0].format {
			j.b.Note("where a process has files in several formats, the one that says most was read: JSON, or else rocpd")
		}
	}
	var err error
	switch first := chosen[0]; first.format {
	case csv:
		err = j.readTables(s.prefix, chosen)
	case listing:
		err = j.readListings(chosen)
	case chrome:
		err = j.read(first, func(r io.Reader, _ string) error { return kineto.Read(j.b, r, first.rank) })
	case database:
		err = importError(first.path, build.Limited(func() error { return sqlfile.Read(j.ctx, j.b, first.path, first.size, j.meter.Add) }))
	default:
		err = j.read(first, func(r io.Reader, _ string) error { return jsonfile.Read(j.b, r) })
	}
	if err != nil {
		return err
	}
	return importError(chosen[len(chosen)-1].path, build.Limited(j.b.Flush))
}

func (j job) readTables(prefix string, files []file) error {
	tables, merged := csvfile.NewSet(j.b), false
	for _, f := range files {
		read := tables.Read
		if merged && strings.HasPrefix(filepath.Base(f.path), timesTable) {
			read = tables.Complete
		}
		if err := j.read(f, read); err != nil {
			return err
		}
		merged = f.layout >= csvfile.Counters
	}
	pid, err := strconv.ParseInt(lastNumber().FindString(prefix), 10, 64)
	if err != nil {
		pid = build.Unknown
	}
	return importError(files[0].path, build.Limited(func() error {
		tables.Finish(pid)
		return nil
	}))
}

func (j job) read(f file, read func(r io.Reader, name string) error) error {
	in, err := input.Open(j.ctx, f.path, j.meter.Add)
	if err == nil {
		defer in.Close()
		err = build.Limited(func() error { return read(in, filepath.Base(f.path)) })
	}
	return importError(f.path, err)
}
