package compat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/internal/settings/inputfile"
)

// readJobs returns the jobs of an input file, each completed by the command line's flags.
func readJobs(path string, given *pflag.FlagSet) (jobs []*Job, _ error) {
	file, err := inputfile.Read(path)
	if err != nil {
		return nil, err
	}
	for i, entry := range file.Jobs {
		flags := pflag.NewFlagSet(path, pflag.ContinueOnError)
		read := addOneJobsFlags(flags)
		for _, s := range entry.Settings {
			if err := apply(flags, s, given); err != nil {
				return nil, fmt.Errorf("%s, line %d: %w", path, s.Line, err)
			}
		}
		given.Visit(func(f *pflag.Flag) {
			if flags.Lookup(f.Name) != nil && !flags.Changed(f.Name) {
				for _, value := range valuesOf(f) {
					_ = flags.Set(f.Name, value) // The command line's flag has accepted this value already.
				}
			}
		})
		j, err := read(entry.Groups)
		if err != nil {
			return nil, fmt.Errorf("%s, job %d: %w", path, i+1, err)
		}
		j.PassPrefix, jobs = file.Directory, append(jobs, j)
	}
	for _, warning := range file.Warnings {
		jobs[0].Warnings = append(jobs[0].Warnings, path+", "+warning)
	}
	return jobs, nil
}

// anyCase are the flags whose values are names in any letter case.
var anyCase = []string{"output-format", "pmc", "preset", "replay-mode", "log-level", "trace", "collection-period-unit"}

// apply sets a flag as the file says, unless the command line says otherwise.
func apply(flags *pflag.FlagSet, s inputfile.Setting, given *pflag.FlagSet) error {
	flag, key := flags.Lookup(s.Flag), strings.ReplaceAll(s.Flag, "-", "_")
	switch {
	case flag == nil && given.Lookup(s.Flag) != nil:
		return fmt.Errorf("%s holds for all jobs; give --%s on the command line", key, s.Flag)
	case flag == nil:
		return fmt.Errorf("unknown key %q; the keys are the long options of `wavetap run --help`, with _ for -", key)
	case len(s.Values) > 1 && !isList(flag):
		return fmt.Errorf("%s has %d values; give it one", key, len(s.Values))
	}
	for _, value := range s.Values {
		if isBoolean(flag, value) {
			value = booleans[strings.ToLower(value)]
		}
		if err := flags.Set(s.Flag, value); err != nil {
			return fmt.Errorf("%w; see `wavetap run --help`", err)
		}
	}
	same := func(a, b string) bool { return a == b || slices.Contains(anyCase, s.Flag) && strings.EqualFold(a, b) }
	if other := given.Lookup(s.Flag); flag.Changed && other.Changed && !slices.EqualFunc(valuesOf(flag), valuesOf(other), same) {
		return fmt.Errorf("%s is %s here, but --%s is %s; give it in one place", key, flag.Value, s.Flag, other.Value)
	}
	return nil
}

func valuesOf(flag *pflag.Flag) []string {
	if list, is := flag.Value.(pflag.SliceValue); is {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}
