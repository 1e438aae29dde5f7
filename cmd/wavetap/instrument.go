package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/instrument"
	"wavetap/core/launch"
	"wavetap/core/rocprofsys"
)

type instrumentOptions struct {
	instrument.Options
	flags            *pflag.FlagSet
	foreign          func() ([]string, error) // None of its flags is needless, so it gives no warning.
	readers          []func() error
	output, mode     string
	simulate, strict bool
	report           selectionReport
	launch           *runOptions
	launchFlags      []*pflag.Flag
}

// shownLaunchFlags are those of run's that the help lists. The others work too.
var shownLaunchFlags = strings.Fields("output-directory name overwrite no-summary output-format sample max-threads trace vgpu")

func declareInstrument(flags *pflag.FlagSet) action {
	o := &instrumentOptions{flags: flags}
	flags.StringVarP(&o.output, "output", "o", "",
		"write a `FILE` with the probes in it, and run nothing; without -o, patch the program as it starts")
	flags.BoolVar(&o.simulate, "simulate", false, "only report the selection")
	flags.StringVarP(&o.mode, "mode", "M", "trace", "`MODE` trace probes functions; sampling samples stacks instead")
	flags.StringArrayVar(&o.Settings, "env", nil, "give these `NAME=VALUE` settings to the run; a rewritten file carries them")
	o.foreign = declareForeign(flags, ofRocprofSysInstrument)
	o.readers = append(o.readers, declareSelection(flags, &o.Options), declareSelectionReport(flags, &o.report))
	flags.BoolVarP(&o.strict, "error", "e", false, "make warnings errors")
	o.declareLaunch()
	return o.run
}

// declareLaunch takes over run's flags by their long names. The letters are rocprof-sys-instrument's.
func (o *instrumentOptions) declareLaunch() {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SortFlags = false
	o.launch = newRunOptions(flags)
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name == "output-file" {
			f.Name = "name"
		}
		if f.Shorthand != "d" {
			f.Shorthand = ""
		}
		if o.flags.Lookup(f.Name) == nil && f.Name != "input" && f.Name != "version" {
			f.Hidden = !slices.Contains(shownLaunchFlags, f.Name)
			o.flags.AddFlag(f)
			o.launchFlags = append(o.launchFlags, f)
		}
	})
}

func (o *instrumentOptions) readFlags() error {
	if _, err := o.foreign(); err != nil {
		return err
	}
	for _, read := range o.readers {
		if err := read(); err != nil {
			return err
		}
	}
	for _, entry := range o.Settings {
		if name, _, found := strings.Cut(entry, "="); !found || name == "" {
			return usagef("--env does not take %q; write NAME=VALUE, as in ROCPROFSYS_COUT_OUTPUT=ON", entry)
		}
	}
	switch strings.ToLower(o.mode) {
	case "trace":
	case "sampling":
		o.None, o.Settings = true, append(o.Settings, "ROCPROFSYS_USE_SAMPLING=ON")
	default:
		return usagef("--mode %s is not supported; choose trace or sampling", o.mode)
	}
	// A file of settings need exist only when the program runs.
	own := slices.DeleteFunc(slices.Clone(o.Settings), func(s string) bool { return strings.HasPrefix(s, "ROCPROFSYS_CONFIG_FILE=") })
	if _, err := rocprofsys.Read(nil, own); err != nil {
		return usageError{err}
	}
	return nil
}

func (o *instrumentOptions) warn(warning error) error {
	if o.strict {
		return fmt.Errorf("%w (an error under -e)", warning)
	}
	fmt.Fprintln(os.Stderr, "wavetap:", warning)
	return nil
}

func (o *instrumentOptions) run(args []string) (int, error) {
	if err := o.readFlags(); err != nil {
		return 0, err
	}
	rewrites := o.flags.Changed("output")
	path, err := findModule(args, rewrites || o.simulate)
	if err != nil {
		return 0, err
	}
	module, err := instrument.Load(path, &o.Options)
	if err != nil {
		return 0, err
	}
	var linked instrument.Linked
	if !rewrites && !module.IsLibrary() {
		linked = module.LoadLibraries(o.simulate || o.report.listsAll())
	} else if !rewrites && !o.simulate {
		return 0, usagef("%s is a library, which cannot be run; add -o to rewrite it, or give the program that links it", path)
	}
	modules := append([]*instrument.Module{module}, linked.Modules...)
	if err := o.review(modules, linked); err != nil {
		return 0, err
	}
	if o.simulate {
		return 0, o.warnOfLaunchFlags("--simulate")
	}
	if rewrites {
		return 0, o.rewrite(module)
	}
	return o.patchAndRun(modules, args)
}

