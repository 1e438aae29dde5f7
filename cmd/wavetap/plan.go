package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/launch"
)

// declarePlan declares the flags that say what to record, and returns what reads them, and tells
// whether any domain was named.
func declarePlan(flags *pflag.FlagSet) func() (_ launch.Plan, named bool, _ error) {
	plan := launch.Plan{BufferBytes: launch.DefaultBufferBytes}
	listed := flags.StringSlice("trace", nil, "trace these `DOMAINS`, named as the flags below less -trace "+
		"(default hip-runtime,kernel,memory-copy,marker)")
	for _, d := range launch.DomainNames {
		flags.BoolP(d.Name+"-trace", map[string]string{"sys": "s", "runtime": "r"}[d.Name], false, "trace "+d.Help)
	}
	flags.BoolVar(&plan.Arguments, "arguments", false, "record the arguments and result of each call")
	flags.BoolVar(&plan.Lines, "lines", false, "record the Python file and line of each kernel, copy and HIP call")
	flags.Var((*size)(&plan.BufferBytes), "buffer-size", "the buffer of each thread, from 4KiB to 1GiB")
	flags.Var((*size)(&plan.Watermark), "buffer-watermark", "the fill at which it is emptied at once (default a quarter)")
	policy := flags.String("buffer-policy", "lossless",
		"when a buffer is full, `POLICY` lossless waits, and discard drops records and counts them")
	periods := flags.StringArrayP("collection-period", "P", nil,
		"record only in each `DELAY:DURATION:REPEAT`, one after another; a repeat of 0 is for ever")
	unit := flags.String("collection-period-unit", "sec", "their `UNIT`: hour, min, sec, msec, usec or nsec")
	flags.BoolVar(&plan.SelectedRegions, "selected-regions", false,
		"record only between roctxProfilerResume(0) and roctxProfilerPause(0)")
	return func() (_ launch.Plan, named bool, err error) {
		if plan.Domains, named, err = chosenDomains(flags, *listed); err != nil {
			return plan, false, usageError{err}
		}
		if plan.Discard = strings.EqualFold(*policy, "discard"); !plan.Discard && !strings.EqualFold(*policy, "lossless") {
			return plan, false, usagef("unknown buffer policy %q; choose lossless or discard", *policy)
		}
		if plan.Periods, err = launch.ParsePeriods(strings.Fields(strings.Join(*periods, " ")), *unit); err != nil {
			return plan, false, usageError{err}
		}
		return plan, named, nil
	}
}

// chosenDomains starts from the default if nothing is turned on. A flag beats those that include it.
func chosenDomains(flags *pflag.FlagSet, listed []string) (chosen launch.Domains, named bool, _ error) {
	for _, name := range listed {
		set, err := launch.ParseDomain(name)
		if err != nil {
			return 0, false, err
		}
		chosen |= set
	}
	named, refused := flags.Changed("trace"), launch.Domains(0)
	for _, d := range launch.DomainNames {
		if on, _ := flags.GetBool(d.Name + "-trace"); on {
			chosen, named = chosen|d.Set, true
		} else if flags.Changed(d.Name + "-trace") {
			chosen, refused = chosen&^d.Set, refused|d.Set
		}
	}
	if !named {
		chosen = launch.DefaultDomains &^ refused
	}
	return chosen, named, nil
}

// size is a number of bytes, given as 8192, 0x2000, 8K, 8KB or 8KiB; all units are powers of 1024.
type size uint64

var sizePattern = regexp.MustCompile(`^0X([0-9A-F]+)$|^(\d+) ?(?:([KMG])I?)?B?$`)

func (s *size) Set(text string) error {
	if m := sizePattern.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text))); m != nil {
		shift := map[string]int{"K": 10, "M": 20, "G": 30}[m[3]]
		n, err := strconv.ParseUint(m[2], 10, 63-shift)
		if m[1] != "" {
			n, err = strconv.ParseUint(m[1], 16, 63)
		}
		if err == nil {
			*s = size(n << shift)
			return nil
		}
	}
	return errors.New("give a size such as 8192, 64KiB or 2MiB")
}

func (s *size) String() string {
	if *s != 0 && *s%(1<<20) == 0 {
		return strconv.FormatUint(uint64(*s>>20), 10) + "MiB"
	}
	return strconv.FormatUint(uint64(*s), 10)
}

func (*size) Type() string { return "SIZE" }
