package compat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/compat/internal/rocprofsys"
	"wavetap/core/instrument"
)

// Instrument is what the flags of rocprof-sys-instrument ask for.
type Instrument struct {
	instrument.Options
	Output           string
	Simulate, Strict bool
	Report           SelectionReport
}

// AddFlags declares rocprof-sys-instrument's flags. Call the function that it returns after parsing.
func (o *Instrument) AddFlags(flags *pflag.FlagSet) (finish func() error) {
	flags.StringVarP(&o.Output, "output", "o", "",
		"write a `FILE` with the probes in it, and run nothing; without -o, patch the program as it starts")
	flags.BoolVar(&o.Simulate, "simulate", false, "only report the selection")
	mode := flags.StringP("mode", "M", "trace", "`MODE` trace probes functions; sampling samples stacks instead")
	flags.StringArrayVar(&o.Settings, "env", nil, "give these `NAME=VALUE` settings to the run; a rewritten file carries them")
	foreign := addForeignFlags(flags, ofRocprofSysInstrument)
	selection, report := addSelectionFlags(flags, &o.Options), o.Report.addFlags(flags)
	flags.BoolVarP(&o.Strict, "error", "e", false, "make warnings errors")
	return func() error {
		_, refusal := foreign() // None of these flags draws a mere warning.
		return cmp.Or(refusal, selection(), report(), o.readSettings(*mode))
	}
}

func (o *Instrument) readSettings(mode string) error {
	for _, entry := range o.Settings {
		if name, _, found := strings.Cut(entry, "="); !found || name == "" {
			return fmt.Errorf("--env does not take %q; write NAME=VALUE, as in ROCPROFSYS_COUT_OUTPUT=ON", entry)
		}
	}
	switch strings.ToLower(mode) {
	case "trace":
	case "sampling":
		o.None, o.Settings = true, append(o.Settings, "ROCPROFSYS_USE_SAMPLING=ON")
	default:
		return fmt.Errorf("--mode %s is not supported; choose trace or sampling", mode)
	}
	// A file of settings need exist only when the program runs.
	own := slices.DeleteFunc(slices.Clone(o.Settings), func(s string) bool { return strings.HasPrefix(s, "ROCPROFSYS_CONFIG_FILE=") })
	_, err := rocprofsys.Read(nil, own)
	return err
}