// findModule looks a program up as a shell does. A file that is only read need not be executable or on PATH.
func findModule(args []string, onlyRead bool) (string, error) {
	if info, err := os.Stat(args[0]); onlyRead && err == nil && (!info.IsDir() || strings.Contains(args[0], "/")) {
		return args[0], nil
	}
	command, err := launch.Find(args)
	return command.Path(), err
}

// review reports the selection, unless there was nothing to select from.
func (o *instrumentOptions) review(modules []*instrument.Module, linked instrument.Linked) error {
	for _, failure := range linked.Failed {
		if err := o.warn(failure); err != nil {
			return err
		}
	}
	if o.None {
		return nil
	}
	if !slices.ContainsFunc(modules, func(m *instrument.Module) bool { return !m.Stripped || len(m.Functions) > 0 }) {
		remedy := "give an unstripped build"
		if !o.Unnamed {
			remedy += ", or add --unnamed to probe functions by address"
		}
		return fmt.Errorf("%s is stripped: it has no symbols for functions, and no debug file; %s", modules[0].Path, remedy)
	}
	if o.Main != "" && !slices.ContainsFunc(modules, func(m *instrument.Module) bool {
		return slices.ContainsFunc(m.Functions, func(f *instrument.Function) bool { return f.HasName(o.Main) })
	}) {
		return fmt.Errorf("%s has no function %q for --main-function; see --print-available functions", modules[0].Path, o.Main)
	}
	if err := o.report.print(modules, linked.LeftOut); err != nil {
		return err
	}
	for i, m := range modules {
		wanted := slices.ContainsFunc(m.Functions, func(f *instrument.Function) bool { return f.Chosen || f.Missed })
		if o.report.verbosity >= 0 && (i == 0 || wanted) {
			fmt.Fprintln(os.Stderr, "wavetap:", tally(m))
		}
	}
	return nil
}

// warnOfLaunchFlags is for an option under which nothing runs.
func (o *instrumentOptions) warnOfLaunchFlags(option string) (err error) {
	for _, f := range o.launchFlags {
		if f.Changed && err == nil {
			err = o.warn(fmt.Errorf("--%s has no effect with %s, which runs nothing; give it to `wavetap run`", f.Name, option))
		}
	}
	return err
}

func (o *instrumentOptions) rewrite(m *instrument.Module) error {
	path := o.output
	if path == "" {
		path = defaultOutput(m)
	}
	if err := o.warnOfLaunchFlags("-o"); err != nil {
		return err
	}
	if original, _ := filepath.EvalSymlinks(m.Path); m.UsesOrigin() && !sameFile(filepath.Dir(original), filepath.Dir(path)) {
		if err := o.warn(errors.New(m.Path + " finds libraries relative to its directory, and " + path +
			" is in another; write it beside the original, or set LD_LIBRARY_PATH")); err != nil {
			return err
		}
	}
	if err := m.Rewrite(path); err != nil {
		return err
	}
	if o.report.verbosity >= 0 {
		fmt.Fprintln(os.Stderr, "wavetap: wrote", path)
	}
	return nil
}

// defaultOutput is in the working directory. A library keeps its name, by which programs find it.
func defaultOutput(m *instrument.Module) string {
	switch {
	case !sameFile(m.Name(), m.Path):
		return m.Name()
	case m.IsLibrary():
		return filepath.Join("instrumented", m.Name())
	}
	return m.Name() + ".inst"
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a) // Nil is the same as nothing.
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func (o *instrumentOptions) patchAndRun(modules []*instrument.Module, args []string) (int, error) {
	var patches []launch.PatchPlan
	for _, m := range modules {
		if len(m.Chosen()) > 0 {
			plan, err := m.Plan()
			if err != nil {
				return 0, err
			}
			patches = append(patches, launch.PatchPlan{Module: m.Path, Plan: plan})
		}
	}
	read := o.launch.job
	o.launch.defaults = o.Settings
	o.launch.job = func(groups [][]string) (*job, error) {
		j, err := read(groups)
		if err == nil {
			j.plan.Host.On, j.plan.Host.Patches = true, patches
		}
		return j, err
	}
	return o.launch.run(args)
}
