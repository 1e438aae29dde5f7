package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/compat"
	"wavetap/core/instrument"
	"wavetap/core/record"
	"wavetap/core/record/child"
)

type instrumentOptions struct {
	compat.Instrument
	flags       *pflag.FlagSet
	finish      func() error
	launch      *runFlags
	launchFlags []*pflag.Flag
}

// shownLaunchFlags are those of run's that the help lists. The others work too.
var shownLaunchFlags = strings.Fields("output-directory name overwrite no-summary output-format sample max-threads trace vgpu")

func declareInstrument(flags *pflag.FlagSet) action {
	o := &instrumentOptions{flags: flags}
	o.finish = o.AddFlags(flags)
	o.declareLaunch()
	return o.run
}

// declareLaunch takes over run's flags by their long names. The letters are rocprof-sys-instrument's.
func (o *instrumentOptions) declareLaunch() {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SortFlags = false
	o.launch = newRunFlags(flags)
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name == "output-file" {
			f.Name = "name"
		}
		if f.Shorthand != "d" {
			f.Shorthand = ""
		}
		if o.flags.Lookup(f.Name) == nil && !slices.Contains(strings.Fields("input version standby attach-duration-msec"), f.Name) {
			f.Hidden = !slices.Contains(shownLaunchFlags, f.Name)
			o.flags.AddFlag(f)
			o.launchFlags = append(o.launchFlags, f)
		}
	})
}

func (o *instrumentOptions) warn(warning error) error {
	if o.Strict {
		return fmt.Errorf("%w (an error under -e)", warning)
	}
	printError(warning)
	return nil
}

func (o *instrumentOptions) run(args []string) (int, error) {
	if err := o.finish(); err != nil {
		return 0, usage(err)
	}
	rewrites := o.flags.Changed("output")
	path, err := findModule(args, rewrites || o.Simulate)
	if err != nil {
		return 0, err
	}
	module, err := instrument.Load(path, &o.Options)
	if err != nil {
		return 0, err
	}
	var linked instrument.Linked
	if !rewrites && !module.IsLibrary() {
		linked = module.LoadLibraries(o.Simulate || o.Report.ListsAll())
	} else if !rewrites && !o.Simulate {
		return 0, usagef("%s is a library, which cannot be run; add -o to rewrite it, or give the program that links it", path)
	}
	modules := append([]*instrument.Module{module}, linked.Modules...)
	if err := o.review(modules, linked); err != nil {
		return 0, err
	}
	if o.Simulate {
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
	program, err := child.Find(args)
	return program.Path, err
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
	return o.Report.Print(modules, linked.LeftOut, printError)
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
	path := o.Output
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
	if !o.Report.Quiet() {
		printError("wrote", path)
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
	o.launch.settings, o.launch.host.On = o.Settings, true
	for _, m := range modules {
		if len(m.Chosen()) > 0 {
			plan, err := m.Plan()
			if err != nil {
				return 0, err
			}
			o.launch.host.Patches = append(o.launch.host.Patches, record.PatchPlan{Module: m.Path, Plan: plan})
		}
	}
	return o.launch.run(args)
}
