package compat

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"wavetap/core/instrument"
	"wavetap/core/internal/text"
)

// A listStyle is a value of --print-instrumented and the like.
type listStyle struct{ modules, functions, signatures bool }

var listStyles = map[string]listStyle{
	"modules": {true, false, false}, "functions": {false, true, false}, "functions+": {false, true, true},
	"pair": {true, true, false}, "pair+": {true, true, true},
}

// A functionList is one of the lists that rocprof-sys-instrument prints: available, instrumented or excluded.
type functionList struct {
	name, help string
	holds      func(*instrument.Function) bool
	styles     []listStyle
}

// SelectionReport prints the selection in rocprof-sys-instrument's words, which scripts look for.
type SelectionReport struct {
	verbosity int
	lists     []functionList
}

func (r *SelectionReport) addFlags(flags *pflag.FlagSet) func() error {
	r.lists = []functionList{
		{name: "available", help: "list all functions in a `STYLE`: functions, functions+, modules, pair or pair+",
			holds: func(*instrument.Function) bool { return true }},
		{name: "instrumented", help: "list those that get probes, in a `STYLE`",
			holds: func(f *instrument.Function) bool { return f.Chosen }},
		{name: "excluded", help: "list the others with their reasons, in a `STYLE`",
			holds: func(f *instrument.Function) bool { return !f.Chosen }},
	}
	flags.IntVarP(&r.verbosity, "verbose", "v", 0, "at `LEVEL` 1 (the default with -v) say what cannot be patched; at 2, every decision")
	words := make([]string, len(r.lists))
	for i, l := range r.lists {
		flags.StringVar(&words[i], "print-"+l.name, "", l.help)
	}
	return func() (err error) {
		for i := range r.lists {
			if flag := "print-" + r.lists[i].name; flags.Changed(flag) && err == nil {
				r.lists[i].styles, err = chooseAll(flag, words[i:i+1], listStyles)
			}
		}
		return err
	}
}

// ListsAll reports whether the report may name functions that get no probes.
func (r *SelectionReport) ListsAll() bool {
	return r.verbosity > 0 || slices.ContainsFunc(r.lists, func(l functionList) bool { return l.styles != nil })
}

// Quiet reports whether even the counts of chosen functions are hidden.
func (r *SelectionReport) Quiet() bool { return r.verbosity < 0 }

// Print prints the decisions and lists on stdout, and passes each module's count of chosen functions to say.
func (r *SelectionReport) Print(modules []*instrument.Module, leftOut []string, say func(...any)) error {
	out := bufio.NewWriter(os.Stdout)
	decision := func(level int, subject, verb, reason, name string) {
		if r.verbosity >= level {
			fmt.Fprintf(out, "[rocprof-sys][exe] [%s][%s] %s :: '%s'...\n", subject, verb, reason, text.Printable(name))
		}
	}
	for _, path := range leftOut {
		decision(2, "module", "Skipping", "system-library", path)
	}
	var functions []*instrument.Function
	for _, m := range modules {
		functions = append(functions, m.Functions...)
	}
	told := map[string]bool{}
	for _, f := range functions {
		verb := map[bool]string{true: "Forcing", false: "Skipping"}[f.Chosen]
		switch {
		case r.verbosity < 1:
		case f.Unsafe:
			decision(1, "function", verb, f.Reason, f.Name())
		case f.Reason == "":
			decision(2, "function", "Instrumenting", "no-constraint", f.Name())
		case !f.ByModule:
			decision(2, "function", verb, f.Reason, f.Name())
		case !told[f.Module()]:
			told[f.Module()] = true
			decision(2, "module", verb, f.Reason, f.Module())
		}
	}
	for _, l := range r.lists {
		for _, style := range l.styles {
			l.print(out, style, functions)
		}
	}
	err := out.Flush()
	for i, m := range modules {
		wanted := slices.ContainsFunc(m.Functions, func(f *instrument.Function) bool { return f.Chosen || f.Missed })
		if !r.Quiet() && (i == 0 || wanted) {
			say(tally(m))
		}
	}
	return err
}

func (l functionList) print(out io.Writer, style listStyle, functions []*instrument.Function) {
	lines := map[string][]string{}
	for _, f := range functions {
		if l.holds(f) {
			lines[f.Module()] = append(lines[f.Module()], l.line(style, f))
		}
	}
	for _, module := range slices.Sorted(maps.Keys(lines)) {
		if !style.modules {
			fmt.Fprintf(out, "\n[%s] %s:\n", l.name, text.Printable(module))
		}
		for _, line := range slices.Compact(slices.Sorted(slices.Values(lines[module]))) {
			fmt.Fprintf(out, "[%s]    %s\n", l.name, line)
		}
	}
}

func (l functionList) line(style listStyle, f *instrument.Function) string {
	var parts []string
	if style.modules {
		parts = append(parts, "["+text.Printable(f.Module())+"]")
	}
	if style.functions {
		name := f.Name()
		if style.signatures {
			name = f.Signature()
		}
		parts = append(parts, fmt.Sprintf("[%s][%d]", text.Printable(name), f.Instructions))
		if l.name == "excluded" {
			parts[len(parts)-1] += " " + f.Reason
		}
	}
	return strings.Join(parts, " --> ")
}

// tally says in a line what became of a module's functions.
func tally(m *instrument.Module) string {
	const named = 3
	var missed []string
	for _, f := range m.Functions {
		if f.Missed {
			missed = append(missed, fmt.Sprintf("%.80s (%s)", text.Printable(f.Name()), f.Reason))
		}
	}
	if len(missed) > named+1 {
		missed = append(missed[:named], fmt.Sprintf("and %d more, which --verbose 1 lists", len(missed)-named))
	}
	chosen := len(m.Chosen())
	text := fmt.Sprintf("%s: %d of %d functions chosen", m.Name(), chosen, len(m.Functions))
	if len(missed) > 0 {
		text += "; cannot probe " + strings.Join(missed, ", ")
	}
	if chosen == 0 && slices.ContainsFunc(m.Functions, func(f *instrument.Function) bool { return strings.HasPrefix(f.Reason, "min-") }) {
		text += "; to take smaller ones, lower --min-instructions or name them with --function-include"
	}
	if m.Stripped {
		text += "; it is stripped, so only exported ones have names"
	}
	return text
}
