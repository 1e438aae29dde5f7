// Package compat fills record.Options from what users of AMD's tools already have: rocprofv3's command line and input
// files, and rocprof-sys's settings and flags. It serves wavetap's own command, and is no part of the Go API.
package compat

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/internal/threadtrace"
	"wavetap/core/record"
)

// A Job is what the command line asks for, together with one entry of the input file if there is one.
type Job struct {
	record.Options
	List, Echo bool     // The flags -L and --echo.
	Given      []string // The flags and settings that were given, for the log.
	Warnings   []string

	host     hostFlags // ApplySettings puts them into the Options.
	logLevel string
}

var logLevels = []string{"fatal", "error", "warning", "info", "trace", "env", "config"}

// Quiet reports whether the log level hides warnings and the summary.
func (j *Job) Quiet() bool { return j.logLevel == "fatal" || j.logLevel == "error" }

// Verbose reports whether the log level shows each pass's settings.
func (j *Job) Verbose() bool { return !j.Quiet() && j.logLevel != "warning" }

// AddJobFlags declares rocprofv3's flags. The function that it returns gives the jobs, once the flags are parsed.
func AddJobFlags(flags *pflag.FlagSet) func() ([]*Job, error) {
	path := flags.StringP("input", "i", "", "run once for each job of a `FILE` in text, JSON or YAML")
	read := addOneJobsFlags(flags)
	return func() ([]*Job, error) {
		if *path != "" {
			return readJobs(*path, flags)
		}
		j, err := read(nil)
		return []*Job{j}, err
	}
}

// addOneJobsFlags declares the flags that an input file may set too. The function that it returns reads them, with the
// file's pmc_groups.
func addOneJobsFlags(flags *pflag.FlagSet) func(groups [][]string) (*Job, error) {
	j := &Job{}
	finish := j.AddFlags(flags)
	j.host.addFlags(flags)
	flags.BoolVarP(&j.List, "list-avail", "L", false, "list the counters in rocprofv3's layout")
	flags.StringVar(&j.logLevel, "log-level", "warning",
		"`LEVEL` error hides warnings and the summary; info shows each pass's settings")
	flags.BoolVar(&j.Echo, "echo", false, "check the options and print the command, but do not run it")
	betaReplay := flags.Bool("kernel-replay-beta-enabled", false, "") // rocprofv3 wants it beside --replay-mode, and at first took it alone.
	flags.Lookup("kernel-replay-beta-enabled").Hidden = true
	foreign := addForeignFlags(flags, ofRocprofv3)

	return func(groups [][]string) (_ *Job, err error) {
		j.CounterGroups, j.logLevel = groups, strings.ToLower(j.logLevel)
		if *betaReplay && !flags.Changed("replay-mode") {
			j.ReplayMode = "kernel"
		}
		if j.Warnings, err = foreign(); err != nil {
			return nil, err
		}
		if !slices.Contains(logLevels, j.logLevel) {
			return nil, fmt.Errorf("unknown log level %q; choose from %s", j.logLevel, strings.Join(logLevels, ", "))
		}
		if err := cmp.Or(finish(), j.host.check(flags)); err != nil {
			return nil, err
		}
		j.dropOTF2()
		if j.host.sensors.on {
			j.SensorHz = cmp.Or(j.host.sensors.hz, record.DefaultSensorHz)
		}
		flags.Visit(func(f *pflag.Flag) { j.Given = append(j.Given, "--"+f.Name+"="+f.Value.String()) })
		j.addDefaults(flags)
		j.warnOfIdle(flags)
		return j, j.Validate()
	}
}

// dropOTF2 takes that format out of a job, and warns of it. Input files that are passed around name all of
// rocprofv3's formats, and one that wavetap lacks is no reason to go without the others.
func (j *Job) dropOTF2() {
	if j.Export.Has("otf2") {
		j.Export = j.Export.Except("otf2")
		j.Warnings = append(j.Warnings, "otf2 is left out: wavetap does not write it; for a timeline, use pftrace")
	}
}

// addDefaults adds what rocprofv3 takes from the environment, and the files that it writes for --att.
func (j *Job) addDefaults(flags *pflag.FlagSet) {
	j.Directory = cmp.Or(j.Directory, os.Getenv("ROCPROF_OUTPUT_PATH"))
	j.Name = cmp.Or(j.Name, os.Getenv("ROCPROF_OUTPUT_FILE_NAME"))
	if !flags.Changed("preload") {
		j.Preload = []string{os.Getenv("ROCPROF_PRELOAD")}
	}
	if j.ThreadTrace != nil && !threadtrace.BeyondRocprofv3(flags) {
		j.Export.Formats = append(j.Export.Formats, "att", "att-ui")
	}
}

// warnOfIdle warns of flags that have no effect, because the feature that they adjust was not asked for.
func (j *Job) warnOfIdle(flags *pflag.FlagSet) {
	const threadTraceFlags = "att-target-cu att-shader-engine-mask att-simd-select att-buffer-size att-gpu-index " +
		"att-serialize-all att-consecutive-kernels att-perfcounters att-perfcounter-ctrl att-perfcounter-exclude " +
		"att-perfcounter-target-only att-activity"
	for _, rule := range []struct {
		used        bool
		names, lack string
	}{
		{j.UsesAQLProfile(), "kernel-include-regex kernel-exclude-regex kernel-iteration-range dispatch-range range",
			"counters or a thread trace; add --pmc or --att"},
		{j.UsesCounters(), "gpu-index replay-mode kernel-replay-beta-enabled", "counters; add --pmc"},
		{j.ThreadTrace != nil, threadTraceFlags, "a thread trace; add --att"},
		{j.UsesAQLProfile() || j.List, "extra-counters rocm-root", "counters; add --pmc"},
		{len(j.CounterGroups) > 0, "pmc-group-interval", "pmc_groups in an input file"},
		{len(j.Periods) > 0, "collection-period-unit", "--collection-period"},
		{j.Export.Wanted() || j.UsesAQLProfile(), "mangled-kernels truncate-kernels", "an export; add -f"},
		{j.Export.Wanted(), "kernel-rename agent-index group-by-queue", "an export; add -f"},
		{j.Export.Summarises(), "summary-output-file summary-units", "a summary; add -S"},
	} {
		for name := range strings.FieldsSeq(rule.names) {
			if flag := flags.Lookup(name); !rule.used && flag.Changed && flag.Value.String() != flag.DefValue {
				j.Warnings = append(j.Warnings, fmt.Sprintf("--%s has no effect without %s", name, rule.lack))
			}
		}
	}
}
