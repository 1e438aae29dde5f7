package export

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"

	"wavetap/arrowout"
	"wavetap/core/export/internal/pftrace"
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
	"wavetap/core/export/internal/timemory"
	"wavetap/core/internal/settings/placeholder"
)

// Tables shapes rocprof-sys's tables. The zero Tables gives every metric of the trace, as trees.
type Tables timemory.Options

// Systems says which of rocprof-sys's output to write. It is exported for package compat, with [WriteSystems].
type Systems struct {
	Tables
	Text, JSON bool // Write the tables to files.
	Print      bool // Print them on os.Stdout.
	Perfetto   bool
	UsePID     bool // End the files' names with the rank, or else the pid.
}

// Wanted reports whether there is anything to write or print.
func (s Systems) Wanted() bool { return s.Perfetto || s.Text || s.JSON || s.Print }

// WriteSystems is like [Write], but writes rocprof-sys's files under rocprof-sys's names, which directly follow
// the prefix. If processes would share a name, those after the first get their pids.
func WriteSystems(
	ctx context.Context, trace *arrowout.Trace, s Systems, prefix func(placeholder.Process) (string, bool),
) (files []string, err error) {
	targets, err := findTargets(ctx, trace, nil, nil, prefix)
	if err != nil {
		return nil, err
	}
	trace = trace.ByProcess()
	taken := map[[2]string]bool{}
	var processes []*run.Process
	for _, t := range targets {
		p, err := run.Open(ctx, trace, t.row, run.Options{})
		if err != nil {
			return files, failure(t.prefix, err)
		}
		processes = append(processes, p)
		ending := s.ending(t.row, 0)
		for attempt := 1; taken[[2]string{t.prefix, ending}] || !claim(trace, t.prefix+"*"+ending); attempt++ {
			ending = s.ending(t.row, attempt)
		}
		taken[[2]string{t.prefix, ending}] = true
		written, err := staged.Write(t.prefix, func(out *staged.Files) error {
			err := s.writeProcess(p, out, ending)
			return cmp.Or(p.Err(), err)
		})
		files = append(files, written...)
		if err != nil {
			return files, failure(t.prefix, err)
		}
		Options{}.warnOfOmitted(t.prefix+"*"+ending, p)
	}
	if s.Print { // Printing comes last, because a closed pipe ends the process.
		err = s.print(processes)
	}
	return files, err
}

func (t Tables) print(processes []*run.Process) error {
	for _, p := range processes {
		tables, err := timemory.Tables(p, timemory.Options(t))
		if err = cmp.Or(p.Err(), err); err != nil {
			return err
		}
		w := bufio.NewWriter(os.Stdout)
		for _, table := range tables {
			fmt.Fprintln(w)
			table.WriteText(w)
		}
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// ending returns what comes before the extension of a process's files. attempt counts the endings that were taken.
func (s Systems) ending(row arrowout.Process, attempt int) string {
	pid := fmt.Sprint("-", run.PID(row))
	switch {
	case attempt > 1:
		return fmt.Sprint(pid, "_", attempt)
	case attempt == 1 || s.UsePID && !row.Rank.Valid:
		return pid
	case s.UsePID:
		return fmt.Sprint("-", row.Rank.Value)
	}
	return ""
}

func (s Systems) writeProcess(p *run.Process, out *staged.Files, ending string) error {
	if s.Perfetto {
		if err := pftrace.WriteAs(p, out, "perfetto-trace"+ending+".proto"); err != nil {
			return err
		}
	}
	if !s.Text && !s.JSON {
		return nil
	}
	return s.writeTables(p, out, "", ending)
}

// write writes the format rocprof-sys.
func (t Tables) write(p *run.Process, out *staged.Files) error {
	return Systems{Tables: t, Text: true, JSON: true}.writeTables(p, out, "_", "")
}

// writeTables names each file after its metric, between before and after.
func (s Systems) writeTables(p *run.Process, out *staged.Files, before, after string) error {
	tables, err := timemory.Tables(p, timemory.Options(s.Tables))
	for _, table := range tables {
		if s.Text && err == nil {
			err = out.Fill(before+table.Name()+after+".txt", table.WriteText)
		}
		if s.JSON && err == nil {
			err = out.Fill(before+table.Name()+after+".json", table.WriteJSON)
		}
	}
	return err
}
