package main

import (
	"fmt"
	"os"
	"slices"

	"wavetap/arrowout"
	"wavetap/core/export"
	"wavetap/core/rocprofsys"
)

// applySettings completes the jobs with rocprof-sys's settings. defaults are NAME=VALUE.
func applySettings(jobs []*job, defaults []string) (rocprofsys.Settings, error) {
	s, err := rocprofsys.Read(os.Environ(), defaults)
	if err != nil {
		return s, usageError{err}
	}
	for _, j := range jobs {
		j.host.apply(&j.plan.Host, s)
		j.plan.Host.TreeOnly = j.plan.Host.TreeOnly && !j.output.Wanted()
		j.output.Tables, j.warnings = s.Output.Tables, slices.Concat(j.warnings, s.Warnings)
		if j.settings = slices.Concat(j.settings, s.Given); s.Verbose > 0 && j.logLevel == "warning" {
			j.logLevel = "info"
		} else if s.Verbose < 0 && j.logLevel == "warning" {
			j.logLevel = "error"
		}
	}
	return s, nil
}

// writeSystems writes and prints what the settings ask for, of the first pass.
func (r *recording) writeSystems(trace *arrowout.Trace) error {
	ctx, stop := interruptible()
	defer stop()
	tree, err := readProcesses(ctx, trace)
	if err != nil {
		return err
	}
	pattern := r.systems.Prefix(r.passes[0].directory, launched)
	place := func(row arrowout.Process) (string, bool) {
		return tree.describe(row).Expand(pattern), row.PassIndex == 0
	}
	files, err := export.WriteSystems(ctx, trace, r.systems.Output, place)
	if !r.silent() {
		for _, file := range files {
			fmt.Fprintf(os.Stderr, "wavetap: Outputting '%s'\n", file) // Scripts look for rocprof-sys's words.
		}
	}
	return err
}
