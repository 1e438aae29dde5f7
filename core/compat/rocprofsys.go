package compat

import (
	"context"
	"os"
	"slices"

	"wavetap/core/compat/internal/rocprofsys"
	"wavetap/core/export"
	"wavetap/core/internal/settings/placeholder"
	"wavetap/core/record"
)

// Systems is the output that rocprof-sys's settings ask for.
type Systems struct {
	settings  rocprofsys.Settings
	directory string
}

// ApplySettings completes the jobs with the ROCPROFSYS_* settings of the environment. The defaults are NAME=VALUE.
func ApplySettings(jobs []*Job, defaults []string) (Systems, error) {
	s, err := rocprofsys.Read(os.Environ(), defaults)
	if err != nil {
		return Systems{}, err
	}
	for _, j := range jobs {
		j.host.apply(&j.Options, s)
		j.Host.TreeOnly = j.Host.TreeOnly && !j.Export.Wanted()
		j.Export.Tables = s.Output.Tables
		j.Warnings, j.Given = slices.Concat(j.Warnings, s.Warnings), slices.Concat(j.Given, s.Given)
		if s.Verbose > 0 && j.logLevel == "warning" {
			j.logLevel = "info"
		} else if s.Verbose < 0 && j.logLevel == "warning" {
			j.logLevel = "error"
		}
	}
	return Systems{s, jobs[0].Directory}, nil
}

// Tables returns the shape that the environment's settings give to rocprof-sys's tables.
func Tables() (export.Tables, error) {
	s, err := rocprofsys.Read(os.Environ(), nil)
	return s.Output.Tables, err
}

// Wanted reports whether there is anything to write or print.
func (s Systems) Wanted() bool { return s.settings.Output.Wanted() }

// Write writes and prints rocprof-sys's output for the first pass of a run, and returns the files.
func (s Systems) Write(ctx context.Context, run *record.Result) ([]string, error) {
	pattern := s.settings.Prefix(s.directory, run.Launched)
	return export.WriteSystems(ctx, run.Trace, s.settings.Output, func(p placeholder.Process) (string, bool) {
		p.Launched = run.Launched
		return p.Expand(pattern), p.Pass == 0
	})
}
